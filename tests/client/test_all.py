"""--all, on real clients that share a host with no other."""

import os
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest

from rig import GT_430, GTX_460, Project, Task, processes, programs, wait_until
from rig.checks import SPEEDS, assert_never_moved, assert_whole, codes, wait_for_unsaved_work
from rig.command import Command
from rig.faults import STOPPED, Fault
from rig.journal import journal_state
from rig.scripted_probe import calls, write_probe
from rig.solitude import alone, start_on_all

USUAL_FOLDER = Path("/var/lib/boinc")


@pytest.fixture
def bench(cleanup):
    """A folder that every user can use, with a probe that notes which apps ran beside it."""
    folder = Path(tempfile.mkdtemp(prefix="retime-rig-"))
    cleanup.callback(shutil.rmtree, folder)
    folder.chmod(0o755)
    write_probe(folder, [GTX_460, GT_430], [700, 100])
    return folder


def on_all(bench, command, *options, **how):
    return start_on_all(bench, command, "--probe-dir", bench, *options, **how).finish()


def by_folder(outcome):
    return {Path(client["data_dir"]): client for client in outcome.json["clients"]}


def started(host):
    host.start()
    return host.wait_until_running(*(task.name for task in host.description.projects[0].tasks))


@alone
def test_one_probe_with_every_client_paused_serves_them_all(make_host, bench, unprivileged_uid):
    hosts = [make_host(Project("alpha", [Task("a"), Task("b")]), uid=unprivileged_uid),
             make_host(Project("beta", [Task("c")]), uid=unprivileged_uid - 1),
             safe := make_host(Project("gamma", [Task("d", limit=1e5)], dont_use_dcf=True))]
    seats = [started(host) for host in hosts]
    pid = safe.pid()
    (bench / "conf").write_text(f"[project {safe.url('gamma')}]\nignore = true\n[project nowhere]")
    subprocess.check_call([bench / "boinc-retime-probe-cuda", "--device", "0"])
    assert calls(bench) == ["0 beside 4"], "the probe can see running apps"
    (bench / "calls").write_text("")
    assert on_all(bench, "fix", "--dry-run", "--detailed-exit-code").code == 2 and not calls(bench)

    outcome = on_all(bench, "fix", "--json", "--detailed-exit-code", "--config", bench / "conf")

    assert (outcome.code, outcome.json["outcome"]) == (2, "changed")
    assert calls(bench) == ["0 beside 0", "1 beside 0"]
    assert [by_folder(outcome)[host.folder]["restarted"] for host in hosts] == [True, True, False]
    assert {finding["message"].split("]")[0] for finding in outcome.json["findings"]
            if finding["code"] == "setting-unmatched"} == {"[project nowhere"}
    assert safe.pid() == pid
    status = by_folder(on_all(bench, "status", "--json"))
    for host, cards in zip(hosts, seats):
        assert_never_moved(host, cards)
        assert_whole(host)
        assert [(device["source"], device["fp32_gflops"]) for device in status[host.folder][
            "devices"]] == [("measured", 700), ("measured", 100)]
        assert status[host.folder]["at_risk"] == []
        assert {path.stat().st_uid for path in host.folder.glob("retime/*")} == {host.uid or 0}
        assert int(processes.status(host.pid())["Uid"].split()[0]) == (host.uid or 0)

    again = on_all(bench, "fix", "--quiet", "--detailed-exit-code", "--config", bench / "conf")
    assert (again.code, again.stdout + again.stderr, len(calls(bench))) == (0, "", 2)
    assert on_all(bench, "probe").stdout.count("measured") == 6 and len(calls(bench)) == 4


@pytest.mark.slow
@alone
def test_a_deferral_and_a_failure_do_not_stop_the_rest(make_host, bench):
    good = make_host(Project("alpha", [Task("a")]))
    busy = make_host(Project("beta", [Task("b", checkpoint=None)]))
    seats = started(good)
    started(busy)
    wait_for_unsaved_work(busy, "b", 6)
    strict = "--json", "--max-loss", 5, "--wait", 0

    probed = on_all(bench, "probe", *strict)

    assert probed.code == 75 and f"the client in {busy.folder} has to pause" in probed.stdout
    assert (calls(bench), len(good.runs("a"))) == ([], 1)

    shutil.copytree(programs.REPOSITORY / "samples/mixed-gpus", USUAL_FOLDER)
    os.truncate(USUAL_FOLDER / "client_state.xml", 1000)
    outcome = on_all(bench, "fix", *strict)

    assert {folder: client["outcome"] for folder, client in by_folder(outcome).items()} == {
        good.folder: "changed", busy.folder: "deferred", USUAL_FOLDER: "failed"}
    assert (outcome.code, outcome.json["outcome"], outcome.json["changed"]) == (65, "failed", True)
    assert outcome.json["error"]["message"].startswith(f"{USUAL_FOLDER}: ")
    assert "probe-deferred" in codes(outcome) and calls(bench) == []
    assert len(busy.runs("b")) == 1
    assert_never_moved(good, seats)
    text = on_all(bench, "status")
    assert f"== {USUAL_FOLDER}\n" in text.stderr and f"== {good.folder}\n" in text.stdout
    assert on_all(bench, "history", "--svg", bench / "chart.svg").code == 64


