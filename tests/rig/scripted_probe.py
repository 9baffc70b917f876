"""A CUDA probe in a shell script, for the stand-in cards, which the real one cannot measure."""

import json
from collections.abc import Sequence
from pathlib import Path

from .cards import Card


def write_probe(folder: Path, cards: Sequence[Card], gflops: Sequence[float]) -> None:
    """Each measurement adds a line to `folder`/calls: the card, and how many apps ran beside it."""
    devices = [{"index": index, "name": card.name, "pci": f"0000:0{index + 1}:00",
                "vendor": "nvidia", "kind": "gpu"} for index, card in enumerate(cards)]

    def says(**fields: object) -> str:
        return f"echo '{json.dumps({'protocol': 1, **fields})}'"

    def measures(index: int, rate: float) -> str:
        return (f"*{index}) echo {index} beside "
                f"$(ps -eo stat=,args= | grep -c '^[^Z].*[.][.]/projects/') >>{folder}/calls; "
                + says(device=devices[index], fp32={"rate": rate}, fp64=None,
                       memory={"rate": rate / 10}, doubts=[]) + ";;\n")

    (folder / "calls").touch()
    (folder / "calls").chmod(0o666)
    cases = "".join(measures(index, 1e9 * speed) for index, speed in enumerate(gflops))
    probe = folder / "boinc-retime-probe-cuda"
    probe.write_text(f"#!/bin/sh\ncase $* in\n--list) {says(devices=devices)};;\n{cases}esac\n")
    probe.chmod(0o755)


def calls(folder: Path) -> list[str]:
    return sorted((folder / "calls").read_text().splitlines())
