"""The role, from a bare host through every schedule, with the real package under real systemd."""

import json

import pytest

from rig import HostDescription, Project, Task, programs
from rig.checks import assert_whole

pytestmark = pytest.mark.slow

CRON_FILE = "/etc/cron.d/boinc-retime"
TIMER, WATCH = "boinc-retime.timer", "boinc-retime-watch.service"

SETTINGS = {"speed": ["nvidia:0=700", "nvidia:1=100"], "max-loss": 300, "horizon": None,
            "allow-card-change": True}


class Target:
    """A machine, and the variables that the role was last given for it."""

    def __init__(self, machine, ansible):
        self.machine = machine
        self._ansible = ansible
        # Ansible's ssh connection gives the remote command as its last argument.
        enter = ansible.script("ssh", "for command; do :; done\n"
                               f"exec env -i PATH={programs.SYSTEM_PATH} "
                               f'nsenter --target={machine.init} --all sh -c "$command"')
        self._variables = {
            "ansible_connection": "ssh", "ansible_ssh_executable": enter, "ansible_ssh_args": "",
            "ansible_ssh_transfer_method": "piped", "ansible_remote_tmp": "/tmp/ansible",
            "boinc_retime_deb": str(programs.deb())}

    def play(self, *options, **variables):
        self._variables |= {f"boinc_retime_{name}": value for name, value in variables.items()}
        return self._ansible("install.yml", {"target": self._variables}, *options)

    def changes(self, *options, **variables):
        play = self.play(*options, **variables)
        assert play.code == 0
        return bool(play.hosts_with("changed"))

    def unit(self, name, fact):
        return self.machine.run("systemctl", "show", "--value", "-p", fact, name).stdout.strip()

    def schedules(self):
        """Whatever is on, which has to hold both now and after a boot."""
        on = {CRON_FILE} if self.machine.outside(CRON_FILE).exists() else set()
        for unit in TIMER, WATCH:
            state = self.unit(unit, "ActiveState"), self.unit(unit, "UnitFileState")
            if state != ("inactive", "disabled"):
                assert state == ("active", "enabled")
                on.add(unit)
        return on

    def files(self):
        """When each file that the role could touch was last changed in any way."""
        root = self.machine.outside("/")
        patterns = ("etc/*", "etc/cron.d/*", "etc/systemd/system/*/*", "var/cache/*.deb",
                    "var/lib/dpkg/status")
        return {path: path.lstat().st_ctime_ns
                for pattern in patterns for path in root.glob(pattern)}

    def settings(self):
        """What the installed program takes from the file."""
        shown = json.loads(self.machine.run("boinc-retime", "config", "--json").stdout)
        return {(row["project"], row["key"], row["value"])
                for row in shown["settings"] if row["source"] == "file"}


def test_from_a_bare_host_through_every_schedule(boot, ansible):
    machine = boot()
    tasks = [Task(name, limit=1e6) for name in "ab"]
    guest = machine.add_system_host(HostDescription([Project("alpha", tasks)]))
    machine.run("systemctl", "start", "boinc-client")
    guest.wait_until_running("a", "b")
    target, url, other = Target(machine, ansible), guest.url("alpha"), "https://other.example/"
    bare = target.files()

    assert target.changes("--check", settings=SETTINGS,
                          projects={url: {"headroom": 20}, other: {"ignore": True}})
    assert target.files() == bare

    assert target.changes()
    assert target.schedules() == {TIMER}
    assert target.settings() == {
        (None, "speed", "nvidia:0=700"), (None, "speed", "nvidia:1=100"), (None, "max-loss", 300),
        (None, "allow-card-change", True), (url, "headroom", 20), (other, "ignore", True),
        (url, "max-loss", 300), (other, "max-loss", 300)}
    installed = target.files()

    assert not target.changes()
    assert target.changes("--check", schedule="watch")
    for wrong, complaint in ("ages", "'ages'"), ("1\nall = true", "wait must be one line"):
        refused = target.play(settings={"wait": wrong})
        assert refused.code == 2 and complaint in refused.task("Write the settings")
    assert (target.files(), target.schedules()) == (installed, {TIMER})

    assert target.changes(settings=SETTINGS)
    assert target.schedules() == {WATCH}
    watcher = target.unit(WATCH, "InvocationID")
    assert not target.changes()
    assert target.unit(WATCH, "InvocationID") == watcher
    assert target.changes(settings=SETTINGS | {"wait": 60})
    assert target.unit(WATCH, "InvocationID") != watcher

    assert "this host has no cron" in target.play(schedule="cron").output
    assert target.schedules() == {WATCH}
    machine.run("touch", "/usr/sbin/cron")  # there is no network to install it from
    assert target.changes()
    assert target.schedules() == {CRON_FILE}
    assert "boinc-retime fix" in machine.outside(CRON_FILE).read_text()

    assert target.changes(schedule="none")
    assert target.schedules() == set()
    assert_whole(guest)
