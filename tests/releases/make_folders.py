#!/usr/bin/python3
"""Has a released boinc-retime and a real client write the data folders that README.md describes."""

import argparse
import os
import shutil
import signal
import socket
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parent))

from rig import faults, network, programs, solitude, wait_until  # noqa: E402
from rig.checks import seat_in_order  # noqa: E402
from rig.command import Command  # noqa: E402
from rig.invented_host import anonymous  # noqa: E402
from rig.journal import journal_state, open_journal  # noqa: E402
from rig.kept_host import KeptHost  # noqa: E402
from rig.scripted_probe import write_probe  # noqa: E402

KEPT_FILES = ["client_state.xml", "cc_config.xml", "retime/retime.db", "slots/*/checkpoint",
              "slots/*/boinc_task_state.xml"]

SECOND_FIX = "fix", "--headroom", 40, "--min-headroom", 30
KILLED_RUNS = {
    "parked": (["probe"], faults.Request("<set_gpu_mode>", following="<suspend_result>")),
    "stopping": (SECOND_FIX, faults.ABOUT_TO_REPLACE),
    "started": (SECOND_FIX, faults.STARTED),
}


def make(program, state, cleanup):
    host = KeptHost(cleanup)
    write_probe(host.root, host.description.cards, [700, 100])

    def run(*words, prefix=()):
        return Command([program, *words, "--data-dir", host.folder], prefix, cwd=host.root, env={
            **host.environment, **programs.UNCONFIGURED, "BOINC_RETIME_PROBE_DIR": str(host.root),
        }).finish().code

    host.settle()
    assert run("fix") == 0
    host.start()
    seat_in_order(host, "quick")
    assert run("fix") == 0
    assert host.wait_for_exit_status("quick") == 0
    assert run("fix") == 0
    assert run("doctor", "--apply") == 0
    assert seat_in_order(host, "b", "a") == {"b": 0, "a": 1}
    host.rpc.resume("q")
    host.wait_for_checkpoint("a")

    words, point = KILLED_RUNS[state]
    kill = faults.Fault(host, point, signal.SIGKILL)
    run(*words, prefix=kill.prefix)
    assert kill.has_struck() and journal_state(host.folder) == state
    assert open_journal(host.folder)["held"]
    if host.pid():
        wait_until(lambda: host.rpc.results()["q"].suspended)
        host.stop()
    return host.folder


def keep(folder, kept):
    shutil.rmtree(kept, ignore_errors=True)
    for path in (path for pattern in KEPT_FILES for path in folder.glob(pattern)):
        copy = kept / path.relative_to(folder)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, copy)
        if copy.suffix == ".xml":
            copy.write_text(anonymous(copy.read_text()))


def disguise_machine():
    """Gives these namespaces a name and a boot of their own."""
    assert network.isolate(), "no network namespace can be had"
    socket.sethostname("sample-host")
    boot = Path("/var/lib/boot_id")
    boot.write_text("00000000-0000-0000-0000-000000000000\n")
    subprocess.check_call(["mount", "--bind", boot, "/proc/sys/kernel/random/boot_id"])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=lambda path: Path(path).resolve())
    program = parser.parse_args().program
    if not solitude.is_alone():
        command = [*solitude.UNSHARE, "unshare", "--uts", sys.executable, __file__, program]
        sys.exit(subprocess.call(command, env={
            **os.environ, solitude.OUTER_NAMESPACE: os.readlink("/proc/self/ns/pid")}))
    disguise_machine()
    release = subprocess.check_output([program, "--version"], text=True).split()[-1]
    for state in KILLED_RUNS:
        with ExitStack() as cleanup:
            keep(make(program, state, cleanup), HERE / release / state)


if __name__ == "__main__":
    main()
