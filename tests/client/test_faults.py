"""Each file and process operation fails in turn, and the run is killed at each step."""

import errno
import os
import re
import shutil
import signal
import subprocess
from dataclasses import replace

import pytest

from rig import CPU, Project, Task, processes, wait_until
from rig.checks import SPEEDS, assert_never_moved, assert_whole, codes, seat_in_order
from rig.tracing import Call, Tracer

RENAMES = ["rename", "renameat", "renameat2"]
REMOVALS = ["unlink", "unlinkat"]
WRITES = ["write", "pwrite64", "fsync", "fdatasync", "fchmod", "mkdir", "mkdirat", "flock",
          *RENAMES, *REMOVALS]
READS = ["openat", "pread64", "newfstatat", "fstat", "statx", "statfs", "fcntl", "getdents64"]
PROCESS_CALLS = ["clone", "clone3", "pipe2", "socket", "connect", "sendto", "recvfrom"]

FAILURES = {65, 69, 74, 75, 77}
SHARDS = 8


def error_for(call):
    return "ENOSPC" if "write" in call.name else "EAGAIN" if "clone" in call.name else "EIO"


class TestOnAStoppedClient:
    @pytest.fixture
    def host(self, make_host):
        host = make_host(Project("alpha", [Task("a")], dcf=6),
                         Project("beta", [Task("b")], anonymous=True))
        host.settle()
        shutil.copytree(host.folder, host.root / "original")
        return host

    @staticmethod
    def edited_files(host):
        return [host.state_file.read_bytes(),
                (host.project_folder("beta") / "app_info.xml").read_bytes()]

    @staticmethod
    def reset(host):
        shutil.rmtree(host.folder)
        shutil.copytree(host.root / "original", host.folder)

    @pytest.mark.parametrize("names, kill", [(WRITES, False), (READS, False), (WRITES, True)],
                             ids=["failed-writes", "failed-reads", "kills"])
    def test_each_file_is_wholly_old_or_wholly_new(self, host, retime, names, kill):
        old = self.edited_files(host)
        assert retime(host, "fix", *SPEEDS).code == 0
        new = self.edited_files(host)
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
            assert self.edited_files(host) in (old, [new[0], old[1]], new), call
            assert kill or code in FAILURES or (code, self.edited_files(host)) == (0, new), call
            assert retime(host, "fix", "--quiet", *SPEEDS).code == 0, call
            assert self.edited_files(host) == new, call
            assert retime(host, "undo", "--quiet").code == 0, call
            assert host.state_file.read_bytes() == old[0], call


def running_host(make_host):
    host = make_host(Project("alpha", [Task(name, suspended=True) for name in "abq"]))
    host.start()
    cards = seat_in_order(host, "b", "a")
    host.rpc.resume("q")
    return host, cards


def steps_of_a_fix(make_host, retime, names):
    """The calls of an undisturbed run, less the repeats of its polling."""
    host, _ = running_host(make_host)
    tracer = Tracer(host.root / "trace", names)
    assert retime(host, "fix", "--quiet", *SPEEDS, prefix=tracer.prefix).code == 0
    processes.end_all_in(host.root)
    return tracer.calls()


def without_repeats(calls):
    """A run of like calls on one file, such as the pages of one commit, is one step."""
    def kind(call):
        request = re.search(r"request>\\n<(\w+)", call.line)
        target = re.match(r'\w+\(\d*([<"][^>"]*)?', call.line)[1]
        return call.name, request[1] if request else target

    return [call for before, call in zip([None, *calls], calls)
            if before is None or kind(before) != kind(call)]


@pytest.mark.slow
@pytest.mark.parametrize("shard", range(SHARDS))
def test_a_failed_operation_leaves_a_running_client_whole(make_host, retime, shard):
    names = [name for name in WRITES + PROCESS_CALLS if name != "recvfrom"] + ["statfs"]
    steps = without_repeats(steps_of_a_fix(make_host, retime, names))
    assert len(steps) > 50

    for call in steps[shard::SHARDS]:
        host, cards = running_host(make_host)
        tracer = Tracer(host.root / "trace", names)
        fault = tracer.failing(call, error_for(call))
        outcome = retime(host, "fix", "--json", *SPEEDS, prefix=fault)

        assert outcome.code == 0 or outcome.code in FAILURES, call
        assert_whole(host)
        if outcome.stdout and "card-changed" not in codes(outcome):
            assert_never_moved(host, cards)
        assert retime(host, "fix", "--quiet", *SPEEDS).code == 0, call
        assert host.rpc.state().bound("q") == 1400e11, call
        processes.end_all_in(host.root)


