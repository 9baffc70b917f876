#!/usr/bin/python3
"""A real client under `watch`, with a slow server, mixed checkpoint habits and a restless user.

Every task on the slow card needs more time than its limit allows. Exits 1 unless each task that
was sent is reported as a success, nothing is left suspended, and the watcher's memory is flat.
"""

import argparse
import contextlib
import itertools
import random
import statistics
import sys
import threading
import time
from collections.abc import Iterator
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from rig import (CPU, CUDA, EXIT_TIME_LIMIT_EXCEEDED, Host, HostDescription, Project,  # noqa: E402
                 Task, network, processes, wait_until)
from rig.checks import SPEEDS  # noqa: E402
from rig.data_folder import PREFERENCES  # noqa: E402
from rig.product import Retime  # noqa: E402
from rig.records import element  # noqa: E402

LIMIT = 125  # The client turns a limit under 120 s into 12 h.
QUEUE_SECONDS = 180  # the least that the client keeps
MEMORY_GROWTH_MIB = 0.5
HABITS = [{"checkpoint": 5}, {"checkpoint": 45}, {"checkpoint": 70}, {"checkpoint": None},
          {"checkpoint": 2, "extra_arguments": "--checkpoint-once"}]


def results_of(rpc) -> dict:
    """Waits out a restart of the client. There may be no tasks, so the answer is boxed."""
    return wait_until(lambda: [rpc.results()], "the client to answer")[0]


def gpu_tasks(dice: random.Random) -> Iterator[Task]:
    for number in itertools.count():
        yield Task(f"gpu{number}", work=dice.uniform(19, 24), limit=LIMIT, **dice.choice(HABITS))


def cpu_tasks(dice: random.Random) -> Iterator[Task]:
    for number in itertools.count():
        yield Task(f"cpu{number}", CPU, work=dice.uniform(40, 100), estimate=70, limit=7000,
                   **dice.choice(HABITS))


class User:
    """Now and then suspends a task or snoozes the cards, and sees whether that is respected."""

    def __init__(self, host: Host, dice: random.Random) -> None:
        self.suspensions = self.snoozes = self.overruled = 0
        self._rpc = host.rpc
        self._dice = dice

    def act(self) -> None:
        time.sleep(self._dice.uniform(20, 70))
        self._dice.choice([self._suspend, self._snooze])(self._dice.uniform(10, 25))

    def _suspend(self, seconds: float) -> None:
        names = [name for name, result in results_of(self._rpc).items()
                 if result.exit_status is None and not result.suspended]
        if not names:
            return
        name = self._dice.choice(names)
        self._insist(lambda: name in self._rpc.results() and self._rpc.suspend(name))
        self.suspensions += 1
        time.sleep(seconds)
        result = results_of(self._rpc).get(name)
        if result and result.exit_status is None:
            self.overruled += not result.suspended
            self._insist(lambda: self._rpc.resume(name))

    def _snooze(self, seconds: float) -> None:
        self._insist(lambda: self._rpc.set_mode("gpu", "never", seconds))
        self.snoozes += 1
        time.sleep(seconds - 3)
        self.overruled += wait_until(self._rpc.modes)["gpu"].current != "never"

    @staticmethod
    def _insist(call) -> None:
        """Tries again while the client is being restarted."""
        wait_until(lambda: call() or True, "the client to answer")


def sample_memory(pid: int, samples: list[float]) -> None:
    with contextlib.suppress(OSError, KeyError):  # until the process ends
        while True:
            samples.append(int(processes.status(pid)["VmRSS"].split()[0]) / 1024)
            time.sleep(2)


def echo(stream, label: str) -> None:
    for line in stream:
        print(f"{time.strftime('%T')} {label}: {line}", end="", file=sys.stderr)


def soak(host: Host, seconds: float, seed: int) -> bool:
    server = host.serve()
    server.delay = 8
    server.offer("alpha", gpu_tasks(random.Random(seed)))
    server.offer("alpha", cpu_tasks(random.Random(seed + 1)), vendor=None)
    (host.folder / "global_prefs_override.xml").write_text(element(
        "global_preferences", **PREFERENCES, work_buf_min_days=QUEUE_SECONDS / 86400,
        work_buf_additional_days=0))
    host.start()
    host.rpc.allow_new_tasks(host.url("alpha"))

    watcher = Retime().start(host, "watch", *SPEEDS).process
    memory: list[float] = []
    for work, *arguments in [(sample_memory, watcher.pid, memory), (echo, watcher.stdout, "watch"),
                             (echo, watcher.stderr, "watch (stderr)")]:
        threading.Thread(target=work, args=arguments, daemon=True).start()
    user = User(host, random.Random(seed + 2))
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        user.act()

    for vendor in "nvidia", None:
        server.offer("alpha", [], vendor)
    with contextlib.suppress(AssertionError):  # The checks below say what went wrong.
        wait_until(lambda: time.sleep(2) or not host.rpc.results(), timeout=900)
    # Before the watcher ends, since it would tidy up then.
    suspended = sum(result.suspended for result in results_of(host.rpc).values())
    modes = {mode.permanent for mode in host.rpc.modes().values()}
    kept_running = watcher.poll() is None
    watcher.terminate()

    statuses = list(server.reported.values())
    runs = [host.runs(name) for name in server.sent]
    saved = sum(7 * task.work > LIMIT and task.version == CUDA and server.reported.get(name) == 0
                and {run.card for run in host.runs(name)} == {1}
                for name, task in server.sent.items())
    quarter = len(memory) // 4
    early, late = (statistics.median(part)
                   for part in (memory[quarter:2 * quarter], memory[-quarter:]))
    checks = [
        ("Tasks sent", len(server.sent), bool(server.sent)),
        ("Never reported", lost := len(server.sent.keys() - server.reported.keys()), not lost),
        ("Aborted at their limit", count := statuses.count(EXIT_TIME_LIMIT_EXCEEDED), not count),
        ("Failed in any way", failed := sum(map(bool, statuses)), not failed),
        ("Finished past the limit that they came with", saved, saved > 0),
        ("Left suspended", suspended, not suspended),
        ("Run modes at the end", ", ".join(modes), modes == {"auto"}),
        ("Scheduler requests", server.requests, True),
        ("Restarts", host.log().count("Starting BOINC client") - 1, True),
        ("Starts of an app", sum(map(len, runs)), True),
        ("The user's suspensions and snoozes", f"{user.suspensions} and {user.snoozes}", True),
        ("Of those, undone early", user.overruled, not user.overruled),
        ("The watcher's memory, second and last quarter", f"{early:.1f} and {late:.1f} MiB",
         late - early <= MEMORY_GROWTH_MIB),
        ("The watcher's exit code", code := watcher.wait(), kept_running and code == 0),
    ]
    print("| Figure | Value |\n|---|---|")
    for label, value, is_good in checks:
        print(f"| {label} | {value}{'' if is_good else ' **(miss)**'} |")
    return all(is_good for _, _, is_good in checks)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=30,
                        help="how long the server hands out tasks; the queue is then finished")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--client", default="system", help="7.16, 7.20 or 8.2")
    options = parser.parse_args()
    network.isolate()
    description = HostDescription([Project("alpha", spare_versions=[CUDA, CPU], dont_use_dcf=True)],
                                  options={"ncpus": 1, "report_results_immediately": 1})
    with contextlib.ExitStack() as cleanup:
        host = Host(description, cleanup, options.client)
        if soak(host, 60 * options.minutes, options.seed):
            return 0
        print(host.log(), file=sys.stderr)
        return 1


if __name__ == "__main__":
    sys.exit(main())
