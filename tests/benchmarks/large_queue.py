#!/usr/bin/python3
"""Time and memory of `fix --dry-run --quiet` on long queues, beside `xmllint --noout`."""

import argparse
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from rig import programs  # noqa: E402

ENVIRONMENT = {"PATH": programs.SYSTEM_PATH, **programs.UNCONFIGURED}

# The sample's tasks have no files. Real ones have an input and an output.
FILE = """<file>
    <name>@_{0}</name>
    <nbytes>366512.000000</nbytes>
    <max_nbytes>0.000000</max_nbytes>
    <md5_cksum>0123456789abcdef0123456789abcdef</md5_cksum>
    <status>1</status>
    <{1}_url>https://primes.example/{1}/@_{0}</{1}_url>
</file>
"""
FILE_REF = """    <file_ref>
        <file_name>@_{0}</file_name>
        <open_name>{0}</open_name>
    </file_ref>
"""


def lengthen(state: Path, tasks: int, lean: bool) -> None:
    """Lean tasks have no files or command line. They are the harder case: we can skip little."""
    text = state.read_text()

    def record(tag: str, file: str) -> str:
        sample = re.search(rf"<{tag}>\n\s*<name>sieve_7313<.*?(?=</{tag}>)", text, re.S)[0]
        fields = sample.split("    <command_line>")[0] if lean else sample + FILE_REF.format(file)
        return f"{fields.replace('sieve_7313', '@')}</{tag}>\n"

    files = "" if lean else FILE.format("in", "download") + FILE.format("out", "upload")
    more = "".join(kind.replace("@", f"sieve_batch_20417_part_{n}")
                   for kind in (files, record("workunit", "in"), record("result", "out"))
                   for n in range(tasks - text.count("<result>")))
    state.write_text(text.replace("<workunit>", more + "<workunit>", 1))


def cost(command: list[object]) -> tuple[float, float]:
    """Milliseconds, and peak resident MiB."""
    start = time.perf_counter()
    timed = subprocess.run(["/usr/bin/time", "-f", "%M", *map(str, command)], check=True,
                           capture_output=True, text=True, env=ENVIRONMENT)
    return (time.perf_counter() - start) * 1000, int(timed.stderr) / 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=11)
    parser.add_argument("--tasks", type=int, nargs="*", default=[10_000, 30_000, 100_000])
    parser.add_argument("--lean-tasks", type=int, nargs="*", default=[10_000])
    options = parser.parse_args()
    queues = [*((tasks, True) for tasks in options.lean_tasks),
              *((tasks, False) for tasks in options.tasks)]
    print("| Tasks | File | `fix --dry-run` | `xmllint` | Time ratio | Per 1,000 tasks |")
    print("|---|---|---|---|---|---|")
    for tasks, lean in queues:
        with tempfile.TemporaryDirectory() as scratch:
            folder = shutil.copytree(programs.REPOSITORY / "samples/mixed-gpus", Path(scratch, "d"))
            state = folder / "client_state.xml"
            lengthen(state, tasks, lean)
            ours = [programs.product(), "fix", "--dry-run", "--quiet", "--data-dir", folder]
            assert subprocess.run([*ours, "--detailed-exit-code"], env=ENVIRONMENT).returncode == 2
            theirs = ["xmllint", "--noout", state]
            rounds = [(*cost(ours), *cost(theirs)) for _ in range(options.runs)]
            ms, mib, their_ms, their_mib = map(statistics.median, zip(*rounds))
            print(f"| {tasks:,}{', lean' * lean} | {state.stat().st_size / 2**20:.1f} MiB "
                  f"| {ms:.0f} ms, {mib:.0f} MiB "
                  f"| {their_ms:.0f} ms, {their_mib:.0f} MiB | {ms / their_ms:.2f} "
                  f"| {1000 * ms / tasks:.1f} ms, {1000 * mib / tasks:.1f} MiB |")


if __name__ == "__main__":
    main()
