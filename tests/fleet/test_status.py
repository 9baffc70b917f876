"""status.yml, and the shell loop that docs/fleets.md gives for the same job."""

import json
import re
import subprocess
from dataclasses import replace

import pytest

from rig import GT_430, GTX_460, Project, Task, programs, wait_until
from rig.checks import SPEEDS

pytestmark = pytest.mark.slow

HEALTHY = Project("alpha", [Task(name, estimate=3600, limit=1e6) for name in "ab"])
TEMPLATE = "{{6*7}}"


def variables(host):
    return {"boinc_retime_program": str(programs.product()),
            "boinc_retime_options": ["--data-dir", str(host.folder), *SPEEDS]}


def test_each_host_gets_a_row_whatever_its_trouble(make_host, retime, ansible):
    watched = make_host(HEALTHY)
    alone = make_host(Project("alpha", [Task("a")]),
                      cards=[replace(GTX_460, name=TEMPLATE), GT_430])
    watched.start()
    retime.start(watched, "watch", *SPEEDS)
    wait_until(lambda: retime(watched, "status", "--json", *SPEEDS).json["protection"]["protected"])

    play = ansible("status.yml", {
        "watched": variables(watched), "alone": variables(alone),
        "away": ansible.unreachable_host(),
        "bare": {"boinc_retime_program": str(ansible.home / "absent")}})

    lines = json.loads(play.task("Summary").partition("=>")[2])["msg"]
    heading, first, second, *rest = (re.split("  +", line) for line in lines)
    assert heading[0] == "host" and heading[-1] == "worst finding"
    assert first == ["watched", "yes", f"{GTX_460.name}, {GT_430.name}", "0", "-"]
    assert second == ["alone", "NO", f"??6?7??, {GT_430.name}", "0", "limit-too-short"]
    assert rest == [["away", "unknown", "-", "-", "unreachable"],
                    ["bare", "unknown", "-", "-", "status failed or is too old"]]
    assert play.hosts_with("changed") == set()


def test_the_loop_shows_each_hosts_first_line(make_host, ansible):
    host = make_host(HEALTHY)
    ansible.script("ssh", 'shift; exec sh -c "$*"')
    ansible.script("sudo", f'shift; exec {programs.product()} "$@" --data-dir {host.folder}')
    page = (programs.REPOSITORY / "docs/fleets.md").read_text()

    shown = subprocess.check_output(
        ["sh", "-c", re.search("```sh\n(for .*?)```", page, re.DOTALL)[1]], text=True,
        env={"PATH": f"{ansible.home}:{programs.SYSTEM_PATH}", **programs.UNCONFIGURED})

    assert [line.split(": ")[:2] for line in shown.splitlines()] == [
        [name, "Not protected"] for name in ("ash", "birch", "cedar")]
