"""The XML records that state files, app_info.xml and scheduler replies have in common."""

import platform
import time
from collections.abc import Iterable

from .description import HostDescription, Task, Version

PLATFORM = {"aarch64": "aarch64-unknown-linux-gnu"}.get(platform.machine(), "x86_64-pc-linux-gnu")
GPU_TYPES = {"nvidia": "NVIDIA", "amd": "ATI", "intel": "intel_gpu"}
APP_FILE = "science-app"


def element(tag: str, /, *children: str, **fields: object) -> str:
    """An element in the client's layout: a line a field, and nothing escaped.

    A field that is True is an empty tag, one that is None or False is left out, and a list
    repeats the tag.
    """
    lines = [f"<{tag}>\n"]
    for name, values in fields.items():
        for value in values if isinstance(values, list) else [values]:
            if value is True:
                lines.append(f"    <{name}/>\n")
            elif value is not None and value is not False:
                lines.append(f"    <{name}>{value}</{name}>\n")
    return "".join([*lines, *children, f"</{tag}>\n"])


def apps(versions: Iterable[Version]) -> list[str]:
    names = dict.fromkeys(version.app for version in versions)
    return [element("app", name=name, user_friendly_name=name) for name in names]


def program_of(version: Version) -> str:
    return f"{version.app}_{version.number}_{version.plan_class}" if version.cuda_code else APP_FILE


def vbox_job_of(version: Version) -> str:
    return f"{version.app}_vbox_job.xml"


def app_version(version: Version, libraries: Iterable[str] = ()) -> str:
    return element(
        "app_version",
        element("file_ref", file_name=program_of(version), main_program=True),
        *(element("file_ref", file_name=name) for name in libraries),
        "" if version.vbox_job is None
        else element("file_ref", file_name=vbox_job_of(version), open_name="vbox_job.xml"),
        _coproc(version),
        app_name=version.app,
        version_num=version.number,
        platform=PLATFORM,
        avg_ncpus=version.cpus,
        flops=version.flops,
        plan_class=version.plan_class or None,
        api_version="7.20.5",
    )


def workunit(task: Task, host: HostDescription) -> str:
    has_own_record = task.own_flops is not None
    return element(
        "workunit",
        _coproc(task.version) if has_own_record else "",
        name=task.name,
        app_name=task.version.app,
        version_num=task.version.number,
        rsc_fpops_est=f"{task.fpops_est:f}",
        rsc_fpops_bound=f"{task.fpops_bound:f}",
        rsc_memory_bound=50e6,
        rsc_disk_bound=50e6,
        command_line=_command_line(task, host),
        avg_ncpus=task.version.cpus if has_own_record else None,
        flops=task.own_flops,
    )


def result(task: Task, **client_fields: object) -> str:
    return element(
        "result",
        name=task.name,
        wu_name=task.name,
        platform=PLATFORM,
        version_num=task.version.number,
        plan_class=task.version.plan_class or None,
        report_deadline=int(time.time() + task.deadline),
        **client_fields,
    )


def _coproc(version: Version) -> str:
    if version.vendor is None:
        return ""
    return element("coproc", type=GPU_TYPES[version.vendor], count=version.gpus)


def _command_line(task: Task, host: HostDescription) -> str:
    words = [f"--work {task.work}"]
    if slowdowns := host.slowdowns(task.version.vendor):
        words.append("--slowdown " + ",".join(map(str, slowdowns)))
    if task.checkpoint is not None:
        words.append(f"--checkpoint {task.checkpoint}")
    if not task.reports_progress:
        words.append("--no-progress")
    return " ".join([*words, task.extra_arguments]).strip()
