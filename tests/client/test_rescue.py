"""The rescue rule with default options, so with over two minutes of real unsaved work.

tests/unit/rescue_test.cpp has every pattern of checkpoints. This shows that a real client reports
the times that the rule goes by.
"""

import pytest

from rig import CPU, GT_430, Project, Task, wait_until
from rig.checks import SPEEDS, assert_never_moved, seat_in_order

SAVED, LIMIT, NEED = 10_000, 10_200, 10_212
UNSAVED = 125


def task(name, **habits):
    return Task(name, suspended=True, **{"work": 40_000, "limit": 4e6, "estimate": 4e4, **habits})


def victim(need, limit=LIMIT):
    return task("victim", work=need / GT_430.slowdown, estimate=need / GT_430.slowdown, limit=limit,
                elapsed=SAVED, progress=SAVED / need, checkpoint=260)


@pytest.mark.slow
def test_hours_of_saved_work_outweigh_a_neighbours_minutes(make_host, retime):
    once = task("neighbour", checkpoint=2, extra_arguments="--checkpoint-once")
    never = task("neighbour", checkpoint=None)
    on_cpu = task("on_cpu", version=CPU, checkpoint=None)
    # Side by side, since each only waits.
    cases = [("watch", [once, victim(NEED)]),
             ("fix", [never, victim(NEED)]),
             ("fix", [task("neighbour"), victim(NEED), on_cpu])]
    hosts = [make_host(Project("alpha", tasks)) for _, tasks in cases]
    healthy = make_host(Project("alpha", [never, victim(NEED - 30, limit=LIMIT + 600)]))
    for host in healthy, *hosts:
        host.start()
        seat_in_order(host, *(each.name for each in host.description.projects[0].tasks))
    wait_until(lambda: hosts[-1].rpc.results()["victim"].elapsed > SAVED + UNSAVED, timeout=200)

    runs = [retime.start(host, command, "--json", *SPEEDS)
            for (command, _), host in zip(cases, hosts)]
    assert retime(healthy, "fix", "--wait", 0, *SPEEDS).code == 75

    for (command, _), host, run in zip(cases, hosts, runs):
        wait_until(lambda: len(host.runs("victim")) == 2 or host.rpc.exit_statuses(), timeout=120)
        if command == "watch":
            run.process.terminate()
        outcome = run.finish()
        assert outcome.code == 0 and outcome.json["restarted"]
        assert_never_moved(host, {"neighbour": 0, "victim": 1})
        assert host.rpc.state().limit("victim") > NEED
        assert host.rpc.results()["victim"].elapsed >= SAVED
    assert wait_until(healthy.rpc.exit_statuses, timeout=120) == {"victim": 0}
    assert len(healthy.runs("neighbour")) == 1