@pytest.mark.slow
@pytest.mark.parametrize("shard", range(SHARDS))
def test_after_a_kill_at_any_step_the_next_run_finishes(make_host, retime, shard):
    # SQLite commits by removing its rollback journal, so these surround each journal write.
    names = [*RENAMES, *REMOVALS, "fsync", "clone", "clone3", "connect", "sendto"]
    steps = without_repeats(steps_of_a_fix(make_host, retime, names))
    assert len(steps) > 25

    for call in steps[shard::SHARDS]:
        host, cards = running_host(make_host)
        tracer = Tracer(host.root / "trace", names)
        retime(host, "fix", "--quiet", *SPEEDS, prefix=tracer.signalling(call, "KILL"))

        assert retime(host, "fix", "--quiet", *SPEEDS).code == 0, call
        assert_whole(host)
        assert_never_moved(host, cards)
        assert host.rpc.state().bound("q") == 1400e11, call
        processes.end_all_in(host.root)


@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM"])
@pytest.mark.parametrize("call", [Call("unlink", 3, "paused"), Call("fchmod", 1, "stopped"),
                                  Call("clone", 1, "starting")], ids=lambda call: call.line)
def test_a_signal_makes_the_run_tidy_up(make_host, retime, name, call):
    host, cards = running_host(make_host)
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


@pytest.mark.parametrize("call", [Call("fchmod", 1, "before the edit"),
                                  Call("clone", 1, "after the edit")], ids=lambda call: call.line)
def test_a_client_that_starts_at_boot_after_a_power_cut_is_set_right(make_host, retime, call):
    host, _ = running_host(make_host)
    retime(host, "fix", *SPEEDS,
           prefix=Tracer(host.root / "trace", [call.name]).signalling(call, "KILL"))
    assert host.pid() is None
    host.start()

    assert "run-finished" in codes(retime(host, "fix", "--json", *SPEEDS))

    assert_whole(host)
    assert host.rpc.state().bound("q") == 1400e11


def test_nothing_is_relied_on_before_it_is_synced(make_host, retime):
    """What a power cut would keep follows from the order of these calls."""
    calls = steps_of_a_fix(make_host, retime, [*WRITES, "sendto", "clone", "clone3"])
    unsynced, renames = set(), 0
    for call in calls:
        path = re.search(r'[<"](/tmp/[^>"]*)', call.line)
        if call.name in ("sendto", "clone", "clone3"):
            assert not unsynced, call
        elif path is None or "= -1" in call.line:
            continue
        elif "sync" in call.name:
            unsynced.discard(path[1])
        elif "write" in call.name:
            unsynced.add(path[1])
        elif call.name in RENAMES + REMOVALS:
            assert path[1] not in unsynced, call
            unsynced.add(os.path.dirname(path[1]))
            renames += call.name in RENAMES
    assert renames == 2, "the backup and the state file"


def test_a_full_disk_is_found_before_the_client_is_stopped(make_host, retime, cleanup):
    if os.geteuid() != 0:
        pytest.skip("only root can mount a small disk")
    host = make_host(Project("alpha", [Task("a")]))
    host.folder.rename(host.root / "original")
    host.folder.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=16m,mode=755", "tmpfs", host.folder])
    if not os.path.ismount(host.folder):
        pytest.skip("this machine does not allow mounts")
    cleanup.callback(subprocess.run, ["umount", "--lazy", host.folder], check=True)
    # Before that, since processes on a detached disk no longer show where they work.
    cleanup.callback(processes.end_all_in, host.folder)
    shutil.copytree(host.root / "original", host.folder, dirs_exist_ok=True)
    host.start()
    host.wait_until_running("a")
    pid = host.pid()
    with pytest.raises(OSError, match=os.strerror(errno.ENOSPC)):
        (host.folder / "filler").write_bytes(bytes(16 << 20))
    os.truncate(host.folder / "filler", (host.folder / "filler").stat().st_size - (256 << 10))

    outcome = retime(host, "fix", *SPEEDS)

    assert outcome.code == 74 and "too little space" in outcome.stderr
    assert host.pid() == pid
