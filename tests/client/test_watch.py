"""watch and history, with cards that the given speeds wrongly call equal."""

from dataclasses import replace
from xml.etree import ElementTree

import pytest

from rig import (CPU, CUDA, EXIT_TIME_LIMIT_EXCEEDED, GT_430, GTX_460, Project, Task,
                 wait_until)
from rig.checks import SPEEDS, assert_whole, contents, wait_for_unsaved_work

EQUAL = ("--speed", "nvidia:0=700", "--speed", "nvidia:1=700")


def finish(watcher):
    watcher.process.terminate()
    outcome = watcher.finish()
    assert outcome.code == 0
    return outcome


@pytest.mark.slow
@pytest.mark.parametrize("watched", [False, True], ids=["alone", "watched"])
def test_no_task_is_lost_where_the_client_alone_loses_some(make_host, retime, watched):
    # 20 s on the fast card and 140 s on the slow one, against a limit of 125 s.
    def batch(numbers):
        return [Task(f"t{number}", work=20, estimate=20, limit=125) for number in numbers]

    host = make_host(Project("alpha", batch([0])))
    watcher = retime.start(host, "watch", *EQUAL) if watched else None
    host.start()
    host.contact_server("alpha", tasks=batch(range(1, 4)))
    wait_until(lambda: host.runs("t3"), timeout=200)
    host.contact_server("alpha", tasks=batch(range(4, 6)))

    for task in batch(range(6)):
        wait_until(lambda: task.name in {**host.rpc.exit_statuses(), **host.serve().reported},
                   timeout=250)

    expected = [0] * 6 if watched else [0] * 5 + [EXIT_TIME_LIMIT_EXCEEDED]
    assert sorted(host.report_tasks("alpha", 6).values()) == expected
    if watched:
        assert finish(watcher).stdout.count("restarted the client") == 1
        retime(host, "fix", "--horizon", 0, *EQUAL)
        fast, slow = retime(host, "history", "--json").json["history"]
        assert (fast["succeeded"], slow["succeeded"], slow["device"]) == (5, 1, "nvidia:1")
        assert slow["median_s"] > 4 * fast["median_s"]


@pytest.mark.slow
def test_it_outlives_restarts_and_never_starts_a_stopped_client(make_host, retime):
    host = make_host(Project("alpha", [Task("a", limit=20000, estimate=2000)]))
    host.start()
    watcher = retime.start(host, "watch", *EQUAL)
    output = watcher.process.stdout

    def reads(words):
        return any(words in line for line in output)

    assert reads("the client is running")
    host.stop()
    assert reads("the client is not running")
    assert host.pid() is None

    host.start()
    assert reads("the client is running")
    host.contact_server("alpha", tasks=[Task("doomed", work=30, limit=125)])
    assert reads("restarted the client")
    finish(watcher)
    assert host.rpc.state().limit("doomed") > 7 * 30


def careless(name, work=1000):
    """Nobody can tell when it will end."""
    return Task(name, work=work, limit=20000, checkpoint=None, reports_progress=False)


def doomed(name):
    """It would need 280 s on the slow card."""
    return Task(name, work=99, estimate=40, limit=200, checkpoint=None)


def is_kept_off_a_card(host):
    """Whether the last configuration that the client read has an exclusion."""
    lines = "\n".join(host.rpc.messages()).rpartition("Re-reading cc_config.xml")[2]
    return "excluded GPU" in lines


@pytest.mark.slow
def test_tasks_that_never_checkpoint_are_kept_off_the_slow_card_until_fixed(make_host, retime):
    host = make_host(Project("alpha", [careless("a", 25), careless("b", 15), doomed("c"),
                                       doomed("d")]),
                     cards=[GTX_460, replace(GT_430, slowdown=1)])
    host.start()
    wait_for_unsaved_work(host, "a", 6)
    watcher = retime.start(host, "watch", "--json", "--max-loss", 5, *SPEEDS)

    host.wait_until_running("c", "d")

    assert finish(watcher).json["restarted"]
    assert [len(host.runs(task)) for task in "abd"] == [1, 1, 1]
    assert host.runs("a")[0].finished and host.runs("b")[0].finished
    assert host.runs("d")[0].started > host.runs("a")[0].last_alive
    assert host.rpc.state().bound("d") > 1000e11


