"""Moving tasks between versions, as a real client takes it."""

import dataclasses
import os
import re

import pytest

from rig import CPU, CUDA, Exclusion, Project, Task
from rig.checks import (SPEEDS, assert_never_moved, assert_whole, codes, contents, finding,
                        seat_in_order)
from rig.mixed_cuda import CARDS, CUDA100, CUDA120, EQUAL_SPEEDS, MENDED, OPENCL, project

ONE_ON_THE_CPU = """<app_config><app_version><app_name>search</app_name><avg_ncpus>8</avg_ncpus>
</app_version></app_config>"""


@pytest.fixture
def move(retime):
    def move_tasks(host, source, target, *options, speeds=EQUAL_SPEEDS):
        return retime(host, "move", "--project", host.url("alpha"), "--app", "search",
                      "--from", source, "--to", target, *speeds, *options)

    return move_tasks


def moved(outcome):
    return [each["task"] for each in outcome.json["moves"]]


def classes(host):
    return {name: result.plan_class for name, result in host.rpc.results().items()}


@pytest.mark.parametrize("anonymous", [False, True])
def test_moved_tasks_run_to_the_end(make_host, move, client_version, anonymous):
    tasks = [Task(f"task{i}", CUDA120, work=3 if i else 10, suspended=True) for i in range(3)]
    host = make_host(Project("alpha", tasks, [CUDA100], anonymous=anonymous), **CARDS)
    host.start()

    outcome = move(host, "cuda120", "cuda100", "--yes", "--json")

    assert (outcome.code, outcome.json["restarted"], len(moved(outcome))) == (0, True, 3)
    assert codes(outcome) == {"move-affects-credit"}
    assert_whole(host, suspended=("task0", "task1", "task2"))
    for task in tasks:
        host.rpc.resume(task.name)
    host.wait_until_running("task0")
    assert os.readlink(f"/proc/{host.runs('task0')[0].pid}/exe").endswith("search_101_cuda100")
    assert [host.wait_for_exit_status(task.name) for task in tasks] == [0, 0, 0]


def test_to_the_cpu_and_back(make_host, move, client_version):
    host = make_host(project(CUDA, tasks=4, spare=[CPU], work=2, suspended=True), **CARDS)
    host.start()
    limits = [200]

    assert move(host, "cuda", "cpu", "--yes").code == 0
    assert set(classes(host).values()) == {""}
    limits.append(host.rpc.state().limit("task3"))
    assert moved(move(host, "cpu", "cuda", "--yes", "--json", "--count", 1)) == ["task3"]
    limits.append(host.rpc.state().limit("task3"))

    assert limits == pytest.approx([200, 5000, 5000])
    for task in "task2", "task3":
        host.rpc.resume(task)
        assert host.wait_for_exit_status(task) == 0
    assert [host.runs(task)[0].card for task in ("task2", "task3")] == [None, 0]


def test_running_tasks_keep_their_version_and_their_cards(make_host, move):
    """The task that comes from the CPU is first in the queue, and would take card 0."""
    tasks = [Task("busy", CPU), Task("first", CPU), Task("a", suspended=True), Task("b")]
    host = make_host(Project("alpha", tasks), **CARDS)
    (host.project_folder("alpha") / "app_config.xml").write_text(ONE_ON_THE_CPU)
    host.start()
    cards = host.wait_until_running("busy", "b") | seat_in_order(host, "a")

    outcome = move(host, "cpu", "cuda", "--yes", "--json")

    assert moved(outcome) == ["first"]
    assert finding(outcome, "tasks-not-moved")["evidence"] == ["busy has started"]
    assert classes(host)["busy"] == ""
    assert_never_moved(host, cards)


def test_the_limit_is_worked_out_for_the_slowest_card_of_the_new_version(make_host, move, retime):
    host = make_host(project(CPU, spare=[CUDA], estimate=100_000, limit=200))

    outcome = move(host, "cpu", "cuda", "--yes", "--json", speeds=SPEEDS)

    # 25 times faster on the best card, 7 times slower on the worst, and a headroom of 10.
    assert [each["new_limit_s"] for each in outcome.json["moves"]] == pytest.approx([280_000] * 2)
    assert host.saved_state().limit("task0") == pytest.approx(280_000)
    assert retime(host, "status", "--json", *SPEEDS).json["at_risk"] == []


def test_only_the_chosen_tasks_bytes_change(make_host, move):
    same_speed = dataclasses.replace(CUDA100, flops=CUDA120.flops)
    beta = project(name="beta", tasks=12, spare=[same_speed])
    host = make_host(project(MENDED, tasks=12, spare=[same_speed]), beta, **CARDS)
    host.settle()
    before = host.state_file.read_bytes().replace(b"\n", b"\r\n")
    host.state_file.write_bytes(before)

    outcome = move(host, "cuda120", "cuda100", "--yes", "--json", "--match", "task1*", "--count", 2)

    assert sorted(moved(outcome)) == ["task10", "task11"]
    pairs = zip(before.split(b"\n"), host.state_file.read_bytes().split(b"\n"), strict=True)
    assert [new.strip(b" ") for old, new in pairs if old != new] == [
        b"<version_num>101</version_num>\r", b"<plan_class>cuda100</plan_class>\r"] * 2
    assert move(host, "cuda100", "cuda120", "--yes").code == 0
    assert host.state_file.read_bytes() == before


