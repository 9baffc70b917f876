"""`split` and `join` on real clients, with a server that keeps host records as BOINC's does."""

import os
import shutil
import signal
import subprocess
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import pytest

from rig import CPU, CUDA, GT_430, GTX_460, Project, Task, network, processes, wait_until
from rig.cards import P100, V100, OpenClCard
from rig.checks import SPEEDS, assert_never_moved, codes, contents, finding
from rig.data_folder import ACCOUNT_KEY, escaped_url
from rig.records import element

ALL_CARDS = {"use_all_gpus": 1}
NEW, OLD = (replace(CUDA, plan_class=name) for name in ("cuda_volta", "cuda_fermi"))
USERS_FILES = "cc_config.xml", "global_prefs_override.xml"


def extra_of(host, outcome):
    _, part = outcome.json["parts"]
    return host.beside(Path(part["data_dir"]), part["port"])


def running_in(client):
    return {name for name, result in client.rpc.results().items() if result.running}


@contextmanager
def frozen(client, *tasks):
    """These stay on their cards for as long as the test likes."""
    pids = [client.rpc.results()[task].pid for task in tasks]
    for pid in pids:
        os.kill(pid, signal.SIGSTOP)
    yield
    for pid in pids:
        os.kill(pid, signal.SIGCONT)


def until_done(retime, host, *command):
    def attempt():
        outcome = retime(host, *command, "--yes", "--json", *SPEEDS)
        assert outcome.code in (0, 75)
        return outcome.code == 0 and outcome

    return wait_until(attempt)


def call_server(host, hosts):
    host.rpc.update_project(host.url("alpha"))
    wait_until(lambda: hosts.records[0].cards[0])


def test_a_second_client_with_only_the_account_file_has_the_first_ones_tasks_abandoned(
        make_host, retime, cleanup):
    host = make_host(Project("alpha", [Task("a"), Task("b")]))
    hosts = host.serve().keep_records("alpha")
    host.start()
    call_server(host, hosts)
    if not hosts.records[0].fact("ip_addr"):
        pytest.skip("this machine's name does not resolve, so a server cannot recognise it")
    # Where `split` would put it, so that one run of `doctor` sees both.
    folder = host.folder / "retime-split/naive"
    folder.mkdir(parents=True)
    for path in [*host.folder.glob("account_*"), host.folder / "cc_config.xml",
                 host.folder / "gui_rpc_auth.cfg"]:
        shutil.copy(path, folder)
    second = host.beside(folder, network.reserve_port(cleanup))

    subprocess.run([host.program, "--daemon", "--gui_rpc_port", str(second.port)], cwd=folder,
                   env=host.environment, check=True)
    wait_until(lambda: second.rpc.update_project(host.url("alpha")) or hosts.abandoned)

    assert (len(hosts.records), hosts.abandoned) == (1, {"a", "b"})
    assert running_in(host) == {"a", "b"}  # nobody is told
    wait_until(lambda: second.saved_state().root.findtext("project/hostid") == "1")
    assert finding(retime(host, "doctor", "--json"), "host-record-shared")["evidence"] == [
        f"both are computer 1 at {host.url('alpha')}"]


