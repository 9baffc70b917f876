"""How a project's server chooses the flops that it sends: estimate_flops in BOINC's scheduler."""

import time
from collections import defaultdict, deque
from dataclasses import dataclass
from xml.etree.ElementTree import Element

from .description import Task, Version
from .state import number, text

MIN_HOST_SAMPLES = 10
ET_RATIO_LIMIT = 250
GPU_CPU_RATIO = 10

COPROC_TAGS = {"nvidia": "coproc_cuda", "amd": "coproc_ati", "intel": "coproc_intel_gpu"}


@dataclass(frozen=True)
class Server:
    # The share of their peak that all hosts reach. None for a version with few results, whose
    # flops is a blind guess from the CPU's benchmark.
    efficiency: float | None = 0.1
    validation_delay: float = 0  # seconds from a report until the result counts
    is_old: bool = False  # it never learns a host's speed, and leaves that to the client's DCF


class Average:
    """BOINC's AVERAGE, as a host's run times use it: a plain mean at first, and then a slow one."""

    def __init__(self) -> None:
        self.count = 0
        self.value = 0.0

    def add(self, sample: float) -> None:
        if self.value:
            sample = min(sample, 10 * self.value)
        self.count += 1
        self.value += (sample - self.value) * (1 / self.count if self.count < 20 else 0.01)


class ServerFlops:
    """What one project's server knows of one host."""

    def __init__(self, server: Server) -> None:
        self.server = server
        self._seconds_per_op: dict[Version, Average] = defaultdict(Average)
        self._pending: deque[tuple[float, Task, float]] = deque()

    def succeeded(self, task: Task, elapsed: float) -> None:
        self._pending.append((time.monotonic() + self.server.validation_delay, task, elapsed))

    def validate(self, due: float = float("inf")) -> None:
        """Counts the results that are due by then; by default, all."""
        while self._pending and self._pending[0][0] <= due:
            _, task, elapsed = self._pending.popleft()
            self._seconds_per_op[task.version].add(elapsed / task.fpops_est)

    def flops(self, version: Version, request: Element) -> float:
        cpu = number(request, "host_info/p_fpops")
        peak = version.cpus * cpu
        if version.vendor:  # The request describes only BOINC's "best" card.
            peak += version.gpus * number(request,
                                          f"coprocs/{COPROC_TAGS[version.vendor]}/peak_flops")
        if learnt := self._learnt(version, guess=peak):
            return learnt
        if self.server.efficiency:
            return peak * self.server.efficiency
        return cpu * (version.cpus + GPU_CPU_RATIO * version.gpus)

    def anonymous_scale(self, version: Version, request: Element) -> float:
        """No flops can be sent to an anonymous platform, so the task is scaled to the same end."""
        [own] = (number(each, "flops") for each in request.findall("app_versions/app_version")
                 if (text(each, "app_name"), text(each, "plan_class"))
                 == (version.app, version.plan_class))
        return own / (self._learnt(version, guess=own) or own)

    def _learnt(self, version: Version, guess: float) -> float | None:
        self.validate(time.monotonic())
        average = self._seconds_per_op[version]
        if self.server.is_old or average.count <= MIN_HOST_SAMPLES:
            return None
        return min(1 / average.value, ET_RATIO_LIMIT * guess)
