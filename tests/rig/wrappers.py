"""CPU tasks with the habits of BOINC's wrappers. Each reports a checkpoint every second."""

from dataclasses import replace

from .description import CPU, Task

ALLOW_VBOX = {"dont_use_vbox": 0}
NO_SNAPSHOTS = "<disable_automatic_checkpoints/>\n"
SAVES_ITS_MACHINE = NO_SNAPSHOTS + "<enable_vm_savestate_usage/>\n"


def vbox_task(name: str, job: str, seconds_to_save: float = 0) -> Task:
    version = replace(CPU, app=name, plan_class="vbox64", vbox_job=job)
    return Task(name, version, estimate=3600, limit=36000,
                extra_arguments=f"--vbox {seconds_to_save}")


def docker_task(name: str) -> Task:
    """Without the plan class, under which a client would look for Docker itself."""
    return Task(name, replace(CPU, app=name), estimate=3600, limit=36000,
                extra_arguments="--docker")


def work_lost(host, task: str) -> float:
    """In seconds, between the task's only two runs."""
    host.wait_until_running(task)
    before, after = host.runs(task)
    return round((before.done - after.resumed_from) * Task(task).work, 1)
