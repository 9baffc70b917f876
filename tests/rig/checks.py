"""What many tests give the product, and what they then expect of a host."""

import os
import stat
from pathlib import Path

from .observer import Observer
from .waiting import wait_until

# The default cards at their real distance: a task's limit of ten estimates is 1.4 on the slow one.
SPEEDS = ("--speed", "nvidia:0=700", "--speed", "nvidia:1=100")


def contents(folder: Path, prefixes: tuple[str, ...] = ("",)) -> dict[str, object]:
    """Everything that could show a change on disk, under the names with these prefixes."""
    found: dict[str, object] = {}
    for path in folder.rglob("*"):
        name = str(path.relative_to(folder))
        if not name.startswith(prefixes):
            continue
        facts = path.lstat()
        body = (path.read_bytes() if stat.S_ISREG(facts.st_mode)
                else os.readlink(path) if path.is_symlink() else None)
        found[name] = (body, facts.st_mode, facts.st_uid, facts.st_gid)
    return found


def codes(outcome) -> set[str]:
    return {finding["code"] for finding in outcome.json["findings"]}


def finding(outcome, code: str) -> dict:
    [found] = [each for each in outcome.json["findings"] if each["code"] == code]
    return found


def assert_whole(host: Observer, suspended: tuple[str, ...] = ()) -> None:
    """The client runs with every task, is not paused, and has only these suspended."""
    tasks = [task for project in host.description.projects for task in project.tasks]
    results = host.rpc.results()
    assert {name: result.suspended for name, result in results.items()} == {
        task.name: task.name in suspended for task in tasks}
    assert {result.exit_status for result in results.values()} == {None}
    assert {(mode.current, mode.permanent) for mode in host.rpc.modes().values()} == {
        ("auto", "auto")}


def assert_never_moved(host: Observer, cards: dict[str, int | None]) -> None:
    """These tasks run, and have never run on another card, not even for a moment."""
    assert host.wait_until_running(*cards) == cards
    assert {task: {run.card for run in host.runs(task)} for task in cards} == {
        task: {card} for task, card in cards.items()}


def seat_in_order(host: Observer, *tasks: str) -> dict[str, int | None]:
    """Starts suspended tasks one by one, so that they sit where a plain start would not."""
    for task in tasks:
        host.rpc.resume(task)
        host.wait_until_running(task)
    return host.wait_until_running(*tasks)


def wait_for_unsaved_work(host: Observer, task: str, seconds: float) -> None:
    wait_until(lambda: host.rpc.results()[task].elapsed > seconds)
