"""The data folder's disk loses power at each step of a run, or is full."""

import os
import re
import signal

import pytest

from rig import Project, Task, wait_until
from rig.checks import SPEEDS, assert_whole, codes
from rig.disk import Disk
from rig.faults import RESTART, Fault
from rig.journal import journal_state
from rig.steps import (FIXED_BOUND, REMOVALS, RENAMES, WRITES, host_to_fix,
                       host_with_two_files_to_fix, set_running, steps_of_a_fix, the_two_files)
from rig.tracing import Tracer

# What is on the disk changes only at these.
SYNCS = ["fsync", "fdatasync"]


@pytest.mark.slow
def test_a_power_cut_loses_what_was_not_synced(make_host, cleanup):
    host = make_host()
    disk = Disk(host, cleanup)

    def survives(name, sync):
        (host.folder / name).write_text(name)
        if sync:
            disk.sync()
        disk.cut_power()
        return (host.folder / name).exists()

    assert survives("synced", sync=True)
    # Any program on the machine may sync every disk.
    assert not all(survives(name, sync=False) for name in "abc")


@pytest.mark.slow
def test_a_power_cut_leaves_a_stopped_clients_files_old_or_new(make_host, retime, cleanup):
    host = host_with_two_files_to_fix(make_host)
    disk = Disk(host, cleanup)
    untouched, old = disk.contents(), the_two_files(host)
    tracer = Tracer(host.root / "trace", SYNCS)
    assert retime(host, "fix", *SPEEDS, prefix=tracer.prefix).code == 0
    new = the_two_files(host)
    disk.cut_power()
    assert the_two_files(host) == new != old

    seen = []
    for call in tracer.calls():
        disk.restore(untouched)
        retime(host, "fix", *SPEEDS, prefix=tracer.signalling(call, "KILL"))
        assert tracer.has_struck(), call
        disk.cut_power()

        seen.append([old, [new[0], old[1]], new].index(the_two_files(host)))
        assert retime(host, "fix", *SPEEDS).code == 0, call
        assert the_two_files(host) == new, call
        assert retime(host, "undo").code == 0, call
        assert host.state_file.read_bytes() == old[0], call
    assert set(seen) == {0, 1, 2}


@pytest.mark.slow
@pytest.mark.parametrize("point, state", RESTART.values(), ids=list(RESTART))
def test_after_a_power_cut_the_next_run_finishes(make_host, retime, cleanup, point, state):
    host = host_to_fix(make_host)
    disk = Disk(host, cleanup)
    set_running(host)
    wait_until(lambda: host.saved_state().root.find("result/suspended_via_gui") is None)
    disk.sync()
    kill = Fault(host, point, signal.SIGKILL)
    retime(host, "fix", *SPEEDS, prefix=kill.prefix)
    disk.cut_power()
    assert kill.has_struck() and journal_state(host.folder) == state
    host.start()

    outcome = retime(host, "fix", "--json", *SPEEDS)

    assert outcome.code == 0 and "run-finished" in codes(outcome)
    assert_whole(host)
    assert (host.rpc.state().bound("q"), journal_state(host.folder)) == (FIXED_BOUND, None)


def test_nothing_is_relied_on_before_it_is_synced(make_host, retime):
    """Ext4 keeps more than it was asked to. Any file system keeps this much."""
    calls = steps_of_a_fix(host_to_fix(make_host), retime, [*WRITES, "sendto", "clone", "clone3"])
    unsynced, renames = set(), 0
    for call in calls:
        path = re.search(r'[<"](/tmp/[^>"]*)', call.line)
        if call.name in ("sendto", "clone", "clone3"):
            assert not unsynced, call
        elif path is None or "= -1" in call.line:
            continue
        elif path[1].startswith("/tmp/boinc-retime-"):  # scratch for the check of the cards
            continue
        elif "sync" in call.name:
            unsynced.discard(path[1])
        elif "write" in call.name:
            unsynced.add(path[1])
        elif call.name in RENAMES + REMOVALS:
            assert path[1] not in unsynced, call
            unsynced.add(os.path.dirname(path[1]))
            renames += call.name in RENAMES
    assert renames == 3, "retime.db, the backup and the state file"


def test_a_full_disk_is_found_before_the_client_is_stopped(make_host, retime, cleanup):
    host = make_host(Project("alpha", [Task("a")]))
    disk = Disk(host, cleanup)
    host.start()
    host.wait_until_running("a")
    pid = host.pid()
    disk.fill(leaving=256 << 10)

    outcome = retime(host, "fix", *SPEEDS)

    assert outcome.code == 74 and "too little space" in outcome.stderr
    assert host.pid() == pid
