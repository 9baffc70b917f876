"""The client ends as it began: each task on its card, and the user's own settings in force."""

from dataclasses import replace

import pytest

from rig import CPU, CUDA, GT_430, GTX_460, OpenClCard, Project, Task, Version, wait_until
from rig.checks import SPEEDS, assert_never_moved, assert_whole, codes, seat_in_order

HALF = replace(CUDA, gpus=0.5)


def waiting(names, version=CUDA):
    return [Task(name, version, suspended=True) for name in names]


def fix(retime, host, *options):
    outcome = retime(host, "fix", "--json", *SPEEDS, *options)
    assert outcome.code == 0 and outcome.json["restarted"]
    assert "card-changed" not in codes(outcome)


@pytest.mark.usefixtures("client_version")
def test_tasks_of_several_projects_keep_their_cards(make_host, retime):
    host = make_host(Project("alpha", [*waiting("abq"), Task("cpu", CPU)]),
                     Project("beta", waiting("cr")), cards=[GTX_460, GT_430, GT_430])
    host.start()
    cards = seat_in_order(host, "c", "b", "a")
    host.rpc.resume("q")

    fix(retime, host)

    assert_never_moved(host, {**cards, "cpu": None})
    assert host.runs("q") == []
    assert_whole(host, suspended=("r",))


@pytest.mark.slow
@pytest.mark.usefixtures("client_version")
@pytest.mark.parametrize("order", ["ba", "xa"], ids=["one-project", "two-projects"])
def test_a_long_queue_keeps_its_cards_and_stays_out_of_the_event_log(make_host, retime, order):
    queues = {name: [f"{name}{number}" for number in range(200)] for name in ("alpha", "beta")}
    host = make_host(Project("alpha", waiting(["a", "b", *queues["alpha"]])),
                     Project("beta", waiting(["x", *queues["beta"]])))
    host.start()
    cards = seat_in_order(host, *order)
    for project, queue in queues.items():
        for task in queue:
            host.rpc.call(f"<resume_result>\n<project_url>{host.url(project)}</project_url>\n"
                          f"<name>{task}</name>\n</resume_result>\n")
    config = (host.folder / "cc_config.xml").read_bytes()

    fix(retime, host)

    assert_never_moved(host, cards)
    assert not any(host.runs(task) for queue in queues.values() for task in queue)
    assert_whole(host, suspended=tuple(set("abx") - set(order)))
    assert sum("by user" in line for line in host.rpc.messages()) <= 3
    assert "suspended_via_gui" not in [
        child.tag for project in host.rpc.call("<get_project_status/>\n").iter("project")
        for child in project]
    assert (host.folder / "cc_config.xml").read_bytes() == config
    assert not list(host.folder.glob("cc_config.xml.*"))


@pytest.mark.usefixtures("client_version")
def test_shared_cards_keep_their_tasks(make_host, retime):
    host = make_host(Project("alpha", waiting("abcd", HALF)))
    host.start()
    cards = seat_in_order(host, "d", "a", "c", "b")

    fix(retime, host)

    assert_never_moved(host, cards)


@pytest.mark.usefixtures("client_version")
@pytest.mark.parametrize("version, names", [(CUDA, "ab"), (HALF, "abc")], ids=["idle", "half-idle"])
def test_a_task_stays_beyond_a_card_that_has_room(make_host, retime, version, names):
    host = make_host(Project("alpha", waiting(names, version)))
    host.start("--suppress_net_info")
    cards = seat_in_order(host, *names)
    host.rpc.suspend("a")
    del cards["a"]
    wait_until(lambda: not host.rpc.results()["a"].running)
    config = host.folder / "cc_config.xml"
    before = config.read_bytes(), config.stat().st_ino

    fix(retime, host)

    assert_never_moved(host, cards)
    assert_whole(host, suspended=("a",))
    assert (config.read_bytes(), config.stat().st_ino) == before
    assert not list(host.folder.glob("cc_config.xml.*"))
    host.rpc.resume("a")
    assert host.wait_until_running("a") == {"a": 0}, "the card must not stay hidden"


@pytest.mark.slow
@pytest.mark.parametrize("reports_progress", [True, False], ids=["foreseen", "unforeseen"])
def test_a_task_stays_when_the_one_before_it_ends_meanwhile(make_host, retime, reports_progress):
    ending = Task("a", work=40, reports_progress=reports_progress, suspended=True)
    host = make_host(Project("alpha", [ending, *waiting("b")]))
    host.start()
    seat_in_order(host, "a", "b")
    host.wait_for_checkpoint("a")
    # While the client is down, the first task is brought to the brink of its end, or failed.
    finish = ("echo 0.999 >slots/0/checkpoint" if reports_progress
              else "sed -i '0,/<state>2/s//<state>3/' client_state.xml")
    start = f"cd {host.folder}; {finish}; exec {host.program} --gui_rpc_port {host.port}"

    fix(retime, host, "--stop-command", f"kill {host.pid()}", "--start-command", start)

    assert_never_moved(host, {"b": 1})


@pytest.mark.usefixtures("client_version")
def test_a_task_on_two_cards_keeps_both(make_host, retime):
    host = make_host(Project("alpha", [*waiting("w", replace(CUDA, app="wide", gpus=2)),
                                       *waiting("a")]), cards=[GTX_460, GT_430, GT_430])
    host.start()
    cards = seat_in_order(host, "a", "w")

    fix(retime, host)

    assert_never_moved(host, cards)
    assert host.rpc.results()["w"].cards == (1, 2)


