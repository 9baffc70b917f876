"""What scripts/package makes, on Debian 11 beside Debian's own client."""

import re
import subprocess

import pytest

from rig import HostDescription, Project, Task, programs, wait_until
from rig.checks import SPEEDS, assert_never_moved, assert_whole, seat_in_order
from rig.machine import PACKAGES, USER, USER_UNIT

pytestmark = pytest.mark.slow

HOST = HostDescription([Project("alpha", [Task(name, suspended=True) for name in "ab"])])
CONFIGURATION = "/etc/boinc-retime.conf"
SPEED_SETTINGS = [f"speed = {speed}\n" for speed in SPEEDS[1::2]]
CLIENT = "boinc-client.service"
SERVICE, TIMER, WATCH = "boinc-retime.service", "boinc-retime.timer", "boinc-retime-watch.service"
SHARED_FILES = [
    "man/man1/boinc-retime.1.gz", "man/man5/boinc-retime.conf.5.gz",
    "bash-completion/completions/boinc-retime", "zsh/vendor-completions/_boinc-retime",
    "boinc-retime/ansible/fix.yml", "boinc-retime/htcondor/50-boinc-retime.conf",
    "doc/boinc-retime/docs/../packaging/prometheus/boinc-retime.rules.yml"]


def install(machine, *settings):
    machine.run("dpkg", "--install", PACKAGES / programs.deb().name)
    machine.append(CONFIGURATION, "".join(settings))


def start_debians_client(machine):
    guest = machine.add_system_host(HOST)
    machine.run("systemctl", "start", CLIENT)
    guest.wait_for_rpc()
    return guest, seat_in_order(guest, "b", "a")


def show(machine, unit, fact):
    return machine.run("systemctl", "show", "--value", "-p", fact, unit).stdout.strip()


def override(machine, unit, text):
    machine.append(f"/etc/systemd/system/{unit}.d/test.conf", text)
    machine.run("systemctl", "daemon-reload")


def give_options(machine, *options):
    override(machine, SERVICE,
             f"[Service]\nExecStart=\nExecStart=boinc-retime fix {' '.join(options)}\n")


def assert_fixed(guest, cards, bound=1400e11):
    assert guest.rpc.state().bound("a") == bound
    assert_never_moved(guest, cards)
    assert_whole(guest)


def traces(machine):
    return machine.run("find", "/etc", "/usr", "/var/lib", "-name", "*boinc-retime*").stdout.split()


def test_the_deb_passes_lintian():
    subprocess.run(["lintian", "--allow-root", "--fail-on", "error,warning", "--no-override",
                    programs.deb()], check=True)


def test_the_checksums_cover_both_packages():
    checked = subprocess.check_output(["sha256sum", "--check", "SHA256SUMS"], text=True,
                                      cwd=programs.deb().parent)
    assert checked == f"{programs.deb().name}: OK\n{programs.archive().name}: OK\n"


def test_the_deb_from_install_to_purge(boot):
    machine = boot()
    guest, cards = start_debians_client(machine)

    install(machine)

    machine.run("env", "--chdir=/usr/share", "ls", *SHARED_FILES)
    for unit in TIMER, WATCH:
        machine.run("systemctl", "preset", unit)
        assert show(machine, unit, "UnitFileState") == "disabled"
    assert {show(machine, unit, "ActiveState") for unit in (SERVICE, TIMER, WATCH)} == {"inactive"}
    # Unlike systemd itself, this version's verifier does not search for a program.
    verified = machine.run("env", "--chdir=/usr/bin", "systemd-analyze", "verify", "--man=no",
                           SERVICE, TIMER, WATCH)
    assert verified.stderr == ""

    machine.run("boinc-retime", "fix", *SPEEDS)
    assert_fixed(guest, cards)

    client = show(machine, CLIENT, "InvocationID")
    machine.run("systemctl", "enable", "--now", TIMER, WATCH)
    watcher = show(machine, WATCH, "InvocationID")
    machine.append(CONFIGURATION, "wait = 7\n")
    install(machine)  # as an upgrade
    assert show(machine, WATCH, "InvocationID") not in ("", watcher)
    assert {show(machine, unit, "ActiveState") for unit in (TIMER, WATCH)} == {"active"}

    machine.run("dpkg", "--remove", "boinc-retime")
    assert {show(machine, unit, "ActiveState") for unit in (TIMER, WATCH)} == {"inactive"}
    assert machine.outside(CONFIGURATION).read_text().endswith("wait = 7\n")

    machine.run("dpkg", "--purge", "boinc-retime")
    assert traces(machine) == []
    assert show(machine, CLIENT, "InvocationID") == client
    assert_fixed(guest, cards)


