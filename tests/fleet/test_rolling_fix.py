"""fix.yml on several real clients, one host at a time, with the troubled ones first."""

import json
from pathlib import Path

import pytest

from rig import Project, Task, programs, wait_until
from rig.checks import SPEEDS, assert_never_moved, assert_whole, contents, wait_for_unsaved_work

pytestmark = pytest.mark.slow

# So long that their progress says nothing yet, however slowly the plays run.
TWO_TASKS = Project("alpha", [Task("a", work=1e6), Task("b", work=1e6)])
# Were it templated or given to a shell, this name would leave a file in Ansible's home.
TRAP = "{{lookup('pipe','cd;touch${IFS}sprung')}}$(cd;touch${IFS}sprung)"


def variables(host, *options):
    return {"boinc_retime_program": str(programs.product()),
            "boinc_retime_options": ["--data-dir", str(host.folder), *SPEEDS, *options]}


def roll(ansible, hosts, *options):
    return ansible("fix.yml", hosts, "--extra-vars", "boinc_retime_serial=1", *options)


def summary(play):
    return json.loads(play.task("Summary").partition("=>")[2])["msg"]


def marks(*hosts):
    """What a restart or an edit would alter."""
    return [(host.pid(), len(host.runs("a")), host.rpc.state().limit("a")) for host in hosts]


def test_one_host_fails_one_defers_and_the_rest_are_fixed(make_host, ansible):
    refusing = make_host(TWO_TASKS, options={"abort_jobs_on_exit": 1})
    busy = make_host(Project("alpha", [Task("a"), Task(TRAP, checkpoint=None)]))
    running, idle = make_host(TWO_TASKS), make_host(TWO_TASKS)
    for host in refusing, busy, running:
        host.start()
        host.wait_until_running("a")
    cards = running.wait_until_running("a", "b")
    idle.settle()
    wait_for_unsaved_work(busy, TRAP, 9)
    hosts = {"refusing": variables(refusing),
             "busy": variables(busy, "--max-loss", 8, "--wait", 0),
             "running": variables(running), "idle": variables(idle)}
    before, idle_before = marks(refusing, busy, running), contents(idle.folder)

    check = roll(ansible, hosts, "--check")

    assert summary(check) == ["would-change (3): busy, running, idle", "would-fail (1): refusing"]
    assert check.hosts_with("changed") == {"busy", "running", "idle"}
    assert (marks(refusing, busy, running), contents(idle.folder)) == (before, idle_before)
    assert not (running.folder / "retime").exists()

    first = roll(ansible, hosts)

    assert summary(first) == ["changed (2): running, idle", "deferred (1): busy",
                              "failed (1): refusing"]
    assert first.hosts_with("changed") == {"running", "idle"}
    assert (first.code, first.hosts_with("failed")) == (2, {"refusing"})
    assert "abort_jobs_on_exit" in first.task("Hosts that need attention")
    for play in check, first:
        assert TRAP in play.task("Why some hosts wait")
    assert not (ansible.home / "sprung").exists()
    assert running.rpc.state().bound("a") == idle.saved_state().bound("a") == 1400e11
    fixed = marks(running)

    second = roll(ansible, hosts, "--limit", "!refusing")

    assert summary(second) == ["deferred (1): busy", "unchanged (2): running, idle"]
    assert (second.code, second.hosts_with("changed")) == (0, set())
    assert marks(refusing, busy, running) == before[:2] + fixed
    assert idle.pid() is None
    assert_never_moved(running, cards)
    for host in refusing, busy, running:
        assert_whole(host)


def test_a_stopped_client_stands_out_among_other_troubles(make_host, ansible):
    host = make_host(TWO_TASKS)
    host.start()
    pid, cards = host.pid(), host.wait_until_running("a", "b")

    def stranded(start):
        return {"stranded": variables(host, "--stop-command", f"kill {pid}",
                                      "--start-command", start)}

    no_password = ansible.script("sudo", "echo sudo: a password is required >&2; exit 1")
    garble = ansible.script("garble", r"echo '{'; printf 'a\033b' >&2")
    others = {
        "away": ansible.unreachable_host(),
        "bare": {"boinc_retime_program": str(ansible.home / "absent")},
        "locked": {"ansible_become": True, "ansible_become_user": "nobody",
                   "ansible_become_exe": no_password, **variables(host)},
        "noisy": {"boinc_retime_program": garble},
    }

    play = roll(ansible, {**others, **stranded("echo no such container >&2; false")})

    assert summary(play) == ["failed (3): bare, locked, noisy",
                             "!!! BOINC IS LEFT STOPPED (1): stranded", "unreachable (1): away"]
    assert play.hosts_with("failed") == {*others, "stranded"}
    assert play.hosts_with("changed") == {"stranded"}
    assert "STOPPED: " in play.task("Show trouble without waiting for the rest")
    for cause in "no route", "No such file", "password", "a b; exit 0", "no such container":
        assert cause in play.task("Hosts that need attention")

    # The limits were written, so all that is left to change is that the client is down.
    environment = " ".join(f"{name}='{value}'" for name, value in host.environment.items())
    mended = stranded(f"cd {host.folder} && env {environment} {host.program} --daemon "
                      f"--gui_rpc_port {host.port}")
    assert roll(ansible, mended, "--check").hosts_with("changed") == {"stranded"}
    assert host.pid() is None
    assert summary(roll(ansible, mended)) == ["changed (1): stranded"]
    assert_never_moved(host, cards)
    assert_whole(host)


def test_every_client_of_a_split_host_is_fixed(make_host, retime, ansible):
    host = make_host(Project("alpha", [Task("a")]), options={"use_all_gpus": 1})
    supply = {2: [Task("b", estimate=200, limit=300)]}
    host.serve().keep_records("alpha", lambda record: supply.pop(record.id, []))
    host.start()
    host.wait_until_running("a")
    host.rpc.allow_new_tasks(host.url("alpha"))
    wait_until(lambda: host.saved_state().root.find("project/dont_request_more_work") is None)
    _, part = retime(host, "split", "--yes", "--json").json["parts"]
    extra = host.beside(Path(part["data_dir"]), part["port"])
    wait_until(lambda: "b" in extra.saved_state().tasks())

    assert summary(roll(ansible, {"split": variables(host)})) == ["changed (1): split"]

    assert extra.rpc.state().limit("b") > 1000
