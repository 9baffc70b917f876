"""What a host holds, as plain values. Times are in seconds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from .cards import GT_430, GTX_460, Card

CPU_FLOPS = 4e9


@dataclass(frozen=True)
class Version:
    """An app version. A project's versions must differ in app, plan class or number."""

    app: str = "search"
    plan_class: str = "cuda"
    flops: float | None = 100e9  # None leaves it out, as an app_info.xml may
    vendor: str | None = "nvidia"  # "nvidia", "amd", "intel", or None for the CPU
    gpus: float = 1
    cpus: float = 0.1
    number: int = 100
    cuda_code: tuple[int, ...] = ()  # capabilities, such as 61, for a program of its own
    vbox_job: str | None = None  # the elements in its vbox_job.xml

    @property
    def effective_flops(self) -> float:
        return self.flops or CPU_FLOPS * (self.cpus + (10 * self.gpus if self.vendor else 0))


CUDA = Version()
CPU = Version(plan_class="", flops=CPU_FLOPS, vendor=None, gpus=0, cpus=1)


@dataclass(frozen=True)
class Task:
    """A workunit and its result, which share a name. Tasks arrive in the order listed."""

    name: str
    version: Version = CUDA

    # What the server says, under the flops that it sent.
    estimate: float = 20
    limit: float = 200
    deadline: float = 14 * 24 * 3600  # from now
    own_flops: float | None = None  # the workunit's own resource record, which 8.2 reads

    # What the science app does.
    work: float = 3600  # for the whole task, on a card whose slowdown is 1
    checkpoint: float | None = 1  # the period; None for never
    reports_progress: bool = True
    extra_arguments: str = ""  # a <word> here makes the client drop the whole command line

    # What has happened so far. A task with elapsed time is started and has a slot.
    elapsed: float = 0
    progress: float = 0  # the fraction of `work` in its checkpoint
    last_card: int = 0  # for the slot's init_data.xml; the client chooses afresh
    suspended: bool = False

    @property
    def fpops_est(self) -> float:
        return self.estimate * (self.own_flops or self.version.effective_flops)

    @property
    def fpops_bound(self) -> float:
        return self.limit * (self.own_flops or self.version.effective_flops)


@dataclass(frozen=True)
class Project:
    name: str
    tasks: Sequence[Task] = ()
    spare_versions: Sequence[Version] = ()  # those that no task uses yet
    dcf: float = 1
    dont_use_dcf: bool = False
    anonymous: bool = False
    url: str | None = None  # by default, on the host's mock scheduler

    @property
    def versions(self) -> list[Version]:
        return list(dict.fromkeys([*(task.version for task in self.tasks), *self.spare_versions]))


@dataclass(frozen=True)
class Exclusion:
    """An <exclude_gpu> rule. What is None is left out."""

    project: str
    device: int | None = None
    vendor: str | None = None
    app: str | None = None


@dataclass(frozen=True)
class HostDescription:
    projects: Sequence[Project]
    cards: Sequence[Card] = (GTX_460, GT_430)
    options: Mapping[str, object] = field(default_factory=dict)  # cc_config; a list repeats
    exclusions: Sequence[Exclusion] = ()
    password: str = "rig-rpc-password"
    scheduler_port: int = 0  # chosen when the host is made
    app: Path | None = None  # the science app's folder, if not the one in the build

    def project(self, name: str) -> Project:
        return {project.name: project for project in self.projects}[name]

    def url(self, project: Project) -> str:
        return project.url or f"http://127.0.0.1:{self.scheduler_port}/{project.name}/"

    def slowdowns(self, vendor: str | None) -> list[float]:
        return [card.slowdown for card in self.cards if card.vendor == vendor]