def test_split_and_join(make_host, retime, client_version):
    queue = [Task("fast"), Task("slow", work=1.5), *(Task(f"q{n}") for n in range(8))]
    host = make_host(Project("alpha", queue, spare_versions=[CPU, OLD]), cards=[V100, GT_430],
                     options=ALL_CARDS)
    (host.folder / "cc_config.xml").write_bytes(
        (host.folder / "cc_config.xml").read_bytes().replace(b"\n", b"\r\n"))
    overrides = host.folder / "global_prefs_override.xml"
    overrides.write_text(overrides.read_text().replace("usage>0<", "usage>99<"))
    [account] = host.folder.glob("account_*")
    account.chmod(0o600)
    originals = [(host.folder / name).read_bytes() for name in USERS_FILES]
    supply = {1: [], 2: [Task(f"x{n}", work=1.5) for n in range(3)]}

    def choose(record):
        version = NEW if record.capability >= 70 else OLD
        return [replace(task, version=version) for task in supply.pop(record.id, [])]

    hosts = host.serve().keep_records("alpha", choose)
    host.start()
    assert host.wait_until_running("fast", "slow") == {"fast": 0, "slow": 1}
    counts = "--tasks-per-card", "nvidia:0=2", "--tasks-per-card", "nvidia:1=3"

    with frozen(host, "slow"):
        host.rpc.allow_new_tasks(host.url("alpha"))
        call_server(host, hosts)
        # The server knows only of the newer card, and so sends what the older one cannot run.
        assert (hosts.records[0].cards, hosts.records[0].capability) == ((2, V100.name), 70)
        assert "boinc-retime split" in finding(
            retime(host, "doctor", "--json", *SPEEDS), "limit-too-short")["remedy"]
        plan = retime(host, "split", *counts, *SPEEDS)
        assert plan.code == 64 and "--gui_rpc_port" in plan.stderr and "rules" in plan.stderr
        assert not (host.folder / "retime-split").exists()
        waiting = retime(host, "split", "--yes", *counts, *SPEEDS)
        assert waiting.code == 75 and "slow is running on nvidia:1" in waiting.stderr
    assert host.wait_for_exit_status("slow") == 0
    done = until_done(retime, host, "split")

    extra = extra_of(host, done)
    assert [(part["cards"], part["tasks_per_card"]) for part in done.json["parts"]] == [
        (["nvidia:0"], 2), (["nvidia:1"], 3)]
    assert extra.wait_until_running("x0", "x1", "x2") == {"x0": 1, "x1": 1, "x2": 1}
    with frozen(extra, "x0"):
        assert {result.plan_class for result in extra.rpc.results().values()} == {OLD.plan_class}
        assert_never_moved(host, {"fast": 0, "q0": 0})
        assert running_in(host) == {"fast", "q0"}
        host.rpc.update_project(host.url("alpha"))
        wait_until(lambda: [record.cards for record in hosts.records] == [
            (1, V100.name), (1, GT_430.name)])
        assert (extra.folder / account.name).stat().st_mode & 0o777 == 0o600
        for client in host, extra:
            working = client.rpc.call("<get_global_prefs_working/>\n")
            assert float(working.findtext("*/suspend_cpu_usage")) == 100

        again = retime(host, "split", "--yes", "--json", *counts, *SPEEDS)
        assert (again.code, again.json["outcome"]) == (0, "unchanged")
        assert again.json["parts"] == done.json["parts"]
        status = retime(host, "status", "--json", *SPEEDS)
        assert [each["data_dir"] for each in status.json["clients"]] == [
            str(host.folder), str(extra.folder)]
        assert {device["use"] for device in status.json["devices"]} == {"used"}
        assert {card for app in status.json["apps"] for card in app["headroom"]} == {
            "nvidia:0", "nvidia:1"}
        assert str(extra.folder) in retime(host, "status", "--format", "prometheus").stdout
        page = retime(host, "status", *SPEEDS).stdout
        assert page.startswith("Not protected") and page.count("Not protected") == 1
        assert "split into 2 clients" in page and "not in use" not in page
        assert retime(host, "history", "--svg", host.root / "chart.svg").code == 0
        assert (host.root / "chart.svg").exists()

        waiting = retime(host, "join", "--yes", *SPEEDS)
        assert waiting.code == 75 and "to finish and report" in " ".join(waiting.stderr.split())
    wait_until(lambda: len(extra.rpc.exit_statuses()) == 3)
    extra.rpc.update_project(host.url("alpha"))
    joined = until_done(retime, host, "join")

    assert joined.json["parts"] == [{"data_dir": str(host.folder), "port": host.port,
                                     "cards": ["nvidia:0", "nvidia:1"], "tasks_per_card": None}]
    assert [(host.folder / name).read_bytes() for name in USERS_FILES] == originals
    assert not (host.project_folder("alpha") / "app_config.xml").exists()
    assert not (host.folder / "retime-split").exists() and not processes.clients_in(extra.folder)
    wait_until(lambda: sorted(result.cards for result in host.rpc.results().values()
                              if result.running) == [(0,), (1,)])
    assert set(host.rpc.results()) == {task.name for task in queue} - {"slow"}
    assert host.rpc.state().limit("q7") >= 10 * 7 * Task("q7").estimate * 0.99
    assert (hosts.abandoned, hosts.aborted, hosts.credited) == (
        set(), set(), {"slow", "x0", "x1", "x2"})
    assert len(hosts.records) == 2 and not hosts.records[1].has_asked_for_cpu_work
    assert not any(ACCOUNT_KEY in each.stdout + each.stderr
                   for each in (plan, done, status, joined))


