#!/usr/bin/python3
"""Runs the OpenCL probe and clpeak in turn on one device, and prints a Markdown table.

Run it on a quiet machine. It exits 1 if the probe misses a target.
"""

import argparse
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from typing import Any

Run = dict[str, float]


@dataclass(frozen=True)
class Figure:
    key: str
    title: str
    clpeak_option: str
    clpeak_heading: str
    least_ratio: float


FIGURES = [
    Figure("fp32", "FP32, GFLOPS", "--compute-sp", "Single-precision compute", 1.0),
    Figure("fp64", "FP64, GFLOPS", "--compute-dp", "Double-precision compute", 1.0),
    Figure("memory", "Memory, GB/s", "--global-bandwidth", "Global memory bandwidth", 0.95),
]
MOST_TIME_RATIO = 0.1


def run_timed(command: list[str], cache: str) -> tuple[str, float]:
    start = time.monotonic()
    done = subprocess.run(command, env={**os.environ, "POCL_CACHE_DIR": cache},
                          capture_output=True, text=True, check=False)
    if done.returncode != 0:
        sys.exit(f"{command[0]} failed:\n{done.stdout}{done.stderr}")
    return done.stdout, time.monotonic() - start


def run_probe(probe: str, index: int, cache: str) -> Run:
    output, seconds = run_timed([probe, "--device", str(index)], cache)
    reply = json.loads(output)
    if not all(reply[figure.key] for figure in FIGURES):
        sys.exit(f"the probe left out a figure: {reply['doubts'] + reply['notes']}")
    return {figure.key: reply[figure.key]["rate"] / 1e9 for figure in FIGURES} | {"time": seconds}


def best_width(output: str, heading: str) -> float:
    section = re.search(re.escape(heading) + r".*\n((?: +\w+ +: [\d.]+\n)+)", output)
    if not section:
        sys.exit(f"clpeak printed no {heading!r}:\n{output}")
    return max(float(line.split(":")[1]) for line in section[1].splitlines())


def run_clpeak(platform: int, device: int, cache: str) -> Run:
    command = ["clpeak", "--platform", str(platform), "--device", str(device)]
    output, seconds = run_timed(command + [figure.clpeak_option for figure in FIGURES], cache)
    rates = {figure.key: best_width(output, figure.clpeak_heading) for figure in FIGURES}
    return rates | {"time": seconds}


def find_device(probe: str, index: int) -> tuple[dict[str, Any], int]:
    """Returns the device, and its position within its platform, which is clpeak's number."""
    with tempfile.TemporaryDirectory() as cache:
        devices = json.loads(run_timed([probe, "--list"], cache)[0])["devices"]
    if not 0 <= index < len(devices):
        sys.exit(f"there is no device {index}")
    platform = devices[index]["platform_index"]
    return devices[index], sum(other["platform_index"] == platform for other in devices[:index])


def compare(title: str, key: str, ours: list[Run], theirs: list[Run], target: float) -> bool:
    """Prints one row, and returns whether its target is met."""
    cells, medians = [], []
    for runs in (ours, theirs):
        values = [run[key] for run in runs]
        medians.append(statistics.median(values))
        cells.append(f"{medians[-1]:.1f} ({min(values):.1f} to {max(values):.1f})")
    ratio = medians[0] / medians[1]
    bound, met = ("at most", ratio <= target) if key == "time" else ("at least", ratio >= target)
    print(f"| {title} | {cells[0]} | {cells[1]} | {ratio:.3g} | {bound} {target} |",
          "met |" if met else "MISSED |")
    return met


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("probe", help="the path of boinc-retime-probe-opencl")
    parser.add_argument("--device", type=int, default=0, help="its index in the probe's --list")
    parser.add_argument("--rounds", type=int, default=5, help="runs of each program (default 5)")
    options = parser.parse_args()
    if options.rounds < 1:
        parser.error("--rounds must be at least 1")
    device, position = find_device(options.probe, options.device)

    ours, theirs = [], []
    for _ in range(options.rounds):
        # An empty cache makes both programs compile their kernels, as on a first run.
        # This order puts the two bandwidth figures, which drift most, next to each other.
        with tempfile.TemporaryDirectory() as cache:
            ours.append(run_probe(options.probe, options.device, cache))
            theirs.append(run_clpeak(device["platform_index"], position, cache))

    print(f"{device['name']}, {device['platform']} {device['driver']};",
          f"median and range of {options.rounds} runs, kernel compilation included.\n")
    print("| | Probe | clpeak, best width | Ratio | Target | |\n|---|---|---|---|---|---|")
    met = [compare(figure.title, figure.key, ours, theirs, figure.least_ratio)
           for figure in FIGURES]
    met.append(compare("Wall time, s", "time", ours, theirs, MOST_TIME_RATIO))
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
