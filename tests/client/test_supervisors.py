"""Clients that were started by hand or by the user's own commands."""

import os
import shlex
import signal
import subprocess

import pytest

from rig import Project, Task, processes, wait_until
from rig.checks import SPEEDS, assert_never_moved, assert_whole
from rig.faults import STOPPED, Fault

TWO_TASKS = Project("alpha", [Task("a"), Task("b")])


def how_it_runs(host):
    pid = host.pid()
    status = processes.status(pid)
    return (os.readlink(f"/proc/{pid}/exe"), processes.arguments(pid), processes.environment(pid),
            os.getpriority(os.PRIO_PROCESS, pid), os.readlink(f"/proc/{pid}/fd/1"),
            [status[key] for key in ("Uid", "Gid", "Groups", "Umask", "Cpus_allowed")])


def commands(host, start=None):
    start = start or (f"cd {host.folder} && {host.program} --gui_rpc_port {host.port} "
                      f">>{host.root}/client.log 2>&1 &")
    return "--stop-command", f"kill {host.pid()}", "--start-command", start


@pytest.mark.parametrize("daemon", [False, True], ids=["by-hand", "daemon"])
def test_the_client_comes_back_as_it_was(make_host, retime, daemon, client_version):
    host = make_host(TWO_TASKS)
    host.start("--no_priority_change", daemon=daemon, env={"ODD": "a b\n'c' $d"})
    cards = host.wait_until_running("a", "b")
    os.setpriority(os.PRIO_PROCESS, host.pid(), os.getpriority(os.PRIO_PROCESS, 0) + 1)
    os.sched_setaffinity(host.pid(), {min(os.sched_getaffinity(0))})
    pid, before = host.pid(), how_it_runs(host)

    assert retime(host, "fix", *SPEEDS, env={"ONLY_OURS": "1"}).code == 0

    assert host.pid() != pid and how_it_runs(host) == before
    assert_never_moved(host, cards)


@pytest.mark.parametrize("as_owner", [False, True], ids=["root", "owner"])
def test_another_users_client_stays_that_users(make_host, retime, unprivileged_uid, as_owner):
    host = make_host(TWO_TASKS, uid=unprivileged_uid)
    host.start()
    before = how_it_runs(host)

    assert retime(host, "fix", "--json", *SPEEDS, as_owner=as_owner).json["restarted"]

    assert how_it_runs(host) == before
    host.stop()  # or files could vanish while they are listed
    assert {path.lstat().st_uid for path in host.folder.rglob("*")} == {unprivileged_uid}


def test_one_of_several_clients_without_a_lock_is_fixed_alone(make_host, retime, client_version):
    ours, other = make_host(TWO_TASKS), make_host(TWO_TASKS)
    for host in ours, other:
        host.start("--allow_multiple_clients")
    other_pid = other.pid()

    assert retime(ours, "fix", "--json", *SPEEDS).json["restarted"]

    assert (ours.rpc.state().bound("a"), other.rpc.state().bound("a")) == (1400e11, 200e11)
    assert other.pid() == other_pid
    assert_whole(ours)


def test_a_client_on_a_unix_socket_is_reached(make_host, retime):
    host = make_host(TWO_TASKS)
    host.start("--gui_rpc_unix_domain", wait=False)
    wait_until(lambda: host.runs("a") and host.runs("b"))

    assert retime(host, "fix", "--json", *SPEEDS).json["restarted"]

    assert host.saved_state().bound("a") == 1400e11


def test_an_empty_password_is_one(make_host, retime, client_version):
    host = make_host(TWO_TASKS, password="")
    host.start()

    assert retime(host, "fix", "--json", *SPEEDS).json["restarted"]


def test_a_client_without_rpc_is_refused(make_host, retime):
    host = make_host(TWO_TASKS)
    host.start("--no_gui_rpc", wait=False)
    wait_until(lambda: host.runs("a"))
    pid = host.pid()

    assert retime(host, "fix", *SPEEDS).code == 69
    assert host.pid() == pid


def test_a_relative_data_folder_is_pinned(make_host, retime):
    host = make_host(TWO_TASKS)
    host.start("--dir", "../data")

    assert retime(host, "fix", *SPEEDS).code == 0

    assert processes.arguments(host.pid())[-2:] == ["--dir", str(host.folder)]


@pytest.mark.parametrize("in_background", [True, False])
def test_the_users_commands_are_used(make_host, retime, in_background):
    host = make_host(TWO_TASKS)
    host.start("--launched_by_manager")
    cards = host.wait_until_running("a", "b")
    *options, start = commands(host)

    outcome = retime(host, "fix", *SPEEDS, *options, start if in_background else start.rstrip("&"))

    assert outcome.code == 0
    assert "--launched_by_manager" not in processes.arguments(host.pid())
    assert_never_moved(host, cards)


def test_a_stop_command_that_fails_leaves_the_client_working(make_host, retime):
    host = make_host(TWO_TASKS)
    host.start()
    pid, cards = host.pid(), host.wait_until_running("a", "b")

    outcome = retime(host, "fix", *SPEEDS, "--stop-command", "false secret", "--start-command", ":")

    assert outcome.code == 69 and "secret" not in outcome.stderr
    assert "left running with every task, as --stop-command exited with 1" in outcome.stderr
    assert host.pid() == pid
    assert_never_moved(host, cards)
    assert_whole(host)


def test_a_failed_start_is_exit_80_and_the_next_run_makes_it_good(make_host, retime):
    host = make_host(TWO_TASKS)
    host.start()
    cards, working = host.wait_until_running("a", "b"), commands(host)

    failed = retime(host, "fix", *SPEEDS, *commands(host, "echo no such container >&2; false"))
    assert failed.code == 80 and "no such container" in failed.stderr
    assert retime(host, "fix", *SPEEDS).code == 80, "commands are never read from the folder"

    assert retime(host, "fix", *SPEEDS, *working).code == 0
    assert_never_moved(host, cards)
    assert_whole(host)


def test_a_state_file_that_goes_bad_during_the_stop_is_not_started_on(make_host, retime):
    host = make_host(TWO_TASKS)
    host.start()
    pid, state = host.pid(), shlex.quote(str(host.state_file))
    spoil = (f"kill {pid}; while kill -0 {pid}; do sleep 0.1; done; "
             f"sed -i 's/--work/< --work/' {state}")

    outcome = retime(host, "fix", *SPEEDS, "--stop-command", spoil, *commands(host)[2:])

    assert outcome.code == 80 and "stray '<'" in outcome.stderr
    assert host.pid() is None


@pytest.mark.parametrize("running", [False, True], ids=["stopped", "running"])
def test_a_client_that_someone_starts_mid_edit_is_noticed(make_host, retime, running):
    host = make_host(TWO_TASKS, options={"allow_multiple_clients": 1})
    host.start() if running else host.settle()
    freeze = Fault(host, STOPPED, signal.SIGSTOP)
    run = retime.start(host, "fix", *SPEEDS, prefix=freeze.prefix)
    wait_until(freeze.has_struck)

    host.start()
    intruder = host.pid()
    subprocess.run(["kill", "-CONT", *map(str, processes.children_of(run.process.pid))], check=True)
    outcome = run.finish()

    assert outcome.code == 75 and "someone else started BOINC" in outcome.stderr
    assert host.pid() == intruder
    assert_whole(host)
