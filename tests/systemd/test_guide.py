"""The commands that the README and the guide show, typed in turn beside Debian's own client."""

import os
import re
import shutil
from pathlib import Path

import pytest

from rig import GT_430, HostDescription, Project, Task, programs, wait_until
from rig.checks import seat_in_order
from rig.machine import PACKAGES

pytestmark = pytest.mark.slow

README = (programs.REPOSITORY / "README.md").read_text()
GUIDE = (programs.REPOSITORY / "docs/guide.md").read_text()
SECTIONS = dict(re.findall(r"^##+ (.*)\n((?:(?!##).*\n)*)", GUIDE, re.MULTILINE))
DEFERRED = 75


def commands_in(text):
    """Each line of an `sh` block, and each line of a `console` block that has a prompt."""
    return [line.strip().removeprefix("$ ")
            for kind, block in re.findall(r"```(sh|console)\n(.*?) *```", text, re.DOTALL)
            for line in block.splitlines() if kind == "sh" or line.startswith("$ ")]


class Reader:
    def __init__(self, machine):
        self.machine = machine
        self.unread = {title for title, text in SECTIONS.items() if commands_in(text)}

    def type(self, command):
        # The machine has no sudo, and we are root. Questions get their usual answer.
        line = f'sudo() {{ "$@"; }}; cd {PACKAGES}; yes "" | {command}'
        return self.machine.run("sh", "-c", line, check=False)

    def follow(self, title, may_defer=False):
        """What the section's commands print."""
        self.unread.discard(title)
        outcomes = [self.type(command) for command in commands_in(SECTIONS[title])]
        assert {outcome.code for outcome in outcomes} - {DEFERRED * may_defer} <= {0}
        return "".join(outcome.stdout for outcome in outcomes)

    def asks(self, command):
        return self.machine.run("boinc-retime", command, "--json").json


def start_boinc(machine, *tasks):
    guest = machine.add_system_host(HostDescription([Project("Pulsars", tasks)]))
    machine.run("systemctl", "enable", "--now", "boinc-client")
    guest.wait_for_rpc()
    return guest


def test_the_readme_shows_only_the_guides_commands_and_our_scripts():
    shown = commands_in(README)
    scripts = [command.split()[0] for command in shown if command.startswith("scripts/")]
    assert scripts and all(os.access(programs.REPOSITORY / name, os.X_OK) for name in scripts)
    assert {command for command in shown if not command.startswith("scripts/")} <= set(
        commands_in(GUIDE))


def test_from_installing_to_removing(boot):
    hour = 3600
    limit, need = 6000, 6035
    late = Task("pulsar_2", work=need / GT_430.slowdown, estimate=need / GT_430.slowdown,
                limit=limit, elapsed=limit - 45, progress=(limit - 45) / need, suspended=True)
    machine = boot()
    guest = start_boinc(machine, Task("pulsar_1", estimate=hour, limit=100 * hour, suspended=True),
                        late)
    guest.serve().keep_records("Pulsars", lambda record: [])
    seat_in_order(guest, "pulsar_1")
    reader = Reader(machine)

    assert "This host is protected." in reader.follow("Install")

    assert seat_in_order(guest, late.name) == {late.name: 1}
    wait_until(lambda: "saved" in [event["event"] for event in reader.asks("log")["events"]],
               "the task to be saved", timeout=180)
    shown = reader.follow("Is it working?")
    assert shown.startswith("Protected") and "1 task saved" in shown

    problems = list(SECTIONS)[list(SECTIONS).index("My problem is…"):]
    for title in problems[:problems.index("Is it safe?")]:
        reader.follow(title, may_defer=title.startswith("I want two tasks"))
    wait_until(lambda: len(reader.asks("status").get("clients", [])) == 2, "the split")

    machine.append("/etc/boinc-retime.conf",
                   re.search("```ini\n(.*?)```", SECTIONS["Settings"], re.DOTALL)[1])
    assert "ignore" in reader.follow("Settings")
    assert "This host is protected." in reader.follow("Upgrading")

    join = commands_in(SECTIONS["Removing"])[0]
    wait_until(lambda: reader.type(join).code != DEFERRED, "the join")
    reader.follow("Removing")

    assert reader.unread == set()
    assert machine.run("find", "/etc", "/usr", "/var/lib", "-name", "*boinc-retime*").stdout == ""
    assert guest.wait_until_running("pulsar_1") == {"pulsar_1": 0}


def test_an_upgrade_from_the_last_release_keeps_the_history(boot):
    if not (old := os.environ.get("RETIME_OLD_DEB")):
        pytest.skip("set RETIME_OLD_DEB to the last release's .deb; tests/releases has its data")
    machine = boot()
    guest = start_boinc(machine, *(Task(f"t{n}", work=3, suspended=True) for n in range(2)),
                        Task("waiting", suspended=True))
    shutil.copy(old, machine.outside("/root"))
    machine.run("dpkg", "--install", Path("/root", Path(old).name))
    reader = Reader(machine)
    machine.run("boinc-retime", "fix", "--speed", "nvidia:0=700", "--speed", "nvidia:1=100")
    machine.run("systemctl", "enable", "--now", "boinc-retime-watch")
    for task in "t0", "t1":
        guest.rpc.resume(task)
    wait_until(lambda: sum(row["succeeded"] for row in reader.asks("history")["history"]
                           if row["source"] == "observed") == 2, timeout=180)
    before = reader.asks("history")["history"]

    assert "This host is protected." in reader.follow("Upgrading")

    after = reader.asks("history")["history"]
    assert [{field: new[field] for field in old} for old, new in zip(before, after)] == before
    assert len(after) == len(before) and reader.asks("status")["protection"]["restarts"] >= 1
    reader.follow("Removing")
    assert guest.rpc.state().limit("waiting") == pytest.approx(Task("waiting").limit)
