#!/usr/bin/python3
"""How long the cards idle during a fix, beside a plain quit and start of the same real client."""

import argparse
import contextlib
import io
import random
import statistics
import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from rig import CPU, Host, HostDescription, Project, Task, network, wait_until  # noqa: E402
from rig.checks import SPEEDS  # noqa: E402
from rig.product import Retime  # noqa: E402


def plain_restart(host: Host) -> None:
    pid = host.pid()
    host.rpc.quit()
    while Path(f"/proc/{pid}").exists():
        time.sleep(0.002)
    host.start()


def fix(host: Host) -> None:
    # Given speeds take the same path as cached ones: nothing is probed.
    with contextlib.redirect_stdout(io.StringIO()):
        assert Retime()(host, "fix", "--json", *SPEEDS).json["restarted"]


def idle_seconds(restart, cpu_tasks: list[Task], delay: float) -> float:
    """The mean, over both cards, of the gap between an app's last breath and its next start."""
    tasks = [Task("a"), Task("b"), *(Task(f"queued{n}") for n in range(100)), *cpu_tasks]
    with contextlib.ExitStack() as cleanup:
        host = Host(HostDescription([Project("alpha", tasks)]), cleanup)
        host.start()
        host.wait_until_running("a", "b")
        time.sleep(3 + delay)
        restart(host)
        wait_until(lambda: len(host.runs("a")) == len(host.runs("b")) == 2)
        return statistics.mean(after.started - before.last_alive
                               for before, after in map(host.runs, "ab"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=5)
    runs = parser.parse_args().runs
    network.isolate()
    # The client works in ticks of a second, so the phase matters.
    delays = [random.Random(run).random() for run in range(runs)]
    print("| Host | Plain quit and start | `fix` | Ratio |\n|---|---|---|---|")
    hosts = {"2 GPU tasks": [],
             "2 GPU and 4 CPU tasks": [Task(f"cpu{n}", CPU) for n in range(4)],
             "2 GPU tasks, and a CPU task with no checkpoint": [Task("cpu", CPU, checkpoint=None)]}
    for label, cpu_tasks in hosts.items():
        plain, ours = (
            statistics.median(idle_seconds(restart, cpu_tasks, delay) for delay in delays)
            for restart in (plain_restart, fix))
        print(f"| {label} | {plain:.1f} s | {ours:.1f} s | {ours / plain:.2f} |")


if __name__ == "__main__":
    main()
