"""Fails or kills the product at a chosen system call, with strace. The product has no hooks."""

import collections
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Call:
    name: str
    ordinal: int  # among the traced calls of that name, from 1
    line: str


class Tracer:
    """With `paths`, it sees only calls on those, whose order does not depend on the machine."""

    def __init__(self, log: Path, names: Iterable[str], paths: Iterable[Path] = ()) -> None:
        self._log = log
        self.prefix = ["strace", "-o", log, "-y", "-s", "60", "-e", "signal=!CHLD", "-e",
                       "trace=" + ",".join(f"?{name}" for name in names),
                       *(f"--trace-path={path}" for path in paths)]

    def failing(self, call: Call, error: str) -> list[object]:
        return [*self.prefix, "-e", f"inject={call.name}:error={error}:when={call.ordinal}"]

    def signalling(self, call: Call, signal: str) -> list[object]:
        return [*self.prefix, "-e", f"inject={call.name}:signal={signal}:when={call.ordinal}"]

    def calls(self) -> list[Call]:
        seen: collections.Counter[str] = collections.Counter()
        calls = []
        for line in self._log.read_text(errors="replace").splitlines():
            if name := re.match(r"(\w+)\(", line):
                seen[name[1]] += 1
                calls.append(Call(name[1], seen[name[1]], line))
        return calls

    def has_struck(self) -> bool:
        log = self._log.read_text(errors="replace")
        # strace's own signals come as if from the kernel.
        return any(sign in log for sign in ["(INJECTED)", "killed by SIGKILL", "=SI_KERNEL"])
