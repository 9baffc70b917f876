"""What monitors are told of the runs on a real client."""

import signal

from rig import Project, Task, wait_until
from rig.checks import SPEEDS
from rig.faults import STOPPED, Fault
from rig.journal import journal_state
from rig.monitors import samples_in


def metrics(retime, host):
    samples = samples_in(retime(host, "status", "--format", "prometheus", *SPEEDS).stdout)
    return {name: found[0][1] for name, found in samples.items()}


def test_a_client_left_stopped_is_critical_and_its_restart_is_counted(make_host, retime):
    host = make_host(Project("alpha", [Task("a")]))
    host.start()
    kill = Fault(host, STOPPED, signal.SIGKILL)
    retime(host, "fix", *SPEEDS, prefix=kill.prefix)
    assert kill.has_struck() and (journal_state(host.folder), host.pid()) == ("stopping", None)

    check = retime(host, "status", "--format", "nagios", *SPEEDS)
    assert check.code == 2 and "the client is stopped" in check.stdout
    assert metrics(retime, host).items() >= {
        "client_running": 0, "restarts_total": 0, "last_success_timestamp_seconds": 0}.items()

    assert retime(host, "probe").code == 0

    assert metrics(retime, host).items() >= {"client_running": 1, "restarts_total": 1}.items()


def test_a_pass_of_the_watcher_is_a_success(make_host, retime):
    host = make_host(Project("alpha", [Task("a")]))
    host.settle()
    watcher = retime.start(host, "watch", *SPEEDS)

    assert wait_until(lambda: metrics(retime, host).get("last_success_timestamp_seconds")) > 0

    watcher.process.terminate()
    assert watcher.finish().code == 0