def test_setup_turns_the_watcher_on_once_and_says_why_it_cannot(boot):
    machine = boot()
    # Far from its limit, so that the watcher has no cause for a restart.
    guest = machine.add_system_host(
        HostDescription([Project("alpha", [Task("a", limit=20000, estimate=2000)])]))
    machine.run("systemctl", "start", CLIENT)
    guest.wait_for_rpc()
    install(machine, *SPEED_SETTINGS)
    client = show(machine, CLIENT, "InvocationID")

    machine.run("systemctl", "mask", WATCH)
    masked = machine.run("boinc-retime", "setup", check=False)
    assert masked.code == 69 and "systemctl unmask" in masked.stderr
    machine.run("systemctl", "unmask", WATCH)
    assert machine.run("boinc-retime", "setup", user=USER, check=False).code == 77
    assert "Would turn on" in machine.run("boinc-retime", "setup", "--dry-run").stdout
    assert show(machine, WATCH, "UnitFileState") == "disabled"

    assert "This host is protected" in machine.run("boinc-retime", "setup").stdout
    watcher = show(machine, WATCH, "InvocationID")
    again = machine.run("boinc-retime", "setup", "--json").json

    assert (again["outcome"], again["protection"]["protected"]) == ("unchanged", True)
    assert (show(machine, WATCH, "UnitFileState"), show(machine, WATCH, "InvocationID")) == (
        "enabled", watcher)
    assert show(machine, CLIENT, "InvocationID") == client


def test_the_archive_and_the_cron_example(boot):
    machine = boot()
    guest, cards = start_debians_client(machine)

    machine.run("tar", "-C", "/usr/local", "--strip-components=1", "--no-overwrite-dir", "-xf",
                PACKAGES / programs.archive().name)

    assert show(machine, TIMER, "UnitFileState") == "disabled"
    assert machine.run("getconf", "GNU_LIBC_VERSION").stdout == "glibc 2.31\n"
    assert not re.search("OpenCL|cuda|libfmt", machine.run("ldconfig", "--print-cache").stdout)
    probed = machine.run("/usr/local/bin/boinc-retime", "probe", "--json")
    assert "this probe was built with CUDA 12" in probed.stdout, "the stand-in driver is too old"
    assert "no OpenCL driver is installed" in probed.stdout

    cron_file = machine.outside("/usr/local/share/boinc-retime/cron/boinc-retime").read_text()
    path, job = (line for line in cron_file.splitlines() if not line.startswith("#"))
    *when, user, command = job.split(maxsplit=6)
    assert when == ["0", "*", "*", "*", "*"] and "%" not in command, "cron ends a command at a %"
    machine.append(CONFIGURATION, "".join(SPEED_SETTINGS))
    ran = machine.run("env", "-i", path, "sh", "-c", f'sleep() {{ echo "$1"; }}; {command}',
                      user=user)
    assert 0 <= int(ran.stdout) <= 900 and ran.stderr == ""
    assert_fixed(guest, cards)

    manual = machine.outside("/usr/local/share/doc/boinc-retime/docs/install.md").read_text()
    machine.run("bash", "-c", re.search("`sudo (find .*)`", manual)[1])
    assert machine.run("find", "/usr/local", "-type", "f").stdout == ""


def test_the_timer_fixes_tasks_and_takes_a_deferral_calmly(boot):
    machine = boot()
    guest, cards = start_debians_client(machine)
    install(machine, *SPEED_SETTINGS)

    override(machine, SERVICE, "[Service]\nExecStartPre=sh -c "
             f"'flock {guest.data_dir} sh -c \"sleep 600 &\"'\n")
    machine.run("systemctl", "start", SERVICE)
    assert "another run holds the lock" in machine.run("journalctl", "-u", SERVICE).stdout
    assert show(machine, SERVICE, "Result") == "success"
    machine.run("systemctl", "revert", SERVICE)

    client = show(machine, CLIENT, "InvocationID")
    override(machine, TIMER, "[Timer]\nOnActiveSec=0\nRandomizedDelaySec=0\n")
    machine.run("systemctl", "start", TIMER)
    wait_until(lambda: show(machine, CLIENT, "InvocationID") != client
               and show(machine, SERVICE, "ActiveState") == "inactive", "the timer's run")
    assert_fixed(guest, cards)


def test_a_timers_run_that_is_killed_with_the_client_down_is_recovered_at_once(boot):
    machine = boot()
    guest, cards = start_debians_client(machine)
    install(machine, *SPEED_SETTINGS)
    override(machine, CLIENT, "[Service]\nExecStopPost=-+sh -c 'mkdir /run/once && "
             f"systemctl kill --kill-who=main --signal=KILL {SERVICE}'\n")

    machine.run("systemctl", "start", SERVICE, check=False)

    assert show(machine, SERVICE, "Result") == "signal"
    assert show(machine, CLIENT, "ActiveState") == "active"
    assert_fixed(guest, cards)


