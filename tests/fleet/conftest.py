"""Runs the playbooks of packaging/ansible, with all of Ansible's own files in the test's folder."""

import json
import re
from dataclasses import dataclass

import pytest

from rig import programs
from rig.command import Command

PLAYBOOKS = programs.REPOSITORY / "packaging/ansible"


@dataclass(frozen=True)
class Play:
    code: int
    output: str

    def hosts_with(self, count: str) -> set[str]:
        """Those for which this count in Ansible's recap, such as `changed`, is not 0."""
        recap = self.output.partition("PLAY RECAP")[2]
        assert f" {count}=" in recap
        return set(re.findall(rf"^(\S+) +:.* {count}=[1-9]", recap, re.MULTILINE))

    def task(self, name: str) -> str:
        """What the last task of this name printed."""
        return self.output.split(f"{name}] *")[1:][-1].partition("\n")[2].partition("\n\n")[0]


class Ansible:
    def __init__(self, home):
        self.home = home

    def script(self, name, body):
        path = self.home / name
        path.write_text(f"#!/bin/sh\n{body}\n")
        path.chmod(0o755)
        return str(path)

    def unreachable_host(self):
        """Its ssh reads the module first, or Ansible may report a broken pipe as the cause."""
        ssh = self.script("no-route", "test -t 0 || cat >/dev/null; echo no route >&2; exit 255")
        return {"ansible_connection": "ssh", "ansible_ssh_executable": ssh}

    def __call__(self, playbook, hosts, *options):
        """`hosts` gives the variables of each host of the group `boinc`."""
        inventory = self.home / "inventory.json"
        inventory.write_text(json.dumps({"boinc": {"hosts": hosts, "vars": {
            "ansible_connection": "local", "ansible_become": False,
            "ansible_python_interpreter": "/usr/bin/python3"}}}))
        # Named, so that the machine's own configuration is not read.
        configuration = self.home / "ansible.cfg"
        configuration.write_text(f"[defaults]\nremote_tmp = {self.home}/remote\n"
                                 "[connection]\npipelining = true\n")
        outcome = Command(
            ["ansible-playbook", "--inventory", inventory, PLAYBOOKS / playbook, *options],
            cwd=self.home,
            env={"PATH": programs.SYSTEM_PATH, "LC_ALL": "C.UTF-8", "HOME": str(self.home),
                 "TMPDIR": str(self.home), "ANSIBLE_CONFIG": str(configuration),
                 **programs.UNCONFIGURED}).finish()
        assert "WARNING" not in outcome.stderr
        return Play(outcome.code, outcome.stdout)


@pytest.fixture
def ansible(tmp_path):
    return Ansible(tmp_path)
