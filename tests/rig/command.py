"""A command that runs in the background, and what it leaves."""

import json
import shlex
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

# Longer than any wait of the rig's own, since one command may stop and start a client.
TIMEOUT = 300.0


@dataclass(frozen=True)
class Outcome:
    code: int  # negative for a signal
    stdout: str
    stderr: str

    @property
    def words(self) -> str:
        """Standard output as one line, wherever the product broke its lines."""
        return " ".join(self.stdout.replace(" \\\n", " ").split())

    @property
    def json(self) -> Any:
        return json.loads(self.stdout)


class Command:
    """Its output goes to pipes, as under cron: a child that keeps them open hangs `finish`."""

    def __init__(self, words: Sequence[object], launcher: Sequence[object] = (),
                 **popen_options: Any) -> None:
        self._words = [str(word) for word in words]
        self.process = subprocess.Popen(
            [*map(str, launcher), *self._words], stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
            stderr=subprocess.PIPE, text=True, errors="replace", **popen_options)

    def finish(self, timeout: float = TIMEOUT) -> Outcome:
        stdout, stderr = self.process.communicate(timeout=timeout)
        # pytest shows this if the test fails.
        print(f"$ {shlex.join(self._words)}\n{stdout}{stderr}[exit {self.process.returncode}]")
        return Outcome(self.process.returncode, stdout, stderr)
