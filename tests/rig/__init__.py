"""A test bench of real BOINC clients with stand-in cards, apps and servers."""

from .cards import GT_430, GTX_460, CudaCard, OpenClCard
from .description import CPU, CUDA, Exclusion, HostDescription, Project, Task, Version
from .host import Host
from .rpc import EXIT_TIME_LIMIT_EXCEEDED
from .waiting import wait_until

__all__ = [
    "CPU", "CUDA", "EXIT_TIME_LIMIT_EXCEEDED", "GTX_460", "GT_430", "CudaCard", "Exclusion",
    "Host", "HostDescription", "OpenClCard", "Project", "Task", "Version", "wait_until",
]
