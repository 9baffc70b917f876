"""Reads what the science app logs about itself."""

from dataclasses import dataclass, field
from pathlib import Path


@dataclass
class Run:
    """One process's share of a task. Times are on the clock of time.monotonic()."""

    pid: int
    card: int | None  # None on the CPU
    started: float
    resumed_from: float  # the fraction done at the start
    last_alive: float  # to within 0.02 s
    done: float
    checkpoints: list[float] = field(default_factory=list)
    finished: bool = False


def read_runs(log: Path) -> list[Run]:
    runs: list[Run] = []
    whole_lines = log.read_text().split("\n")[:-1] if log.exists() else []
    for line in whole_lines:
        event, time, pid, card, done = line.split()
        if event == "start":
            runs.append(Run(int(pid), int(card) if int(card) >= 0 else None,
                            float(time), float(done), float(time), float(done)))
        # An app that outlived a killed client may still be writing beside its successor.
        run = next(run for run in reversed(runs) if run.pid == int(pid))
        run.last_alive, run.done = float(time), float(done)
        run.finished = event == "finish"
        if event == "checkpoint":
            run.checkpoints.append(float(time))
    return runs