def test_a_watcher_that_is_ended_while_it_holds_tasks_back_lets_them_go(make_host, retime):
    host = make_host(Project("alpha", [careless("a"), careless("b"), doomed("c")]))
    host.start()
    wait_for_unsaved_work(host, "a", 3)
    watcher = retime.start(host, "watch", "--max-loss", 2, *SPEEDS)
    wait_until(lambda: is_kept_off_a_card(host))

    finish(watcher)

    assert not is_kept_off_a_card(host)
    assert_whole(host)
    assert len(host.runs("a")) == 1


def test_a_task_is_saved_from_the_limit_that_it_started_with(make_host, retime, client_version):
    host = make_host(Project("alpha", [Task("a", work=300, limit=125)]), cards=[GTX_460])
    host.serve()
    host.start()
    host.wait_until_running("a")
    retime(host, "fix", "--horizon", 0, "--speed", "nvidia:0=700")
    host.contact_server("alpha", versions=[replace(CUDA, flops=CUDA.flops / 4)])
    wait_until(lambda: host.saved_state().limit("a") == 500)
    watcher = retime.start(host, "watch", "--speed", "nvidia:0=700")

    wait_until(lambda: len(host.runs("a")) == 2)

    assert "a is allowed 125 s" in finish(watcher).stdout


def test_a_doomed_task_that_never_checkpoints_is_restarted_not_waited_for(make_host, retime):
    host = make_host(Project("alpha", [Task("a", work=200, limit=125, checkpoint=None)]))
    host.start()
    watcher = retime.start(host, "watch", "--max-loss", 1, *EQUAL)

    wait_until(lambda: len(host.runs("a")) == 2)

    finish(watcher)
    assert host.rpc.state().limit("a") > 1000


@pytest.mark.slow
def test_cards_are_not_kept_idle_for_a_cpu_task(make_host, retime):
    host = make_host(Project("alpha", [careless("a", 12), careless("b"),
                                       Task("cpu", CPU, checkpoint=None), doomed("c")]))
    host.start()
    wait_for_unsaved_work(host, "a", 3)
    watcher = retime.start(host, "watch", "--max-loss", 2, *SPEEDS)

    assert host.wait_until_running("b", "c") == {"b": 1, "c": 0}

    assert "which has never checkpointed" in finish(watcher).stdout
    assert len(host.runs("cpu")) == 1


def test_a_speed_for_a_missing_card_is_refused_at_once(make_host, retime):
    host = make_host(Project("alpha", [Task("a")]))

    assert retime(host, "watch", "--speed", "nvidia:5=1").code == 64


def test_fix_records_runs_and_history_shows_them(make_host, retime, client_version):
    name = "R&D <1>"
    host = make_host(Project("alpha", [Task("quick", work=12, limit=1e6),
                                       Task("long", limit=1e6)]),
                     cards=[GTX_460, replace(GT_430, name=name)])
    host.start()
    cards = host.wait_until_running("quick", "long")
    sample = ("fix", "--horizon", 0, *EQUAL)
    retime(host, *sample)
    host.wait_for_exit_status("quick")
    retime(host, *sample)
    before = contents(host.folder / "retime")

    outcome = retime(host, "history", "--json", "--svg", host.root / "chart.svg")

    groups = {group["device"]: group for group in outcome.json["history"]}
    assert groups[f"nvidia:{cards['quick']}"]["succeeded"] == 1
    assert groups[f"nvidia:{cards['quick']}"]["median_s"] >= 12
    assert groups[f"nvidia:{cards['long']}"]["running"] == 1
    chart = ElementTree.parse(host.root / "chart.svg").getroot()
    assert f"nvidia:1 {name}" in chart.itertext()
    assert contents(host.folder / "retime") == before