@pytest.mark.slow
@alone
def test_the_users_commands_are_for_the_named_client_alone(make_host, bench):
    named, other = (make_host(Project(name, [Task(name)])) for name in ("alpha", "beta"))
    started(named), started(other)

    outcome = on_all(bench, "fix", "--json", *SPEEDS, "--data-dir", named.folder,
                     "--stop-command", f"echo stop >>{bench}/calls; false",
                     "--start-command", "true")

    assert calls(bench) == ["stop"]
    assert [by_folder(outcome)[host.folder]["outcome"] for host in (named, other)] == [
        "failed", "changed"]
    assert_whole(named), assert_whole(other)


@pytest.mark.slow
@alone
def test_commands_that_name_no_folder_serve_only_a_sole_client(make_host, retime, bench):
    named, other = (make_host(Project(name, [Task(name)])) for name in ("alpha", "beta"))
    started(named), started(other)
    (bench / "conf").write_text(f"stop-command = echo stop >>{bench}/calls; false\n"
                                "start-command = true\n")
    fix = named, "fix", *SPEEDS, "--config", bench / "conf"

    refused = retime(*fix)

    assert refused.code == 69 and "might stop the wrong client" in refused.stderr
    assert (calls(bench), len(named.runs("alpha"))) == ([], 1)
    processes.end_all_in(other.root)
    retime(*fix)
    assert calls(bench) == ["stop"]


@alone
def test_a_client_that_a_killed_run_had_stopped_is_found_again(make_host, bench, unprivileged_uid):
    host = make_host(Project("alpha", [Task("a"), Task("b")]), uid=unprivileged_uid)
    other = make_host(Project("beta"))
    seats = started(host)
    other.start()
    kill = Fault(host, STOPPED, signal.SIGKILL)
    on_all(bench, "fix", *SPEEDS, prefix=kill.prefix)
    assert kill.has_struck() and (journal_state(host.folder), host.pid()) == ("stopping", None)
    assert on_all(bench, "status", "--format", "nagios").stdout.startswith(
        f"BOINC-RETIME CRITICAL - {host.folder}, the worst of 2 clients: the client is stopped")
    other.stop()

    outcome = on_all(bench, "fix", "--json", *SPEEDS)

    assert (outcome.code, list(by_folder(outcome))) == (0, [host.folder])
    assert_never_moved(host, seats)
    assert_whole(host)
    assert int(processes.status(host.pid())["Uid"].split()[0]) == host.uid


@pytest.mark.slow
@alone
def test_it_is_found_again_without_all_too(make_host, bench, unprivileged_uid):
    host = make_host(Project("alpha", [Task("a"), Task("b")]), uid=unprivileged_uid)
    seats = started(host)
    fix = [programs.product(), "fix", *SPEEDS]
    kill = Fault(host, STOPPED, signal.SIGKILL)
    Command(fix, kill.prefix, env=programs.UNCONFIGURED).finish()
    assert kill.has_struck() and (journal_state(host.folder), host.pid()) == ("stopping", None)

    assert Command(fix, env=programs.UNCONFIGURED).finish().code == 0

    assert_never_moved(host, seats)
    assert_whole(host)


@alone
def test_a_run_that_is_killed_in_the_probe_is_finished_for_every_client(make_host, bench):
    hosts = [make_host(Project(name, [Task("a"), Task("b")])) for name in ("alpha", "beta")]
    seats = [started(host) for host in hosts]
    probe = bench / "boinc-retime-probe-cuda"
    probe.write_text(probe.read_text().replace("*0) ", "*0) kill -9 $PPID; "))
    assert on_all(bench, "probe").code == -signal.SIGKILL
    assert [journal_state(host.folder) for host in hosts] == ["parked", "parked"]

    assert on_all(bench, "undo").code == 0

    for host, cards in zip(hosts, seats):
        assert_never_moved(host, cards)
        assert_whole(host)


@pytest.mark.slow
@alone
def test_a_probe_that_hangs_is_not_waited_for_again_with_each_client(make_host, bench):
    for name in "alpha", "beta":
        make_host(Project(name)).start()
    probe = bench / "boinc-retime-probe-cuda"
    probe.write_text(probe.read_text().replace("/calls; ", "/calls; exec sleep 600; "))

    outcome = on_all(bench, "probe", "--probe-timeout", 3)

    assert len(calls(bench)) == 2 and "took all the time that there was" in outcome.stdout