@pytest.mark.slow
def test_the_watcher_finishes_a_split_and_looks_after_every_part(make_host, retime):
    host = make_host(Project("alpha", [Task("fast"), Task("slow", work=1.5), Task("next")]),
                     Project("beta"), options=ALL_CARDS)
    beta_account = host.folder / f"account_{escaped_url(host.url('beta'))}.xml"
    beta_account.unlink()
    # A new record's flops is a guess, so this task would be aborted.
    supply = {2: [Task("doomed", work=600, estimate=10, limit=150)]}
    hosts = host.serve().keep_records("alpha", lambda record: supply.pop(record.id, []))
    host.start()
    host.wait_until_running("fast", "slow")
    with frozen(host, "slow"):
        host.rpc.allow_new_tasks(host.url("alpha"))
        watcher = retime.start(host, "watch", "--min-headroom", 1, "--headroom", 2)
        waiting = wait_until(lambda: (outcome := retime(host, "split", "--yes", "--json")).json[
            "changed"] and outcome)
        assert waiting.code == 75
    extra = extra_of(host, waiting)

    wait_until(lambda: extra.rpc.results().get("doomed"))
    host.rpc.call(element("project_attach", project_url=host.url("beta"),
                          authenticator=ACCOUNT_KEY, project_name="beta"))
    wait_until(lambda: extra.rpc.state().limit("doomed") > 7 * 600)
    wait_until(lambda: len(extra.rpc.state().root.findall("project")) == 2)

    assert [[each.text for each in project.findall("no_rsc_ams")]
            for project in extra.saved_state().root.findall("project")] == [["CPU"], ["CPU"]]
    assert_never_moved(host, {"fast": 0})
    assert_never_moved(extra, {"doomed": 1})
    assert hosts.abandoned == set()
    assert retime(host, "status", "--json").json["protection"]["watcher_running"]
    log = [event["message"] for event in retime(host, "log", "--json").json["events"]]
    assert "restarted the main client to change its cards" in log
    assert not any("watcher has stopped" in message for message in log)
    watcher.process.terminate()
    assert watcher.finish().code == 0


@pytest.mark.slow
def test_join_waits_for_tasks_that_the_returning_card_would_fail(make_host, retime):
    volta_only = replace(NEW, cuda_code=(70,))
    host = make_host(Project("alpha", [Task("a", work=600)], spare_versions=[volta_only]),
                     cards=[V100, P100], options=ALL_CARDS)
    host.serve()
    host.start()
    host.wait_until_running("a")
    until_done(retime, host, "split")
    host.contact_server("alpha", tasks=[Task("v", volta_only, work=1)])
    wait_until(lambda: "<name>v</name>" in host.state_file.read_text())

    refusal = wait_until(lambda: "would fail" in (
        outcome := retime(host, "join", "--yes", *SPEEDS)).stderr and outcome)

    assert refusal.code == 75 and "v would fail on nvidia:1" in refusal.stderr
    host.rpc.suspend("a")
    assert host.wait_for_exit_status("v") == 0
    assert [run.card for run in host.runs("v")] == [0]
    host.rpc.resume("a")
    until_done(retime, host, "join")