def test_two_vendors_each_keep_their_cards(make_host, retime):
    amd = Version(app="other", plan_class="opencl_ati", vendor="amd")
    host = make_host(Project("alpha", [*waiting("ab"), *waiting("xy", amd)]),
                     cards=[GTX_460, GT_430, OpenClCard("amd", "R"), OpenClCard("amd", "R")])
    host.start()
    cards = seat_in_order(host, "b", "a", "y", "x")

    fix(retime, host, "--speed", "amd:0=5", "--speed", "amd:1=5")

    assert_never_moved(host, cards)


def test_a_card_that_cannot_be_kept_defers_the_fix_unless_allowed(make_host, retime):
    host = make_host(Project("alpha", [Task("a"), Task("b")]), cards=[GTX_460, GT_430, GT_430])
    host.start()
    cards = host.wait_until_running("a", "b")
    config = host.folder / "cc_config.xml"
    config.write_text(config.read_text().replace(
        "</options>", "<ignore_nvidia_dev>1</ignore_nvidia_dev></options>"))

    deferred = retime(host, "fix", *SPEEDS)
    assert deferred.code == 75 and "cannot be kept on nvidia:1" in deferred.stderr
    assert_never_moved(host, cards)

    allowed = retime(host, "fix", "--json", "--allow-card-change", *SPEEDS)
    assert allowed.json["restarted"] and "card-changed" in codes(allowed)
    assert sorted(host.wait_until_running("a", "b").values()) == [0, 2]


@pytest.mark.usefixtures("client_version")
@pytest.mark.parametrize("kind", ["gpu", "run"])
def test_a_snooze_survives(make_host, retime, kind):
    host = make_host(Project("alpha", [Task("a"), Task("b"), Task("cpu", CPU)]))
    host.start()
    host.wait_until_running("a", "b", "cpu")
    host.wait_for_checkpoint("cpu")
    host.rpc.set_mode(kind, "never", duration=3600)
    asleep = {"gpu": ["a", "b"], "run": ["a", "b", "cpu"]}[kind]
    wait_until(lambda: not any(host.rpc.results()[task].running for task in asleep))

    fix(retime, host)

    modes = host.rpc.modes()
    snooze = modes.pop(kind)
    assert (snooze.current, snooze.permanent) == ("never", "auto")
    assert 3000 < snooze.seconds_left < 3600
    assert {mode.current for mode in modes.values()} == {"auto"}
    assert [len(host.runs(task)) for task in asleep] == [1] * len(asleep)
    assert not any(result.suspended for result in host.rpc.results().values())


def test_a_permanent_mode_survives(make_host, retime):
    host = make_host(Project("alpha", [Task("a")]))
    host.start()
    host.rpc.set_mode("gpu", "always")

    fix(retime, host)

    mode = host.rpc.modes()["gpu"]
    assert (mode.current, mode.permanent, mode.seconds_left) == ("always", "always", 0)


@pytest.mark.slow
@pytest.mark.usefixtures("client_version")
def test_probe_pauses_the_cards_and_gives_each_its_task_back(make_host, retime):
    amd = Version(plan_class="opencl_ati", vendor="amd")
    host = make_host(Project("alpha", [*waiting("ab", amd), Task("cpu", CPU, checkpoint=None)]),
                     cards=[OpenClCard("amd", "Radeon A"), OpenClCard("amd", "Radeon B")])
    host.start()
    cards = seat_in_order(host, "b", "a")
    pid = host.pid()

    report = retime(host, "probe", "--json", "--probe-timeout", 100).json

    assert [device["source"] for device in report["devices"]] == ["measured"] * 2
    assert_never_moved(host, cards)
    assert (host.pid(), len(host.runs("a")), len(host.runs("cpu"))) == (pid, 2, 1)
    assert_whole(host)
    host.rpc.set_mode("gpu", "restore")
    assert host.rpc.modes()["gpu"].permanent == "auto"


def test_a_pause_for_probing_counts_as_a_stop(make_host, retime):
    amd = Version(plan_class="opencl_ati", vendor="amd")
    host = make_host(Project("alpha", [Task("a", amd, checkpoint=None)]),
                     cards=[OpenClCard("amd", "Radeon A")])
    host.start()
    wait_until(lambda: host.rpc.results()["a"].elapsed > 2)

    outcome = retime(host, "probe", "--max-loss", 1, "--wait", 0)

    assert outcome.code == 75 and "a pause now would discard" in outcome.stderr
    assert len(host.runs("a")) == 1 and host.wait_until_running("a")


@pytest.mark.parametrize("before, after, code", [(CUDA, 0.5, 0), (HALF, 1, 75)])
def test_shares_that_the_client_has_yet_to_read_are_foreseen(make_host, retime, before, after,
                                                             code):
    host = make_host(Project("alpha", waiting("ab", before)))
    host.start()
    cards = seat_in_order(host, "b", "a")
    (host.project_folder("alpha") / "app_config.xml").write_text(
        f"<app_config><app><name>search</name><gpu_versions><gpu_usage>{after}</gpu_usage>"
        "<cpu_usage>0.1</cpu_usage></gpu_versions></app></app_config>")

    assert retime(host, "fix", *SPEEDS).code == code

    assert_never_moved(host, cards)


@pytest.mark.slow
def test_a_start_delay_is_waited_out(make_host, retime):
    host = make_host(Project("alpha", waiting("ab")), options={"start_delay": 13})
    host.start()
    cards = seat_in_order(host, "b", "a")

    fix(retime, host)

    assert_never_moved(host, cards)
