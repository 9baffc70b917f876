"""Each file and process operation fails in turn, and the run is killed at each step."""

import os
import shutil
import signal
from dataclasses import replace

import pytest

from rig import CPU, Project, Task, processes, wait_until
from rig.checks import SPEEDS, assert_never_moved, assert_whole, codes
from rig.steps import (FIXED_BOUND, REMOVALS, RENAMES, WRITES, host_to_fix,
                       host_with_two_files_to_fix, set_running, steps_of_a_fix, the_two_files,
                       without_repeats)
from rig.tracing import Call, Tracer

READS = ["openat", "pread64", "newfstatat", "fstat", "statx", "statfs", "fcntl", "getdents64"]
PROCESS_CALLS = ["clone", "clone3", "pipe2", "socket", "connect", "sendto", "recvfrom"]

FAILURES = {65, 69, 74, 75, 77}
SHARDS = 8


def error_for(call):
    return "ENOSPC" if "write" in call.name else "EAGAIN" if "clone" in call.name else "EIO"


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


@pytest.mark.slow
@pytest.mark.parametrize("shard", range(SHARDS))
def test_a_failed_operation_leaves_a_running_client_whole(make_host, retime, shard):
    names = [name for name in WRITES + PROCESS_CALLS if name != "recvfrom"] + ["statfs"]
    steps = without_repeats(steps_of_a_fix(host_to_fix(make_host), retime, names))
    assert len(steps) > 50

    for call in steps[shard::SHARDS]:
        host = host_to_fix(make_host)
        cards = set_running(host)
        tracer = Tracer(host.root / "trace", names)
        fault = tracer.failing(call, error_for(call))
        outcome = retime(host, "fix", "--json", *SPEEDS, prefix=fault)

        assert outcome.code == 0 or outcome.code in FAILURES, call
        assert_whole(host)
        if outcome.stdout and "card-changed" not in codes(outcome):
            assert_never_moved(host, cards)
        assert retime(host, "fix", "--quiet", *SPEEDS).code == 0, call
        assert host.rpc.state().bound("q") == FIXED_BOUND, call
        processes.end_all_in(host.root)


@pytest.mark.slow
@pytest.mark.parametrize("shard", range(SHARDS))
def test_after_a_kill_at_any_step_the_next_run_finishes(make_host, retime, shard):
    # SQLite commits by removing its rollback journal, so these surround each journal write.
    names = [*RENAMES, *REMOVALS, "fsync", "clone", "clone3", "connect", "sendto"]
    steps = without_repeats(steps_of_a_fix(host_to_fix(make_host), retime, names))
    assert len(steps) > 25

    for call in steps[shard::SHARDS]:
        host = host_to_fix(make_host)
        cards = set_running(host)
        tracer = Tracer(host.root / "trace", names)
        retime(host, "fix", "--quiet", *SPEEDS, prefix=tracer.signalling(call, "KILL"))

        assert retime(host, "fix", "--quiet", *SPEEDS).code == 0, call
        assert_whole(host)
        assert_never_moved(host, cards)
        assert host.rpc.state().bound("q") == FIXED_BOUND, call
        processes.end_all_in(host.root)


@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM"])
@pytest.mark.parametrize("call", [Call("unlink", 3, "paused"), Call("fchmod", 1, "stopped"),
                                  Call("clone", 1, "starting")], ids=lambda call: call.line)
def test_a_signal_makes_the_run_tidy_up(make_host, retime, name, call):
    host = host_to_fix(make_host)
    cards = set_running(host)
    tracer = Tracer(host.root / "trace", [call.name])

    outcome = retime(host, "fix", *SPEEDS, prefix=tracer.signalling(call, name))

    assert outcome.code == (0 if call.line == "starting" else 75)
    assert_whole(host)
    assert_never_moved(host, cards)
    assert "run-unfinished" not in codes(retime(host, "status", "--json"))


@pytest.mark.parametrize("ending", ["SIGTERM", "SIGKILL", "undo"])
def test_no_restart_ends_a_task_that_lives_on_an_older_limit(make_host, retime, ending):
    veteran = Task("veteran", CPU, estimate=1000, limit=10000, elapsed=2000, reports_progress=False)
    host = make_host(Project("alpha", [Task("a")]), Project("beta", [veteran]))
    if ending == "undo":
        retime(host, "fix", *SPEEDS)
    host.start()
    host.wait_until_running("a", "veteran")
    host.contact_server("beta", versions=[replace(CPU, flops=10 * CPU.flops)])
    pid = host.pid()

    if ending == "undo":
        retime(host, "undo")
    else:
        tracer = Tracer(host.root / "trace", ["fchmod"])
        retime(host, "fix", *SPEEDS, prefix=tracer.signalling(Call("fchmod", 1, ""), ending))
    if ending == "SIGKILL":
        retime(host, "undo")

    assert host.pid() != pid and host.rpc.state().limit("veteran") > 2 * 2000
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


def test_a_signal_ends_the_wait_for_checkpoints(make_host, retime):
    host = make_host(Project("alpha", [Task("a", checkpoint=None)]))
    host.start()
    wait_until(lambda: host.rpc.results()["a"].elapsed > 2)
    run = retime.start(host, "fix", "--max-loss", 1, "--wait", 3600, *SPEEDS)
    handled = 1 << signal.SIGTERM - 1
    wait_until(lambda: int(processes.status(run.process.pid)["SigCgt"], 16) & handled)

    run.process.terminate()

    assert run.finish().code == 75
    assert len(host.runs("a")) == 1