@pytest.mark.slow
def test_cards_follow_their_clients_when_they_change_numbers(make_host, retime):
    host = make_host(Project("alpha", [Task("a")]), options=ALL_CARDS)
    host.start()
    host.wait_until_running("a")
    extra = extra_of(host, retime(host, "split", "--yes", "--json"))
    extra.rpc.quit()
    host.stop()
    wait_until(lambda: not processes.clients_in(extra.folder))
    host.description = replace(host.description, cards=[GT_430, GTX_460, GTX_460])
    host.start()

    before = retime(host, "status", "--json")
    assert {"split-unfinished", "card-in-no-client"} & codes(before)
    assert retime(host, "status", "--format", "nagios").code in (1, 2)
    assert retime(host, "fix").code == 0

    def cards_of(client):
        cuda = client.rpc.state().root.find("host_info/coprocs/coproc_cuda")
        return cuda.findtext("count"), cuda.findtext("name")

    assert [cards_of(host), cards_of(extra)] == [("2", GTX_460.name), ("1", GT_430.name)]
    after = retime(host, "status", "--json")
    assert [part["cards"] for part in after.json["parts"]] == [
        ["nvidia:1", "nvidia:2"], ["nvidia:0"]]
    assert not {"split-unfinished", "card-in-no-client"} & codes(after)
    host.wait_until_running("a")


@pytest.mark.slow
def test_each_kind_of_card_of_any_vendor_gets_a_client_with_the_app_info(make_host, retime):
    cards = [V100, GTX_460, GT_430, OpenClCard("amd", "Radeon A"),
             OpenClCard("amd", "Radeon B", clock_mhz=40), OpenClCard("intel", "Iris C")]
    speeds = {"nvidia:0": 7000, "nvidia:1": 700, "nvidia:2": 100, "amd:0": 500, "amd:1": 100,
              "intel:0": 50}
    options = [f"--speed={card}={speed}" for card, speed in speeds.items()]
    host = make_host(Project("alpha", [Task("a")], anonymous=True), cards=cards, options=ALL_CARDS)
    config = (host.folder / "cc_config.xml").read_bytes()
    host.start()
    assert host.wait_until_running("a") == {"a": 0}

    def cards_in_use(client):
        coprocs = client.rpc.state().root.find("host_info/coprocs")
        return [(each.findtext("name"), int(each.findtext("count"))) for each in coprocs
                if each.findtext("count")]

    outcome = retime(host, "split", "--yes", "--json", *options)

    assert outcome.code == 0
    extras = [host.beside(Path(part["data_dir"]), part["port"])
              for part in outcome.json["parts"][1:]]
    assert cards_in_use(host) == [(V100.name, 1)]
    assert sorted(map(cards_in_use, extras)) == sorted([(card.name, 1)] for card in cards[1:])
    for extra in extras:
        project = extra.rpc.state().root.find("project")
        assert project.find("anonymous_platform") is not None
    assert "app-has-no-card" not in codes(retime(host, "status", "--json", *options))

    assert retime(host, "join", "--yes", *options).code == 0

    assert (host.folder / "cc_config.xml").read_bytes() == config
    assert sum(count for _, count in cards_in_use(host)) == len(cards)
    host.wait_until_running("a")
    assert_never_moved(host, {"a": 0})


def test_what_split_refuses_leaves_the_host_as_it_was(make_host, retime, cleanup):
    host = make_host(Project("alpha", [Task("a", suspended=True)]), options=ALL_CARDS)
    host.start()
    pid = host.pid()

    def refusal(*options):
        ours_to_change = "retime", "cc_config", "global_prefs", "projects"
        before = contents(host.folder, ours_to_change)
        outcome = retime(host, "split", "--yes", *options)
        assert (outcome.code, host.pid()) == (69, pid)
        assert contents(host.folder, ours_to_change) == before
        return outcome.stderr

    assert "without a card" in refusal("--card", "nvidia:0", "--card", "nvidia:1")

    program = host.project_folder("alpha") / "science-app"
    size = program.stat().st_size
    os.truncate(program, shutil.disk_usage(host.folder).free + (1 << 30))  # takes up no room
    outcome = retime(host, "split", "--yes")
    os.truncate(program, size)
    assert outcome.code == 69 and "too little space" in outcome.stderr

    config = host.folder / "cc_config.xml"
    config.write_text(config.read_text().replace("<options>", "<options><abort_jobs_on_exit/>"))
    assert "abort_jobs_on_exit" in refusal()

    for name in "acct_mgr_url.xml", "acct_mgr_login.xml":
        (host.folder / name).touch()
    assert "account manager" in refusal()
