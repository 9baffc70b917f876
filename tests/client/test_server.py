"""The flops that a project's server sends, as a real client receives it."""

import itertools

import pytest

from rig import CUDA, GTX_460, Project, Task, wait_until
from rig.description import CPU_FLOPS
from rig.scheduler import NEVER
from rig.server_flops import Average, Server
from rig.state import number


def flops_sent_with(host, name):
    host.contact_server("alpha", tasks=[Task(name)])
    return host.rpc.state().flops(name)


def share_of_peak(host, efficiency):
    best_card = number(host.rpc.state().root, "host_info/coprocs/coproc_cuda/peak_flops")
    assert best_card > 0
    return pytest.approx(efficiency * (best_card + CUDA.cpus * CPU_FLOPS))


def finish_and_report(host, count):
    """Gives the speed at which these tasks ran, by the client's own job log."""
    host.contact_server("alpha", tasks=[Task(f"t{n}", work=0.1) for n in range(count)])
    wait_until(lambda: len(host.rpc.exit_statuses()) == count)
    host.report_tasks("alpha", count)
    [log] = host.folder.glob("job_log_*.txt")
    jobs = [dict(zip(words[1::2], words[2::2]))
            for words in map(str.split, log.read_text().splitlines())]
    return count / sum(float(job["et"]) / float(job["fe"]) for job in jobs)


def test_the_servers_average_clips_outliers_and_then_lags():
    average = Average()
    for sample in 1, 1000:
        average.add(sample)
    assert average.value == 5.5
    for _ in range(17):
        average.add(5.5)
    average.add(6.5)
    assert average.value == pytest.approx(5.51)


def test_a_new_versions_flops_is_a_blind_guess(make_host):
    host = make_host(Project("alpha", spare_versions=[CUDA]))
    host.serve().act_as("alpha", Server(efficiency=None))
    host.start()

    assert flops_sent_with(host, "a") == pytest.approx(CPU_FLOPS * 10.1)


@pytest.mark.slow
@pytest.mark.parametrize("is_old", [False, True], ids=["current", "old"])
def test_flops_is_the_peak_until_a_current_server_has_validated_eleven_results(make_host, is_old):
    host = make_host(Project("alpha", spare_versions=[CUDA]), cards=[GTX_460] * 6)
    server = host.serve().act_as("alpha", Server(0.2, validation_delay=NEVER, is_old=is_old))
    host.start()
    real_speed = finish_and_report(host, 11)

    assert flops_sent_with(host, "early") == share_of_peak(host, 0.2)
    server.validate()
    assert flops_sent_with(host, "late") == (
        share_of_peak(host, 0.2) if is_old else pytest.approx(real_speed, rel=1e-3))
    assert (host.rpc.state().root.find("project/dont_use_dcf") is None) == is_old


def test_on_the_anonymous_platform_the_task_is_scaled_instead(make_host):
    host = make_host(Project("alpha", spare_versions=[CUDA], anonymous=True))
    server = host.serve().act_as("alpha", Server())
    for _ in range(11):
        server.succeeded(Task("past", estimate=20), elapsed=60)
    host.start()

    assert flops_sent_with(host, "a") == CUDA.flops
    assert host.rpc.state().limit("a") == pytest.approx(3 * Task("a").limit)


def test_a_client_that_asks_for_work_gets_as_much_as_it_asks_for(make_host, client_version):
    host = make_host(Project("alpha", spare_versions=[CUDA]))
    host.serve().offer("alpha", (Task(f"t{n}", estimate=1e6) for n in itertools.count()))
    host.start()

    host.rpc.allow_new_tasks(host.url("alpha"))

    host.wait_until_running("t0", "t1")
    assert list(host.serve().sent) == ["t0", "t1"]
