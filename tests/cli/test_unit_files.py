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


def test_a_run_that_follows_a_killed_one_has_the_same_horizon():
    for path in "systemd/boinc-retime.service", "cron/boinc-retime":
        first, second = re.findall(r"boinc-retime fix .*?--horizon (\d+)",
                                   (PACKAGING / path).read_text())
        assert first == second


def sets_max_loss(text):
    return re.search(r"^[^#\n]*max.loss", text, re.MULTILINE | re.IGNORECASE)


def test_nothing_that_is_shipped_sets_max_loss():
    """Even at its default value it would be a hard cap, and so forbid a rescue."""
    shipped = [path for path in PACKAGING.rglob("*")
               if path.is_file() and path.parent.name != "completion"]
    assert {"boinc-retime.service", "boinc-retime-watch.service", "boinc-retime",
            "boinc-retime.conf", "boinc-retime.conf.j2"} <= {path.name for path in shipped}
    assert [path for path in shipped if sets_max_loss(path.read_text())] == []
    assert all(map(sets_max_loss, ["max-loss = 120", "Environment=BOINC_RETIME_MAX_LOSS=120"]))

    # Nor must whoever copies the example for a fleet.
    assert not re.search(r"^ +max-loss:", (PACKAGING / "../docs/fleets.md").read_text(), re.M)

    # Whoever uncomments all the defaults must not get it either.
    defaults, _ = (PACKAGING / "boinc-retime.conf").read_text().split("The rest are examples")
    assert "max-loss" not in defaults


def test_both_services_have_one_sandbox_which_leaves_the_gpus_in_sight():
    once, watch = (re.search(r"\nKillMode=.*?(?=\n\[|\Z)", unit.read_text(), re.DOTALL)[0]
                   for unit in (PACKAGING / "systemd").glob("*[!@].service"))
    assert once == watch
    assert not re.search("^(PrivateDevices|ProtectClock|Device|MemoryDeny)", once, re.MULTILINE)