def test_without_yes_it_shows_the_plan_and_the_warning(make_host, move):
    host = make_host(project(spare=[CUDA100]), **CARDS)
    before = contents(host.folder)

    asked = move(host, "cuda120", "cuda100")
    rehearsed = move(host, "cuda120", "cuda100", "--dry-run")

    assert (asked.code, rehearsed.code) == (64, 0) and "--yes" in asked.stderr
    for text in asked.stderr, rehearsed.words:
        assert re.search(r"task1 +search 1.02 \(cuda120\) +search 1.01 \(cuda100\)", text)
        assert "credit" in text and "marked valid" in text
    assert contents(host.folder) == before


def test_with_nothing_to_move_the_client_is_left_alone(make_host, move):
    host = make_host(project(spare=[CUDA100], suspended=True), **CARDS)
    host.start()
    client = host.pid()

    outcome = move(host, "cuda120", "cuda100", "--yes", "--quiet", "--match", "other*")

    assert (outcome.code, outcome.stdout, host.pid()) == (0, "", client)
    assert "matches 'task'" in move(host, "cuda120", "cuda100", "--match", "task").stdout


def test_tasks_that_the_client_has_tied_down_stay(make_host, move):
    tasks = [Task("started", elapsed=5), Task("own", own_flops=1e9), Task("free"), Task("fetching")]
    host = make_host(Project("alpha", tasks, [CPU]))
    head, tail = host.state_file.read_text().rsplit("<state>2<", 1)
    host.state_file.write_text(head + "<state>1<" + tail)

    outcome = move(host, "cuda", "cpu", "--yes", "--json")

    assert moved(outcome) == ["free"]
    assert len(finding(outcome, "tasks-not-moved")["evidence"]) == 3


def program(host):
    return host.project_folder("alpha") / "search_101_cuda100"


def mark_as_absent(host):
    host.state_file.write_text(re.sub(r"(search_101_cuda100</name>.*?<status>)1", r"\g<1>0",
                                      host.state_file.read_text(), 1, re.DOTALL))


@pytest.mark.parametrize("target, harm, exclusions, code, message", [
    (CPU, None, [], 69, "no cuda100 version of search is installed"),
    (CUDA100, lambda host: program(host).unlink(), [], 69, "search_101_cuda100 is missing"),
    (CUDA100, lambda host: program(host).write_text("x"), [], 69, "has 1 bytes and should have"),
    (CUDA100, mark_as_absent, [], 69, "has not been downloaded"),
    (dataclasses.replace(CUDA100, cuda_code=(86,)), None, [], 69, "cannot run on any of its cards"),
    (dataclasses.replace(CUDA100, cuda_code=(61,)), None, [Exclusion("alpha", 0)], 69, "cannot"),
    (dataclasses.replace(CUDA100, cuda_code=(61,)), None, [], 69, "cannot run on nvidia:1 (Tesla"),
    (dataclasses.replace(CUDA100, vendor="amd"), None, [], 69, "has no amd card"),
    (dataclasses.replace(CUDA100, gpus=3), None, [], 69, "needs 3 cards"),
    (dataclasses.replace(CUDA100, app="other"), None, [], 69, "no cuda100 version of search"),
])
def test_an_unfit_target_is_refused(make_host, move, target, harm, exclusions, code, message):
    host = make_host(project(MENDED, spare=[target]), exclusions=exclusions, **CARDS)
    if harm:
        harm(host)
    before = contents(host.folder)

    outcome = move(host, "cuda120", "cuda100", "--yes")

    assert outcome.code == code and message in outcome.stderr
    assert contents(host.folder) == before


def test_a_class_that_the_client_would_discard_is_refused(make_host, move):
    host = make_host(project(CUDA, spare=[dataclasses.replace(CPU, plan_class="vbox64")]))

    outcome = move(host, "cuda", "vbox64", "--yes")

    assert outcome.code == 69 and "dont_use_vbox" in outcome.stderr


def test_a_class_whose_driver_is_missing_is_refused(make_host, move, client_version):
    host = make_host(project(MENDED, spare=[OPENCL], suspended=True), **CARDS)
    host.start()
    assert any("needs OpenCL" in line for line in host.rpc.messages())

    outcome = move(host, "cuda120", "opencl_nvidia", "--yes")

    assert outcome.code == 69 and "has no nvidia card" in outcome.stderr


def test_a_card_without_code_is_no_bar_once_excluded(make_host, move, retime):
    host = make_host(project(CUDA100, spare=[CUDA120]), **CARDS)
    assert move(host, "cuda100", "cuda120", "--yes").code == 69

    retime(host, "doctor", "--apply")

    assert moved(move(host, "cuda100", "cuda120", "--yes", "--json")) == ["task1", "task0"]


def test_it_warns_of_deadlines(make_host, move):
    host = make_host(project(CPU, spare=[MENDED], estimate=1e9), **CARDS)

    assert codes(move(host, "cpu", "cuda120", "--dry-run", "--json")) == {
        "move-affects-credit", "move-misses-deadline"}


def test_fix_never_moves_a_task(make_host, retime):
    host = make_host(project(spare=[CUDA100]), **CARDS)

    outcome = retime(host, "fix", "--force", "--json", *SPEEDS)

    assert outcome.json["changed"] and outcome.json["moves"] == []
    assert {result.findtext("plan_class") for result in host.saved_state().root.iter("result")} == {
        "cuda120"}
