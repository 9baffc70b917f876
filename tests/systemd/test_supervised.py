"""fix under the supervisors that Debian's package really uses."""

from rig import HostDescription, Project, Task, wait_until
from rig.checks import (SPEEDS, assert_never_moved, assert_whole, seat_in_order,
                        wait_for_unsaved_work)
from rig.machine import PRODUCT, USER, USER_UNIT
from rig.wrappers import ALLOW_VBOX, SAVES_ITS_MACHINE, docker_task, vbox_task, work_lost

HOST = HostDescription([Project("alpha", [Task(name, suspended=True) for name in "ab"])])
AS_A_TIMER_WOULD = ("systemd-run", "--wait", "--pipe", "--service-type=oneshot")


def seated(guest):
    guest.wait_for_rpc()
    return seat_in_order(guest, "b", "a")


def assert_fixed(guest, cards):
    assert guest.rpc.state().bound("a") == 1400e11
    assert_never_moved(guest, cards)
    assert_whole(guest)


def main_pid(machine, *unit, user="root"):
    shown = machine.run("systemctl", "show", "--value", "-p", "MainPID", *unit, user=user)
    return int(shown.stdout)


def test_system_and_user_units_side_by_side(boot):
    machine = boot()
    system, user = machine.add_system_host(HOST), machine.add_user_host(HOST)
    machine.run("systemctl", "start", "boinc-client")
    machine.run("systemctl", "--user", "start", USER_UNIT, user=USER)
    system_cards, user_cards = seated(system), seated(user)

    def pids():
        return main_pid(machine, "boinc-client"), main_pid(machine, "--user", USER_UNIT, user=USER)

    before = pids()
    assert machine.run(PRODUCT, "status", check=False).code == 64, "two clients: which?"
    assert system.retime("fix", *SPEEDS, user="boinc").code == 77
    assert pids() == before

    assert system.retime("fix", *SPEEDS).code == 0
    assert_fixed(system, system_cards)
    assert pids()[0] not in (0, before[0]) and pids()[1] == before[1]

    assert user.retime("fix", *SPEEDS, user=USER).code == 0
    assert_fixed(user, user_cards)
    assert user.retime("undo", "--json").json["restarted"], "root can do it for the user"
    assert pids()[1] not in (0, before[1])
    assert_never_moved(user, user_cards)


def test_the_packages_client_is_found_and_its_linked_config_left_alone(boot):
    machine = boot()
    guest = machine.add_system_host(HOST)
    machine.run("systemctl", "start", "boinc-client")
    seated(guest)
    guest.rpc.suspend("b")
    wait_until(lambda: not guest.rpc.results()["b"].running)
    config = ("stat", "--format=%N %i %Y", "/etc/boinc-client/cc_config.xml",
              guest.data_dir / "cc_config.xml")
    before = machine.run(*config).stdout

    machine.run(*AS_A_TIMER_WOULD, PRODUCT, "fix", *SPEEDS)

    assert guest.rpc.state().bound("a") == 1400e11
    assert_never_moved(guest, {"a": 1})
    assert machine.run(*config).stdout == before


def test_a_run_that_is_killed_with_the_unit_stopped_is_finished_by_the_next(boot):
    machine = boot()
    guest = machine.add_system_host(HOST)
    machine.append("/etc/systemd/system/boinc-client.service.d/kill.conf",
                   "[Service]\nExecStopPost=-+/bin/sh -c 'kill -KILL $$(cat /run/victim)'\n")
    machine.run("systemctl", "daemon-reload")
    machine.run("systemctl", "start", "boinc-client")
    cards = seated(guest)

    machine.run("sh", "-c", 'echo $$ >/run/victim; exec "$@"', "-", PRODUCT, "fix", *SPEEDS,
                check=False)
    assert main_pid(machine, "boinc-client") == 0

    machine.run(PRODUCT, "fix", *SPEEDS)
    assert_fixed(guest, cards)
    assert machine.run("ls", "/var/lib/boinc-retime").stdout == ""


def test_systemd_signals_no_app_that_is_saving_and_ends_podmans_containers(boot):
    machine = boot()
    tasks = [Task("a"), vbox_task("vm", SAVES_ITS_MACHINE, seconds_to_save=15), docker_task("box")]
    guest = machine.add_system_host(HostDescription([Project("alpha", tasks)], options=ALLOW_VBOX))
    machine.run("systemctl", "start", "boinc-client")
    guest.wait_for_rpc()
    wait_for_unsaved_work(guest, "box", 7)

    deferred = guest.retime("fix", "--max-loss", 5, "--wait", 0, *SPEEDS)
    assert deferred.code == 75 and "box" in deferred.stderr and "vm" not in deferred.stderr

    assert guest.retime("fix", *SPEEDS).code == 0
    assert work_lost(guest, "vm") == 0 and work_lost(guest, "box") > 5

    machine.run("systemctl", "restart", "boinc-client")
    wait_until(lambda: len(guest.runs("vm")) == 3)
    _, killed, last = guest.runs("vm")
    assert last.resumed_from == killed.resumed_from, "systemd alone would have lost that work"


def test_a_user_does_not_restart_a_hand_started_client_into_a_sandbox_or_a_dying_unit(boot):
    machine = boot()
    guest = machine.add_user_host(HOST)
    variables = [f"{name}={value}" for name, value in guest.environment.items()]
    as_a_timer_would = (*AS_A_TIMER_WOULD, f"--uid={USER}")
    lasting = (*as_a_timer_would, "-p", "KillMode=process")
    machine.run(*lasting, "env", *variables, "boinc", "--daemon", "--dir", guest.data_dir,
                "--gui_rpc_port", guest.port)
    cards = seated(guest)

    refused = machine.run(*as_a_timer_would, PRODUCT, "fix", *SPEEDS, check=False)
    assert refused.code == 69 and "KillMode=process" in refused.stderr
    for limit in "NoNewPrivileges=yes", "CapabilityBoundingSet=", "PrivateTmp=yes":
        refused = machine.run(*lasting, "-p", limit, PRODUCT, "fix", *SPEEDS, check=False)
        assert refused.code == 69 and "sandbox" in refused.stderr
    assert len(guest.runs("a")) == 1

    machine.run(*lasting, PRODUCT, "fix", *SPEEDS)
    assert_fixed(guest, cards)


def test_the_init_script_is_used(boot):
    machine = boot(systemd=False)
    guest = machine.add_system_host(HOST)
    machine.run("/etc/init.d/boinc-client", "start")
    cards = seated(guest)
    before = machine.run("cat", "/var/run/boinc.pid").stdout

    assert guest.retime("fix", *SPEEDS).code == 0

    assert_fixed(guest, cards)
    after = machine.run("cat", "/var/run/boinc.pid").stdout
    assert after != before
    assert machine.run("cat", f"/proc/{after.strip()}/comm").stdout == "boinc\n"


def test_a_client_that_is_process_1_is_refused(boot):
    machine = boot(systemd=False)
    guest = machine.add_system_host(HOST)
    machine.run("chown", "--recursive", "root:", guest.data_dir)
    machine.run_client_as_init(guest)
    cards = seated(guest)

    outcome = guest.retime("fix", *SPEEDS)

    assert outcome.code == 69 and "process 1" in outcome.stderr
    assert "--stop-command" in outcome.stderr
    assert_never_moved(guest, cards)
