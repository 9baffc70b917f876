"""Runs that fail or are killed, on real files and a real client.

The unit tests do so at every call to a fake client and to the journal. What is left for these is
each system call on a file, and what the real client makes of a run that breaks off.
"""

import os
import shutil
import signal
from dataclasses import replace

import pytest

from rig import CPU, Project, Task, faults, processes, wait_until
from rig.checks import SPEEDS, assert_never_moved, assert_whole, codes, seat_in_order
from rig.faults import FAILURE, RESTART, Fault, Request, SystemCall
from rig.journal import journal_state
from rig.steps import (FIXED_BOUND, WRITES, host_to_fix, host_with_two_files_to_fix, set_running,
                       the_two_files)
from rig.tracing import Tracer

READS = ["openat", "pread64", "newfstatat", "fstat", "statx", "statfs", "fcntl", "getdents64"]
FAILURES = {65, 69, 74, 75, 77}


def error_for(call):
    return "ENOSPC" if "write" in call.name else "EIO"


class TestOnAStoppedClient:
    @pytest.fixture
    def host(self, make_host):
        host = host_with_two_files_to_fix(make_host)
        shutil.copytree(host.folder, host.root / "original")
        return host

    @staticmethod
    def reset(host):
        shutil.rmtree(host.folder)
        shutil.copytree(host.root / "original", host.folder)

    @pytest.mark.slow
    @pytest.mark.parametrize("names, kill", [(WRITES, False), (READS, False), (WRITES, True)],
                             ids=["failed-writes", "failed-reads", "kills"])
    def test_each_file_is_wholly_old_or_wholly_new(self, host, retime, names, kill):
        old = the_two_files(host)
        assert retime(host, "fix", *SPEEDS).code == 0
        new = the_two_files(host)
        paths = [host.folder, *host.folder.rglob("*"), f"{host.state_file}.retime-new"]
        tracer = Tracer(host.root / "trace", names, paths if names is READS else [])
        self.reset(host)
        retime(host, "fix", "--quiet", *SPEEDS, prefix=tracer.prefix)
        calls = tracer.calls()
        assert len(calls) > 50

        for call in calls:
            self.reset(host)
            fault = (tracer.signalling(call, "KILL") if kill
                     else tracer.failing(call, error_for(call)))
            code = retime(host, "fix", "--quiet", *SPEEDS, prefix=fault).code

            assert tracer.has_struck(), call
            assert the_two_files(host) in (old, [new[0], old[1]], new), call
            assert kill or code in FAILURES or (code, the_two_files(host)) == (0, new), call
            assert retime(host, "fix", "--quiet", *SPEEDS).code == 0, call
            assert the_two_files(host) == new, call
            assert retime(host, "undo", "--quiet").code == 0, call
            assert host.state_file.read_bytes() == old[0], call


def assert_the_next_run_finishes(host, retime, cards):
    assert retime(host, "fix", "--quiet", *SPEEDS).code == 0
    assert_whole(host)
    assert_never_moved(host, cards)
    assert (host.rpc.state().bound("q"), journal_state(host.folder)) == (FIXED_BOUND, None)


@pytest.mark.slow
@pytest.mark.parametrize("point, state", RESTART.values(), ids=list(RESTART))
def test_after_a_kill_the_next_run_finishes(make_host, retime, point, state):
    host = host_to_fix(make_host)
    cards = set_running(host)
    kill = Fault(host, point, signal.SIGKILL)

    retime(host, "fix", *SPEEDS, prefix=kill.prefix)

    assert kill.has_struck() and journal_state(host.folder) == state
    assert_the_next_run_finishes(host, retime, cards)


# Each with the exit code. Once the file is edited, a step that fails is tried again.
FAILING = {
    "stopping, though it was heard": (faults.TOLD_TO_STOP, 69),
    "syncing the state file": (SystemCall("fsync", "client_state.xml.retime-new"), 74),
    "starting": (faults.ABOUT_TO_START, 0),
    "logging in": (faults.STARTING, 0),
    "resuming": (faults.RESUMING, 0),
}


