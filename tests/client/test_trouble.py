"""Idle and failing cards on a real client. tests/unit has the causes that files can show."""

import os
import re
import shutil
import subprocess
import time
from dataclasses import replace

import pytest

from rig import CPU, CUDA, GTX_460, Project, Task, wait_until
from rig.checks import codes, finding
from rig.data_folder import PREFERENCES
from rig.records import element

TWINS = dict(cards=[GTX_460, GTX_460])
EQUAL = ("--speed", "nvidia:0=700", "--speed", "nvidia:1=700")
READ_CONFIG = "<read_cc_config/>\n"


def long_task(name, version=CUDA, **more):
    return Task(name, version, **{"estimate": 3600, "limit": 360_000, **more})


class Cards:
    """What status says of a host's cards."""

    def __init__(self, host, retime):
        self.host = host
        self.retime = retime

    def findings(self):
        return self.retime(self.host, "status", "--json", *EQUAL).json["findings"]

    def wait_for_idle(self, cause, severity="info"):
        [found] = wait_until(lambda: [each for each in self.findings()
                                      if each["code"] == "card-idle" and cause in each["message"]])
        assert found["severity"] == severity
        return found

    def wait_until_healthy(self):
        wait_until(lambda: sum(bool(result.running and result.cards)
                               for result in self.host.rpc.results().values()) == 2)
        assert [each for each in self.findings() if each["severity"] != "info"
                or each["code"] == "card-idle"] == []


def add_option(host, option):
    config = host.folder / "cc_config.xml"
    config.write_text(config.read_text().replace("</options>", option + "</options>"))
    host.rpc.call(READ_CONFIG)


def test_a_pause_is_named_as_information(make_host, retime, client_version, cleanup):
    host = make_host(Project("alpha", [long_task("a"), long_task("b")]), **TWINS)
    game = shutil.copy(shutil.which("sleep"), host.root / f"game{host.port}")
    player = cleanup.enter_context(subprocess.Popen([game, "600"], cwd=host.root))
    cleanup.callback(player.kill)
    host.start()
    cards = Cards(host, retime)
    cards.wait_until_healthy()

    host.rpc.set_mode("gpu", "never", 3600)
    assert "nvidia:0" in cards.wait_for_idle("snooze")["message"]
    host.rpc.set_mode("gpu", "never")
    assert "--set_gpu_mode auto" in cards.wait_for_idle("never")["remedy"]
    host.rpc.call(element("project_suspend", project_url=host.url("alpha")))
    host.rpc.set_mode("gpu", "auto")
    cards.wait_for_idle("alpha is suspended")
    host.rpc.call(element("project_resume", project_url=host.url("alpha")))
    cards.wait_until_healthy()

    add_option(host, element("exclusive_gpu_app", game.name))
    assert game.name in cards.wait_for_idle("exclusive")["message"]


def test_a_setting_that_leaves_one_card_idle_is_named(make_host, retime, client_version):
    host = make_host(Project("alpha", [long_task("a"), long_task("b")]), **TWINS)
    app_config = host.project_folder("alpha") / "app_config.xml"
    app_config.write_text(element("app_config", element("app", name="search", max_concurrent=1)))
    host.start()
    cards = Cards(host, retime)
    assert str(app_config) in cards.wait_for_idle("as max_concurrent")["remedy"]

    def limit_project_to(tasks):
        app_config.write_text(element("app_config", element("app", name="search"),
                                      project_max_concurrent=tasks))
        host.rpc.call(READ_CONFIG)

    limit_project_to(1)
    assert "<project_max_concurrent>2<" in cards.wait_for_idle("project_max_concurrent")["remedy"]
    limit_project_to(2)
    cards.wait_until_healthy()

    on_second = {card: task for task, card in host.wait_until_running("a", "b").items()}[1]
    host.rpc.suspend(on_second)
    assert f"{on_second} resume" in cards.wait_for_idle("suspended tasks")["remedy"]
    host.rpc.call(element("abort_result", project_url=host.url("alpha"), name=on_second))
    assert cards.wait_for_idle("no new tasks")["message"].startswith("nvidia:1")
    add_option(host, element("exclude_gpu", url=host.url("alpha"), device_num=1))
    assert cards.wait_for_idle("exclude_gpu")["message"].startswith("nvidia:1")


def edit_state(host, pattern, replacement):
    host.state_file.write_text(re.sub(pattern, replacement, host.state_file.read_text()))


