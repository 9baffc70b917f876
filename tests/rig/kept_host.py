"""The host that the data folders in tests/releases belong to."""

import shutil
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from . import programs
from .description import CUDA, HostDescription, Project, Task, Version
from .host import Host
from .mixed_cuda import CARDS, CUDA120
from .solitude import is_alone

ROOT = Path("/var/lib/rig")
CENTURY = 100 * 365 * 24 * 3600


def _task(name: str, version: Version = CUDA) -> Task:
    return Task(name, version, deadline=CENTURY, suspended=True)


DESCRIPTION = HostDescription(
    [Project("alpha", [_task("a"), _task("b"), _task("q")], dcf=6),
     Project("beta", [_task("unfit", CUDA120)], dont_use_dcf=True),
     Project("gamma", [replace(_task("quick"), work=4)], dont_use_dcf=True)],
    cards=CARDS["cards"],
    # The science app is built afresh, and has another size than the state file gives.
    options={**CARDS["options"], "dont_check_file_sizes": 1})


class KeptHost(Host):
    """Its paths and ports are always the same, since a journal holds them. Use it only `alone`."""

    def __init__(self, cleanup: ExitStack) -> None:
        super().__init__(DESCRIPTION, cleanup)

    @property
    def program(self) -> Path:
        return ROOT / "boinc"

    @staticmethod
    def _choose_place(cleanup: ExitStack) -> tuple[Path, int, int]:
        assert is_alone(), f"{ROOT} would be in this machine's own /var/lib"
        ROOT.mkdir()
        shutil.copy(programs.client("system"), ROOT / "boinc")
        return ROOT, 20000, 20001
