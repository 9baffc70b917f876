"""Finds and ends a test's processes. They are known by their working folder, never by name."""

import contextlib
import os
import signal
from pathlib import Path

from .waiting import wait_until


def working_in(folder: Path) -> list[int]:
    """The live processes whose working folder is `folder` or lies below it."""
    return [pid for pid in _all() if pid != os.getpid() and _works_in(pid, folder)]


def children_of(parent: int) -> list[int]:
    children = []
    for pid in _all():
        with contextlib.suppress(OSError):
            if int(status(pid)["PPid"]) == parent:
                children.append(pid)
    return children


def clients_in(data_dir: Path) -> list[int]:
    """The clients of one data folder, without their children and those that `split` adds."""
    parents = {}
    for pid in working_in(data_dir):
        with contextlib.suppress(OSError, ValueError):
            is_nested = "retime-split" in Path(os.readlink(f"/proc/{pid}/cwd")).relative_to(
                data_dir).parts
            if Path(os.readlink(f"/proc/{pid}/exe")).name == "boinc" and not is_nested:
                parents[pid] = int(status(pid)["PPid"])
    return [pid for pid, parent in parents.items() if parent not in parents]


def end_all_in(folder: Path) -> None:
    def none_left() -> bool:
        pids = working_in(folder)
        for pid in pids:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        return not pids

    wait_until(none_left, f"the processes in {folder} to end")


def status(pid: int) -> dict[str, str]:
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return {name: value.strip() for name, _, value in (line.partition(":") for line in lines)}


def arguments(pid: int) -> list[str]:
    return Path(f"/proc/{pid}/cmdline").read_text().split("\0")[:-1]


def environment(pid: int) -> dict[str, str]:
    entries = Path(f"/proc/{pid}/environ").read_text().split("\0")[:-1]
    return {name: value for name, _, value in (entry.partition("=") for entry in entries)}


def _all() -> list[int]:
    return [int(name) for name in os.listdir("/proc") if name.isdigit()]


def _works_in(pid: int, folder: Path) -> bool:
    try:
        return Path(os.readlink(f"/proc/{pid}/cwd")).is_relative_to(folder)
    except OSError:
        return False
