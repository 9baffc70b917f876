"""A restart that meets a scheduler request. A quit would cut it off, and lose its tasks."""

import pytest

from rig import Project, Task, wait_until
from rig.checks import SPEEDS
from rig.scheduler import NEVER


def at_risk_host(make_host):
    host = make_host(Project("alpha", [Task(name, limit=130) for name in "abcd"]))
    host.serve()
    host.start()
    host.wait_until_running("a", "b")
    return host


def begin_request(host, delay, asked_by="client"):
    """Returns once the server has booked the task "new" to this host."""
    scheduler = host.serve()
    scheduler.delay = delay
    if asked_by == "client":
        scheduler.offer("alpha", [Task("new", limit=130)])
        host.rpc.allow_new_tasks(host.url("alpha"))
    else:
        scheduler.queue("alpha", tasks=[Task("new", limit=130)])
        host.rpc.update_project(host.url("alpha"))
    wait_until(lambda: "new" in scheduler.sent)


@pytest.mark.parametrize("asked_by", ["client", "user"])
def test_the_stop_waits_for_a_slow_reply(make_host, retime, asked_by, client_version):
    host = at_risk_host(make_host)
    begin_request(host, 8, asked_by)

    outcome = retime(host, "fix", "--json", *SPEEDS)

    assert (outcome.code, outcome.json["restarted"]) == (0, True)
    assert "new" in host.rpc.results()
    assert host.rpc.state().limit("new") > 130


def test_a_reply_that_does_not_come_defers_the_fix(make_host, retime):
    host = at_risk_host(make_host)
    begin_request(host, NEVER)
    pid = host.pid()

    outcome = retime(host, "fix", "--json", "--wait", 2, *SPEEDS)

    assert (outcome.code, host.pid()) == (75, pid)
    host.wait_until_running("a", "b")
    assert {mode.current for mode in host.rpc.modes().values()} == {"auto"}


def test_a_reply_that_has_come_holds_nothing_up(make_host, retime):
    host = at_risk_host(make_host)
    host.contact_server("alpha", tasks=[Task("new", limit=130)])

    outcome = retime(host, "fix", "--json", "--wait", 0, *SPEEDS)

    assert (outcome.code, outcome.json["restarted"]) == (0, True)
    assert {mode.current for mode in host.rpc.modes().values()} == {"auto"}
    host.contact_server("alpha", tasks=[Task("next")])
    assert {"new", "next"} <= set(host.rpc.results())