@pytest.mark.slow
@pytest.mark.parametrize("point, code", FAILING.values(), ids=list(FAILING))
def test_a_failure_leaves_a_running_client_whole(make_host, retime, point, code):
    host = host_to_fix(make_host)
    cards = set_running(host)
    failure = Fault(host, point, FAILURE)

    outcome = retime(host, "fix", *SPEEDS, prefix=failure.prefix)

    assert failure.has_struck() and (outcome.code, journal_state(host.folder)) == (code, None)
    assert_whole(host)
    assert (host.rpc.state().bound("q") == FIXED_BOUND) == (code == 0)
    assert_the_next_run_finishes(host, retime, cards)


@pytest.mark.slow
@pytest.mark.parametrize("point", [
    SystemCall("rename.*", "cc_config.xml.retime-new"),
    Request("<read_cc_config/>", following="<quit/>", sent=True),
    faults.RESUMING,
], ids=["no file", "the temporary file", "the real file"])
def test_a_kill_leaves_no_card_excluded(make_host, retime, point):
    """A task gets back to card 1 only while a temporary cc_config.xml keeps it off card 0."""
    host = host_to_fix(make_host)
    config = (host.folder / "cc_config.xml").read_bytes()
    host.start()
    assert seat_in_order(host, "b", "a") == {"b": 0, "a": 1}
    host.rpc.suspend("b")
    wait_until(lambda: not host.rpc.results()["b"].running)
    kill = Fault(host, point, signal.SIGKILL)
    retime(host, "fix", *SPEEDS, prefix=kill.prefix)
    assert kill.has_struck() and journal_state(host.folder) == "started"

    assert retime(host, "fix", *SPEEDS).code == 0

    assert (host.folder / "cc_config.xml").read_bytes() == config
    host.rpc.resume("q")
    assert_never_moved(host, {"q": 0, "a": 1})
    assert_whole(host, suspended=("b",))


@pytest.mark.parametrize("point, sent, code", [
    (faults.STOPPED, signal.SIGTERM, 75),
    (faults.ABOUT_TO_START, signal.SIGINT, 0),
], ids=["stopped", "about to start"])
def test_a_signal_makes_the_run_tidy_up(make_host, retime, point, sent, code):
    host = host_to_fix(make_host)
    cards = set_running(host)
    fault = Fault(host, point, sent)

    outcome = retime(host, "fix", *SPEEDS, prefix=fault.prefix)

    assert fault.has_struck() and (outcome.code, journal_state(host.folder)) == (code, None)
    assert (host.rpc.state().bound("q") == FIXED_BOUND) == (code == 0)
    assert_whole(host)
    assert_never_moved(host, cards)
    assert "run-unfinished" not in codes(retime(host, "status", "--json"))


def test_no_restart_ends_a_task_that_lives_on_an_older_limit(make_host, retime):
    veteran = Task("veteran", CPU, estimate=1000, limit=10000, elapsed=2000, reports_progress=False)
    host = make_host(Project("alpha", [Task("a")]), Project("beta", [veteran]))
    host.start()
    host.wait_until_running("a", "veteran")
    host.contact_server("beta", versions=[replace(CPU, flops=10 * CPU.flops)])
    kill = Fault(host, faults.STOPPED, signal.SIGKILL)
    retime(host, "fix", *SPEEDS, prefix=kill.prefix)
    assert kill.has_struck() and (journal_state(host.folder), host.pid()) == ("stopping", None)

    retime(host, "undo")

    assert host.rpc.state().limit("veteran") > 2 * 2000
    assert_whole(host)


def test_a_client_that_crashes_before_it_saves_has_no_task_left_suspended(make_host, retime):
    host = host_to_fix(make_host)
    set_running(host)
    run = retime.start(host, "fix", *SPEEDS)
    wait_until(lambda: host.log().count("task q resumed") == 2)

    os.kill(host.pid(), signal.SIGKILL)

    run.finish()
    processes.end_all_in(host.root)
    host.start()
    assert_whole(host)
