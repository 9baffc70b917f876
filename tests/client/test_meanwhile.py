"""What a server, the user or the client itself does in the middle of a restart."""

import os
import signal
from contextlib import contextmanager

import pytest

from rig import Project, Task, processes, wait_until
from rig.checks import SPEEDS, assert_never_moved, assert_whole
from rig.faults import ABOUT_TO_STOP, PAUSED, RESUMING, STARTED, STARTING, Fault, Request
from rig.journal import journal_state
from rig.scheduler import NEVER

FIXED_BOUND = 1400e11
ASKING_FOR_REPLIES = Request("<get_project_status/>", following="<set_gpu_mode>")


def name_of(value):
    return getattr(value, "word", value).strip("</>")


@pytest.fixture
def host(make_host):
    host = make_host(Project("alpha", [Task("a"), Task("b")]))
    host.start()
    host.wait_until_running("a", "b")
    return host


def run_until(point, host, retime):
    run = retime.start(host, "fix", *SPEEDS, prefix=Fault(host, point, signal.SIGSTOP).prefix)
    wait_until(lambda: processes.status(run.process.pid)["State"].startswith("T"))
    return run


def go_on(run):
    run.process.send_signal(signal.SIGCONT)
    return run.finish()


@contextmanager
def fix_held_at(point, host, retime):
    """The body runs while `fix` stands still at that point. Then `fix` must succeed."""
    pid, run = host.pid(), run_until(point, host, retime)
    yield
    assert go_on(run).code == 0 and host.pid() not in (pid, None)
    assert host.rpc.state().bound("a") == FIXED_BOUND and journal_state(host.folder) is None


def call_a_slow_server(host, delay):
    """Returns once the server counts the task "new" as sent, and so will never send it again."""
    server = host.serve()
    server.delay = delay
    server.queue("alpha", tasks=[Task("new")])
    # Asking once is not enough: a call that found the port closed starts a back-off.
    wait_until(lambda: "new" in server.sent or host.rpc.update_project(host.url("alpha")))


def test_the_stop_waits_for_a_reply(host, retime):
    call_a_slow_server(host, 8)

    assert retime(host, "fix", "--json", *SPEEDS).json["restarted"]

    state = host.rpc.state()
    assert state.bound("a") == state.bound("new") == FIXED_BOUND


def test_the_stop_waits_for_a_reply_that_the_user_asks_for_during_the_pause(
        host, retime, client_version):
    with fix_held_at(ASKING_FOR_REPLIES, host, retime):
        call_a_slow_server(host, 3)

    assert host.rpc.state().bound("new") == FIXED_BOUND


def test_the_network_is_paused_for_the_stop_alone(host, retime):
    with fix_held_at(ABOUT_TO_STOP, host, retime):
        paused = host.rpc.modes()["network"]

    assert (paused.current, paused.permanent) == ("never", "auto")
    assert host.rpc.modes()["network"].current == "auto"


@pytest.mark.slow
def test_a_reply_that_does_not_come_defers_the_run(host, retime):
    pid, cards = host.pid(), host.wait_until_running("a", "b")
    call_a_slow_server(host, NEVER)

    outcome = retime(host, "fix", "--wait", 2, *SPEEDS)

    assert outcome.code == 75 and "reply" in outcome.stderr and host.pid() == pid
    assert [len(host.runs(task)) for task in cards] == [1, 1]
    assert_never_moved(host, cards)


@pytest.mark.parametrize("point, kind", [(PAUSED, "gpu"), (STARTED, "run")], ids=name_of)
def test_a_snooze_from_before_or_after_the_stop_stands(host, retime, point, kind):
    with fix_held_at(point, host, retime):
        wait_until(host.rpc.modes)
        host.rpc.set_mode(kind, "never", duration=3600)

    modes = host.rpc.modes()
    snooze = modes.pop(kind)
    assert (snooze.current, snooze.permanent) == ("never", "auto")
    assert 3000 < snooze.seconds_left < 3600
    assert {mode.current for mode in modes.values()} == {"auto"}
    assert not any(result.suspended for result in host.rpc.results().values())


@pytest.mark.parametrize("point", [STARTING, RESUMING], ids=name_of)
def test_a_client_that_dies_after_our_start_is_exit_80(host, retime, point):
    run = run_until(point, host, retime)
    os.kill(wait_until(host.pid), signal.SIGKILL)
    wait_until(lambda: host.pid() is None)

    outcome = go_on(run)

    assert outcome.code == 80 and "start boinc" in outcome.stderr.lower()
    processes.end_all_in(host.root)
    host.start()
    assert retime(host, "fix", *SPEEDS).code == 0
    assert_whole(host)


def test_a_client_that_the_user_stops_during_the_pause_stays_stopped(host, retime):
    run = run_until(PAUSED, host, retime)
    host.stop()

    outcome = go_on(run)

    assert outcome.code == 69 and host.pid() is None and journal_state(host.folder) is None
    host.start()
    assert_whole(host)
