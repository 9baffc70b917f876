"""How the packaged client runs under each supervisor, without boinc-retime."""

from rig import HostDescription, Project, Task
from rig.machine import USER, USER_UNIT

TWO_TASKS = HostDescription([Project("alpha", [Task("a"), Task("b")])])


def cards_in_use(guest):
    return sorted(guest.wait_until_running("a", "b").values())


def test_system_and_user_units_run_tasks_on_both_cards(boot):
    machine = boot()
    system, user = machine.add_system_host(TWO_TASKS), machine.add_user_host(TWO_TASKS)

    machine.run("systemctl", "start", "boinc-client")
    machine.run("systemctl", "--user", "start", USER_UNIT, user=USER)

    assert cards_in_use(system) == cards_in_use(user) == [0, 1]
    assert (system.folder / "cc_config.xml").is_symlink()
    system.contact_server("alpha", tasks=[Task("c")])
    assert "c" in system.rpc.results()

    machine.run("systemctl", "stop", "boinc-client")
    assert not (system.folder / "lockfile").exists()


def test_the_init_script_runs_the_client_where_there_is_no_systemd(boot):
    machine = boot(systemd=False)
    guest = machine.add_system_host(TWO_TASKS)

    machine.run("/etc/init.d/boinc-client", "start")

    assert cards_in_use(guest) == [0, 1]
    machine.run("/etc/init.d/boinc-client", "stop")
    assert not (guest.folder / "lockfile").exists()


def test_the_client_can_be_the_first_process(boot):
    machine = boot(systemd=False)
    guest = machine.add_system_host(TWO_TASKS)

    machine.run_client_as_init(guest)

    assert cards_in_use(guest) == [0, 1]
    assert machine.run("readlink", "/proc/1/exe").stdout == "/usr/bin/boinc\n"
