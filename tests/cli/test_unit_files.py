"""Figures and settings that the files under packaging have to share."""

import re

from rig import programs

PACKAGING = programs.REPOSITORY / "packaging"
HOUR = 3600


def figure(path, pattern):
    return int(re.search(pattern, (PACKAGING / path).read_text(), re.MULTILINE)[1])


def test_each_horizon_is_the_period_plus_the_delay():
    assert "\nOnCalendar=hourly\n" in (PACKAGING / "systemd/boinc-retime.timer").read_text()
    delay = 60 * figure("systemd/boinc-retime.timer", r"^RandomizedDelaySec=(\d+)min$")
    assert figure("systemd/boinc-retime.service", r"^ExecStart=.* --horizon (\d+)") == HOUR + delay

    delay = figure("cron/boinc-retime", r"^0 \* \* \* \* .*shuf -i 0-(\d+)")
    assert figure("cron/boinc-retime", r"--horizon (\d+)") == HOUR + delay


def test_both_services_have_one_sandbox_which_leaves_the_gpus_in_sight():
    once, watch = (re.search(r"\nKillMode=.*?(?=\n\[|\Z)", unit.read_text(), re.DOTALL)[0]
                   for unit in (PACKAGING / "systemd").glob("*.service"))
    assert once == watch
    assert not re.search("^(PrivateDevices|ProtectClock|Device|MemoryDeny)", once, re.MULTILINE)