@pytest.mark.slow
@alone
def test_another_users_client_is_neither_overlooked_nor_measured_beside(make_host, bench,
                                                                        unprivileged_uid):
    ours = make_host(Project("alpha", [Task("a")]), uid=unprivileged_uid)
    theirs = make_host(Project("beta", [Task("b")]), uid=unprivileged_uid - 1)
    started(theirs)
    left_out = f"process id {theirs.pid()} is left out"

    def as_us(*words):
        return on_all(bench, *words, credentials=ours.credentials)

    assert left_out in as_us("status").stderr
    seats = started(ours)
    probed, fixed = as_us("probe"), as_us("fix", "--json")

    assert probed.code == 69 and left_out in probed.stderr and calls(bench) == []
    assert fixed.json["changed"] and codes(fixed) >= {
        "client-not-handled", "probe-deferred", "clients-not-recorded"}
    os.chown(bench, ours.uid, -1)
    assert "clients-not-recorded" not in codes(as_us("fix", "--json"))
    assert (bench / ".local/state/boinc-retime/clients").read_text() == f"{ours.folder}\0"
    checked = as_us("status", "--format", "nagios", *SPEEDS)
    assert checked.code == 1 and left_out in checked.stdout
    assert_never_moved(ours, seats)
    assert len(theirs.runs("b")) == 1


def doomed(name):
    return Project(name, [Task(name, work=600, limit=125)])


def is_protected(host):
    return host.saved_state().limit(host.description.projects[0].name) > 600


@pytest.mark.slow
@alone
def test_watch_measures_the_cards_only_for_a_client_that_has_them_to_itself(make_host, bench):
    first, later = make_host(doomed("alpha")), make_host(doomed("beta"))
    started(first)
    watcher = start_on_all(bench, "watch", "--json", "--probe-dir", bench)
    wait_until(lambda: is_protected(first))
    assert calls(bench) == ["0 beside 0", "1 beside 0"]

    first.wait_until_running("alpha")
    started(later)
    wait_until(lambda: is_protected(later))
    watcher.process.terminate()
    outcome = watcher.finish()

    assert (outcome.code, len(calls(bench))) == (0, 2)
    assert {folder: client["restarted"] for folder, client in by_folder(outcome).items()} == {
        first.folder: True, later.folder: True}
    assert_whole(first), assert_whole(later)


@pytest.mark.slow
@alone
def test_watch_measures_nothing_beside_another_users_client(make_host, bench, unprivileged_uid):
    ours = make_host(doomed("alpha"), uid=unprivileged_uid)
    make_host(Project("beta"), uid=unprivileged_uid - 1).start()
    started(ours)
    watcher = start_on_all(bench, "watch", "--probe-dir", bench, credentials=ours.credentials)
    wait_until(lambda: is_protected(ours))
    watcher.process.terminate()

    assert "is left out" in watcher.finish().stdout and calls(bench) == []


@pytest.mark.slow
@alone
def test_a_watcher_that_dies_is_replaced_and_none_outlives_the_program(make_host, bench):
    host = make_host(Project("alpha"))
    host.start()
    watcher = start_on_all(bench, "watch", *SPEEDS)
    killed, = wait_until(lambda: processes.children_of(watcher.process.pid))

    os.kill(killed, signal.SIGKILL)
    wait_until(lambda: set(processes.children_of(watcher.process.pid)) - {killed})
    watcher.process.kill()

    # This returns only when the last holder of its pipes has gone.
    outcome = watcher.finish()
    assert f"{host.folder}: boinc-retime: this client's watcher died" in outcome.stderr
    assert f"{host.folder}: watching" in outcome.stdout


@alone
def test_watch_gives_up_when_it_is_set_up_wrongly_for_every_client(bench):
    shutil.copytree(programs.REPOSITORY / "samples/mixed-gpus", USUAL_FOLDER)

    outcome = on_all(bench, "watch", "--json", "--speed", "amd:3=1")

    assert outcome.code == 64
    assert by_folder(outcome)[USUAL_FOLDER]["error"]["message"].startswith("--speed names amd:3")


@alone
def test_without_any_client_there_is_no_data(bench):
    outcome = on_all(bench, "fix", "--json")

    assert (outcome.code, outcome.json["clients"]) == (66, [])


@alone
def test_a_client_in_a_folder_that_is_not_its_own_is_named_and_left_out(make_host, bench,
                                                                        unprivileged_uid):
    shutil.copytree(programs.REPOSITORY / "samples/mixed-gpus", USUAL_FOLDER)
    stray = make_host(Project("alpha"), uid=unprivileged_uid)
    stray.start()
    stray.folder.chmod(0o777)
    os.chown(stray.folder, unprivileged_uid - 1, -1)

    outcome = on_all(bench, "status", "--json")

    assert list(by_folder(outcome)) == [USUAL_FOLDER] and "client-not-handled" in codes(outcome)
    assert f"process id {stray.pid()} is left out" in outcome.stdout
    assert "is left out" in on_all(bench, "history").stdout