def test_the_watcher_fixes_tasks_and_a_stopped_unit_first_puts_the_client_back(boot):
    machine = boot()
    guest, cards = start_debians_client(machine)
    # The unit's own sandbox cannot write under /etc.
    install(machine, *SPEED_SETTINGS, "notify-command = cat >>/etc/told\n")

    machine.run("systemctl", "start", WATCH)
    wait_until(lambda: "restarted the client" in machine.run("journalctl", "-u", WATCH).stdout)
    wait_until(lambda: '"event":"restart"' in machine.run("cat", "/etc/told", check=False).stdout)
    machine.run("systemctl", "stop", WATCH)
    assert show(machine, WATCH, "Result") == "success"
    assert guest.rpc.state().bound("a") >= 1400e11
    assert_never_moved(guest, cards)

    override(machine, CLIENT, f"[Service]\nExecStopPost=+systemctl --no-block stop {SERVICE}\n")
    give_options(machine, "--force", "--headroom", "1000")
    client = show(machine, CLIENT, "InvocationID")
    assert "canceled" in machine.run("systemctl", "start", SERVICE, check=False).stderr
    wait_until(lambda: show(machine, SERVICE, "ActiveState") == "inactive", "the run to end")
    assert show(machine, CLIENT, "InvocationID") not in ("", client)
    assert_never_moved(guest, cards)
    assert_whole(guest)


def test_the_sandbox_reaches_a_user_unit_a_client_of_roots_and_another_network(boot):
    machine = boot()
    system, user = machine.add_system_host(HOST), machine.add_user_host(HOST)
    machine.run("chown", "root:", system.data_dir)
    override(machine, CLIENT, "[Service]\nUser=root\nPrivateNetwork=yes\n")
    machine.run("systemctl", "start", CLIENT)
    machine.run("systemctl", "--user", "start", USER_UNIT, user=USER)
    user.wait_for_rpc()
    cards = seat_in_order(user, "b", "a")
    wait_until(lambda: "Initialization completed" in machine.run("journalctl", "-u", CLIENT).stdout)
    client = show(machine, CLIENT, "InvocationID")
    install(machine, "all = true\n", *SPEED_SETTINGS)
    give_options(machine, "--force")

    machine.run("systemctl", "start", SERVICE)

    assert_fixed(user, cards)
    assert show(machine, CLIENT, "InvocationID") not in ("", client)
    assert system.saved_state().bound("a") == 1400e11


def circumstances(machine):
    """All that the running client could have inherited from whoever started it."""
    facts = machine.run("sh", "-c", """cd /proc/$(pgrep --oldest --exact boinc)
        cat cmdline environ; readlink cwd fd/1 ns/mnt ns/uts; cut -d ' ' -f 19 stat
        grep -E '^(Uid|Gid|Groups|Umask|Cap...|NoNewPrivs|Seccomp.*):' status""").stdout
    return facts.splitlines()


def test_a_hand_started_client_neither_inherits_the_sandbox_nor_ends_with_the_unit(boot):
    machine = boot()
    guest = machine.add_user_host(HOST)
    variables = " ".join(f"'{name}={value}'" for name, value in guest.environment.items())
    machine.append("/opt/start", f"umask 027; cd {guest.data_dir}; : >>log; chown {USER} log\n"
                   f"setpriv --reuid={USER} --regid={USER} --init-groups env -i {variables} "
                   f"'ODD=$HOME %n \"' nice boinc --gui_rpc_port {guest.port} >>log 2>&1 &\n")
    machine.run("systemd-run", "--wait", "-p", "KillMode=process", "sh", "/opt/start")
    guest.wait_for_rpc()
    cards, before = seat_in_order(guest, "b", "a"), circumstances(machine)
    install(machine, *SPEED_SETTINGS)

    def fix_with(headroom):
        give_options(machine, "--force", "--headroom", str(headroom))
        machine.run("systemctl", "start", SERVICE)
        assert_fixed(guest, cards, headroom * 140e11)
        assert circumstances(machine) == before

    # Without D-Bus, systemd could not be asked.
    override(machine, SERVICE, "[Service]\nInaccessiblePaths=/run/dbus\n")
    assert machine.run("systemctl", "start", SERVICE, check=False).code != 0
    assert show(machine, SERVICE, "ExecMainStatus") == "69"
    assert len(guest.runs("a")) == 1
    machine.run("systemctl", "revert", SERVICE)

    # Twice, since the place where it is put must not pass for a supervisor.
    for headroom in 10, 40:
        fix_with(headroom)

    # Likewise one that the user's own command starts.
    machine.append(CONFIGURATION, "stop-command = kill $(pgrep --oldest --exact boinc)\n"
                                  "start-command = sh /opt/start\n")
    fix_with(160)
