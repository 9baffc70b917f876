"""`split` and `join` from the .deb, on Debian's own client and unit, across a reboot."""

from pathlib import Path

import pytest

from rig import GT_430, GTX_460, HostDescription, Project, Task, programs, wait_until
from rig.checks import SPEEDS, assert_never_moved
from rig.machine import PACKAGES

pytestmark = pytest.mark.slow

HOST = HostDescription([Project("alpha", [Task("fast"), Task("slow"), Task("next")])])
SETTINGS = "/etc/boinc-client/cc_config.xml", "/etc/boinc-client/global_prefs_override.xml"
EXTRA_UNITS = "boinc-retime-client@*"


def test_a_split_host_outlasts_an_upgrade_and_a_reboot(boot):
    machine = boot()
    main = machine.add_system_host(HOST)
    supply = {2: [Task("extra")]}
    hosts = main.serve().keep_records("alpha", lambda record: supply.pop(record.id, []))
    originals = machine.run("cat", *SETTINGS).stdout

    def retime(*words):
        return machine.run("boinc-retime", *words, "--json", *SPEEDS, check=False)

    def extra_process():
        return machine.run("systemctl", "show", "-p", "MainPID", EXTRA_UNITS).stdout

    def observe(part):
        return main.beside(machine.outside(part["data_dir"]), part["port"])

    machine.run("systemctl", "enable", "--now", "boinc-client")
    machine.run("dpkg", "--install", PACKAGES / programs.deb().name)
    assert main.wait_until_running("fast", "slow") == {"fast": 0, "slow": 1}
    main.rpc.allow_new_tasks(main.url("alpha"))
    waiting = retime("split", "--yes", "--tasks-per-card", "nvidia:0=2")
    assert waiting.code == 75
    parts = waiting.json["parts"]
    main.rpc.abort("slow")

    # The watcher finishes it, from inside its sandbox.
    machine.run("systemctl", "enable", "--now", "boinc-retime-watch")
    assert observe(parts[1]).wait_until_running("extra") == {"extra": 1}
    assert_never_moved(main, {"fast": 0, "next": 0})
    machine.run("systemctl", "disable", "--now", "boinc-retime-watch")

    process = extra_process()
    machine.run("dpkg", "--install", PACKAGES / programs.deb().name)  # as an upgrade
    machine.run("systemctl", "restart", "boinc-client")
    assert extra_process() == process != ""

    machine.reboot()

    main, extra = map(observe, parts)
    assert_never_moved(main, {"fast": 0, "next": 0})
    assert_never_moved(extra, {"extra": 1})
    main.rpc.update_project(main.url("alpha"))
    wait_until(lambda: [record.cards for record in hosts.records] == [
        (1, GTX_460.name), (1, GT_430.name)])
    assert retime("split", "--yes").json["outcome"] == "unchanged"
    # `fix` restarts the extra client through its own unit, and leaves the main one alone.
    fixed = retime("fix", "--data-dir", parts[1]["data_dir"], "--force", "--headroom", 500)
    assert (fixed.code, fixed.json["restarted"]) == (0, True)
    assert_never_moved(extra, {"extra": 1})

    assert retime("join", "--yes").code == 75
    extra.rpc.abort("extra")
    wait_until(extra.rpc.exit_statuses)
    extra.rpc.update_project(extra.url("alpha"))
    wait_until(lambda: not extra.rpc.results())
    assert retime("join", "--yes").code == 0

    assert machine.run("cat", *SETTINGS).stdout == originals
    assert sorted(main.wait_until_running("fast", "next").values()) == [0, 1]
    assert (hosts.abandoned, hosts.aborted) == (set(), set())
    assert not hosts.records[1].has_asked_for_cpu_work
    assert machine.run("find", "/etc", "/var/lib", "-name", EXTRA_UNITS, "-o", "-name", "*.env",
                       "-o", "-name", Path(parts[1]["data_dir"]).parent.name).stdout == ""
