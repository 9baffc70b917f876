"""The host of the forum threads: a version that lacks code for one card, and one that has it."""

import dataclasses

from .cards import GTX_1070_TI, P100
from .description import Project, Task, Version

CARDS = dict(cards=[GTX_1070_TI, P100], options={"use_all_gpus": 1})
EQUAL_SPEEDS = ("--speed", "nvidia:0=7000", "--speed", "nvidia:1=7000")

CUDA120 = Version(plan_class="cuda120", number=102, cuda_code=(61, 75, 86))
CUDA100 = Version(plan_class="cuda100", number=101, flops=50e9, cuda_code=(60, 70))
MENDED = dataclasses.replace(CUDA120, cuda_code=(60, 70, 75, 86))
OPENCL = dataclasses.replace(CUDA120, plan_class="opencl_nvidia")


def project(version=CUDA120, tasks=2, spare=(), name="alpha", **task):
    return Project(name, [Task(f"task{i}", version, **task) for i in range(tasks)],
                   spare_versions=spare)