def test_a_preference_that_leaves_the_cards_idle_is_named(make_host, retime, client_version):
    host = make_host(Project("alpha", [long_task("a"), long_task("b")]), **TWINS)
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    edit_state(host, "(?<=<rsc_memory_bound>)[^<]*", f"{memory / 10:f}")
    preferences = host.folder / "global_prefs_override.xml"

    def prefer(**values):
        preferences.write_text(element("global_preferences", **PREFERENCES, **values))

    prefer(ram_max_used_busy_pct=5, ram_max_used_idle_pct=5)
    host.start()
    cards = Cards(host, retime)
    cards.wait_for_idle("waiting for memory", "warning")

    later = (time.localtime().tm_hour + 12) % 24
    prefer(start_hour=later, end_hour=later + 0.5)
    host.rpc.call("<read_global_prefs_override/>\n")
    cards.wait_for_idle("time of day")

    prefer()
    host.rpc.call("<read_global_prefs_override/>\n")
    cards.wait_until_healthy()


def test_a_server_that_is_down_is_named(make_host, retime):
    """The client waits minutes between tries, so it starts with three behind it."""
    host = make_host(Project("alpha", [long_task("a")]), **TWINS)
    edit_state(host, "<dont_request_more_work/>", "<nrpc_failures>3</nrpc_failures>")
    host.start()
    cards = Cards(host, retime)

    cards.wait_for_idle("cannot be reached", "warning")
    host.rpc.set_mode("network", "never")
    cards.wait_for_idle("network")

    host.rpc.set_mode("network", "auto")
    host.contact_server("alpha", tasks=[long_task("b")])
    cards.wait_until_healthy()


@pytest.mark.slow
def test_a_change_that_the_client_has_not_read_is_named(make_host, retime):
    host = make_host(Project("alpha", [long_task("a"), long_task("b")]), **TWINS)
    host.start()
    config = host.folder / "cc_config.xml"

    def is_named():
        return "setting-ignored" in codes(retime(host, "status", "--json", *EQUAL))

    # A change within 10 s of a reading could be our own.
    wait_until(lambda: host.rpc.results()["a"].elapsed > 11)
    assert not is_named()
    config.write_text(config.read_text() + "\n")
    assert is_named()
    host.rpc.call(READ_CONFIG)
    assert not is_named()


def test_urgent_cpu_tasks_that_take_a_cards_cpu_are_named(make_host, retime, client_version):
    hungry = replace(CUDA, cpus=1)
    urgent = [long_task(name, CPU, deadline=4000) for name in "xy"]
    host = make_host(Project("alpha", [long_task("a", hungry), long_task("b", hungry), *urgent]),
                     options={"ncpus": 2}, **TWINS)
    host.start()
    cards = Cards(host, retime)

    assert "<cpu_usage>" in cards.wait_for_idle("no CPU is left", "warning")["remedy"]

    host.rpc.suspend("x")
    cards.wait_until_healthy()


@pytest.mark.slow
def test_watch_keeps_an_app_off_a_card_that_fails_it(make_host, retime):
    """Only five tasks can fail before the rule, however slow the test machine is."""
    doomed = [Task(f"t{number}", work=0.1, limit=9000, extra_arguments="--fail-on 1",
                   suspended=True) for number in range(7)]
    host = make_host(Project("alpha", [long_task("long"), *doomed]), **TWINS)
    host.start()
    assert host.wait_until_running("long") == {"long": 0}
    watcher = retime.start(host, "watch", "--apply", *EQUAL)
    for task in doomed[:5]:
        host.rpc.resume(task.name)

    wait_until(lambda: any("excluded GPU" in line for line in host.rpc.messages()))
    for task in doomed[5:]:
        host.rpc.resume(task.name)
    host.rpc.suspend("long")
    statuses = [host.wait_for_exit_status(task.name) for task in doomed]
    watcher.process.terminate()

    assert 3 <= statuses.count(209) <= 5 and statuses[5:] == [0, 0]
    assert "nvidia:1 (GeForce GTX 460) failed" in watcher.finish().stdout
    outcome = retime(host, "doctor", "--json", *EQUAL)
    assert finding(outcome, "card-failing")["severity"] == "info"
    [rule] = outcome.json["rules_in_force"]
    assert (rule["app"], rule["device_num"], rule["added_by_retime"]) == ("search", 1, True)
    assert "failed" in rule["reason"]


def test_a_client_that_could_not_be_restarted_is_named_in_advance(make_host, retime):
    host = make_host(Project("alpha", [long_task("a"), long_task("b")]), **TWINS)
    host.start("--launched_by_manager")
    host.wait_until_running("a", "b")

    for command in "status", "doctor":
        found = finding(retime(host, command, "--json", *EQUAL), "restart-blocked")
        assert "Manager" in found["message"] and "systemctl enable" in found["remedy"]
    assert "restart-blocked" not in codes(retime(
        host, "doctor", "--json", "--stop-command", "false", "--start-command", "false", *EQUAL))
