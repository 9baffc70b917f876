"""setup where there is no systemd, and what a wait prints. tests/systemd has the service."""

import os

import pytest

from rig import Project, Task, wait_until
from rig.checks import SPEEDS, assert_whole, wait_for_unsaved_work

without_systemd = pytest.mark.skipif(os.path.exists("/run/systemd/system"),
                                     reason="setup would turn on this machine's own watcher")


@without_systemd
def test_it_says_what_to_keep_running_and_then_that_the_host_is_protected(make_host, retime):
    host = make_host(Project("alpha", [Task("a", limit=20000, estimate=2000)]))
    host.start()
    pid = host.pid()

    first = retime(host, "setup", *SPEEDS)
    assert first.code == 69 and f"boinc-retime watch --data-dir {host.folder}" in first.stderr

    watcher = retime.start(host, "watch", *SPEEDS)
    wait_until(lambda: retime(host, "status", "--json").json["protection"]["watcher_running"])
    second = retime(host, "setup", *SPEEDS)
    watcher.process.terminate()

    assert second.code == 0 and "\nThis host is protected." in second.stdout
    assert (watcher.finish().code, host.pid()) == (0, pid)
    assert_whole(host)


@without_systemd
def test_a_client_that_the_manager_controls_is_not_called_protected(make_host, retime):
    host = make_host(Project("alpha", [Task("a")]))
    host.start("--launched_by_manager")

    outcome = retime(host, "setup", "--json", *SPEEDS)

    assert (outcome.code, outcome.json["protection"]["protected"]) == (69, False)
    assert "cannot be restarted" in outcome.json["error"]["message"]
    assert [finding["message"] for finding in outcome.json["findings"]
            if "Manager" in finding["message"]]


def test_a_wait_says_what_it_is_for_when_piped_unless_quiet(make_host, retime):
    host = make_host(Project("alpha", [Task("a", checkpoint=None)]))
    host.start()
    wait_for_unsaved_work(host, "a", 2)
    options = "--max-loss", "1s", "--wait", "2s", *SPEEDS

    told, quiet = retime(host, "fix", *options), retime(host, "fix", "--quiet", *options)

    assert (told.code, quiet.code) == (75, 75)
    assert told.stderr.startswith("Waiting") and told.stderr.count("Waiting") == 1
    assert "Waiting" not in quiet.stderr
