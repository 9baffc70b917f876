"""Writes a described host as a BOINC data folder."""

import itertools
import re
import shutil
import time
from collections.abc import Iterator
from pathlib import Path

from . import programs, records
from .cuda_programs import with_cuda_code
from .description import CPU_FLOPS, HostDescription, Project, Task
from .records import APP_FILE, GPU_TYPES, element

ACCOUNT_KEY = "fake-account-key-0000000000000000"
RESULT_FILES_DOWNLOADED = 2

# The client talks to nothing but its projects, and behaves alike on every machine.
BASE_OPTIONS: dict[str, object] = {
    "no_info_fetch": 1,
    "dont_contact_ref_site": 1,
    "skip_cpu_benchmarks": 1,
    "dont_use_vbox": 1,
    "dont_use_docker": 1,
    "ncpus": 8,
}

# A busy test machine must not look like a busy user.
PREFERENCES = {
    "run_on_batteries": 1,
    "run_if_user_active": 1,
    "run_gpu_if_user_active": 1,
    "suspend_cpu_usage": 0,
    "niu_suspend_cpu_usage": 0,
    "max_ncpus_pct": 100,
    "disk_max_used_pct": 100,
    "disk_min_free_gb": 0.01,
}


def escaped_url(url: str) -> str:
    """The form of a project's URL that the client uses in file names."""
    return re.sub(r"[^\w.-]", "_", url.split("://")[-1].rstrip("/"))


def project_folder(data_dir: Path, url: str) -> Path:
    return data_dir / "projects" / escaped_url(url)


def write(host: HostDescription, data_dir: Path) -> None:
    data_dir.mkdir()
    (data_dir / "gui_rpc_auth.cfg").write_text(host.password)
    (data_dir / "gui_rpc_auth.cfg").chmod(0o600)
    (data_dir / "cc_config.xml").write_text(_cc_config(host))
    (data_dir / "global_prefs_override.xml").write_text(
        element("global_preferences", **PREFERENCES))
    (data_dir / "client_state.xml").write_text(_client_state(host))
    for project in host.projects:
        _write_project(project, host.url(project), _app(host), data_dir)
    for slot, url, task in _started_tasks(host):
        _write_slot(task, url, data_dir / "slots" / str(slot))


def _app(host: HostDescription) -> Path:
    return host.app or programs.app()


def _cc_config(host: HostDescription) -> str:
    exclusions = [
        element("exclude_gpu", url=host.url(host.project(rule.project)), device_num=rule.device,
                type=rule.vendor and GPU_TYPES[rule.vendor], app=rule.app)
        for rule in host.exclusions
    ]
    return element(
        "cc_config",
        element("log_flags", cpu_sched=1),
        element("options", *exclusions, **{**BASE_OPTIONS, **host.options}),
    )


def _client_state(host: HostDescription) -> str:
    now = int(time.time())
    arrivals = itertools.count(now - sum(len(project.tasks) for project in host.projects))
    active_tasks = [
        element("active_task", project_master_url=url, result_name=task.name, slot=slot,
                checkpoint_elapsed_time=task.elapsed, checkpoint_fraction_done=task.progress,
                checkpoint_fraction_done_elapsed_time=task.elapsed)
        for slot, url, task in _started_tasks(host)
    ]
    return element(
        "client_state",
        element("host_info", p_fpops=CPU_FLOPS, p_iops=CPU_FLOPS, p_membw=1e9, p_calculated=now),
        *(record for project in host.projects for record in _records(project, host, arrivals)),
        element("active_task_set", *active_tasks),
    )


def _records(project: Project, host: HostDescription, arrivals: Iterator[int]) -> Iterator[str]:
    yield element(
        "project",
        master_url=host.url(project),
        project_name=project.name,
        hostid=1,
        duration_correction_factor=f"{project.dcf:f}",
        dont_use_dcf=project.dont_use_dcf,
        anonymous_platform=project.anonymous,
        dont_request_more_work=True,
        scheduler_url=host.url(project) + "scheduler",
    )
    yield from records.apps(project.versions)
    for name, program in _programs(project, _app(host)).items():
        yield element("file", name=name, nbytes=len(program), status=1, executable=True)
    yield from map(records.app_version, project.versions)
    for task in project.tasks:
        yield records.workunit(task, host)
    for task in project.tasks:
        yield records.result(task, state=RESULT_FILES_DOWNLOADED, received_time=next(arrivals),
                             suspended_via_gui=task.suspended)


def _programs(project: Project, app: Path) -> dict[str, bytes]:
    plain = (app / APP_FILE).read_bytes()
    own = {records.program_of(version): with_cuda_code(plain, version.cuda_code)
           for version in project.versions if version.cuda_code}
    jobs = {records.vbox_job_of(version): element("vbox_job", version.vbox_job).encode()
            for version in project.versions if version.vbox_job is not None}
    return {APP_FILE: plain, **own, **jobs}


def _started_tasks(host: HostDescription) -> Iterator[tuple[int, str, Task]]:
    slots = itertools.count()
    for project in host.projects:
        for task in project.tasks:
            if task.elapsed:
                yield next(slots), host.url(project), task


def _write_project(project: Project, url: str, app: Path, data_dir: Path) -> None:
    (data_dir / f"account_{escaped_url(url)}.xml").write_text(
        element("account", master_url=url, authenticator=ACCOUNT_KEY, project_name=project.name))
    folder = project_folder(data_dir, url)
    shutil.copytree(app, folder)
    for name, program in _programs(project, app).items():
        (folder / name).write_bytes(program)
        (folder / name).chmod(0o755)
    if project.anonymous:
        (folder / "app_info.xml").write_text(element(
            "app_info",
            *records.apps(project.versions),
            *(element("file_info", name=name, executable=True)
              for name in _programs(project, app)),
            *map(records.app_version, project.versions),
        ))


def _write_slot(task: Task, url: str, slot: Path) -> None:
    slot.mkdir(parents=True)
    (slot / "checkpoint").write_text(f"{task.progress}\n")
    (slot / "boinc_task_state.xml").write_text(
        element("active_task", project_master_url=url, result_name=task.name,
                checkpoint_cpu_time=0, checkpoint_elapsed_time=task.elapsed,
                fraction_done=task.progress))
    vendor = task.version.vendor
    (slot / "init_data.xml").write_text(
        element("app_init_data", authenticator=ACCOUNT_KEY, result_name=task.name,
                gpu_type=GPU_TYPES[vendor] if vendor else "",
                gpu_device_num=task.last_card if vendor else -1))
