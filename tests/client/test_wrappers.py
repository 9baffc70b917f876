"""What a stop discards of a task under vboxwrapper or docker_wrapper, whatever it reports."""

import pytest

from rig import Project, Task
from rig.checks import SPEEDS, wait_for_unsaved_work
from rig.wrappers import (ALLOW_VBOX, NO_SNAPSHOTS, SAVES_ITS_MACHINE, docker_task, vbox_task,
                          work_lost)

CAPPED = ("--max-loss", 5, *SPEEDS)


def start(make_host, *tasks):
    """Returns once the tasks have done more work than a stop may discard."""
    host = make_host(Project("alpha", [Task("a"), *tasks]), options=ALLOW_VBOX)
    host.start()
    for task in tasks:
        wait_for_unsaved_work(host, task.name, 7)
    return host


def keep_apps_in_memory(host):
    preferences = host.folder / "global_prefs_override.xml"
    preferences.write_text(preferences.read_text().replace(
        "</global_preferences>", "<leave_apps_in_memory/>\n</global_preferences>"))
    host.rpc.call("<read_global_prefs_override/>\n")


def test_a_machine_without_snapshots_has_saved_nothing(make_host, retime):
    host = start(make_host, vbox_task("vm", NO_SNAPSHOTS))
    assert host.rpc.results()["vm"].checkpoint_cpu_time > 0

    outcome = retime(host, "fix", *CAPPED, "--wait", 0)

    assert outcome.code == 75 and "vm" in outcome.stderr and len(host.runs("vm")) == 1
    assert retime(host, "fix", *SPEEDS).code == 0
    host.wait_until_running("vm")
    assert host.runs("vm")[-1].resumed_from == 0, "the deferral had a reason"


def test_snapshots_and_paused_containers_keep_their_work(make_host, retime):
    host = start(make_host, vbox_task("vm", ""), docker_task("box"))

    assert retime(host, "fix", *CAPPED, "--wait", 30).code == 0

    assert work_lost(host, "vm") < 7 and work_lost(host, "box") == 0


@pytest.mark.slow
@pytest.mark.parametrize("is_paused", [False, True], ids=["running", "paused"])
def test_a_machine_is_saved_before_a_stop_command_kills_it(make_host, retime, is_paused):
    host = start(make_host, vbox_task("vm", SAVES_ITS_MACHINE, seconds_to_save=5))
    wrapper = host.rpc.results()["vm"].pid
    if is_paused:
        keep_apps_in_memory(host)
        host.rpc.set_mode("run", "never")
    # As systemd does it: the client and every app get the signal at once.
    commands = ("--stop-command", f"kill {wrapper} {host.pid()}", "--start-command",
                f"cd {host.folder} && {host.program} --gui_rpc_port {host.port} >/dev/null &")

    assert retime(host, "fix", *CAPPED, "--wait", 30, *commands).code == 0

    host.rpc.set_mode("run", "auto")
    assert work_lost(host, "vm") == 0
