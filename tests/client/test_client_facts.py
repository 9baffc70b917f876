"""What real clients do without boinc-retime. The other tests rely on these facts."""

from dataclasses import replace

import pytest

from rig import (CPU, CUDA, EXIT_TIME_LIMIT_EXCEEDED, Exclusion, OpenClCard, Project, Task,
                 Version, processes, wait_until)

pytestmark = pytest.mark.usefixtures("client_version")


def test_the_task_on_the_slow_card_exceeds_its_limit(make_host):
    # Fifteen seconds are left: the fast card needs four of them, the slow one 28.
    tasks = [Task(name, limit=130, elapsed=115, work=20, progress=0.8) for name in ("a", "b")]
    host = make_host(Project("alpha", tasks))
    host.start()

    statuses = {task.name: host.wait_for_exit_status(task.name) for task in tasks}

    by_card = {host.runs(name)[0].card: status for name, status in statuses.items()}
    assert by_card == {0: 0, 1: EXIT_TIME_LIMIT_EXCEEDED}


def test_a_plain_restart_loses_what_is_not_checkpointed(make_host):
    host = make_host(Project("alpha", [Task("saves", CPU), Task("never-saves", checkpoint=None)]))
    host.start()
    assert host.wait_until_running("saves", "never-saves") == {"saves": None, "never-saves": 0}
    host.wait_for_checkpoint("saves")

    host.stop()
    host.start()

    host.wait_until_running("saves", "never-saves")
    assert host.runs("saves")[1].resumed_from > 0
    before, after = host.runs("never-saves")
    assert before.done > 0
    assert after.resumed_from == 0


def test_a_scheduler_reply_overwrites_flops_and_brings_a_task(make_host):
    host = make_host(Project("alpha", [Task("old", replace(CUDA, flops=50e9), limit=400)]))
    host.start()

    host.contact_server("alpha", tasks=[Task("new", CUDA, work=0.1)])

    assert host.rpc.state().flops("old") == CUDA.flops
    assert host.rpc.state().limit("old") == 200
    assert host.wait_for_exit_status("new") == 0
    host.contact_server("alpha")
    assert host.serve().reported == {"new": 0}


def test_amd_and_intel_cards_are_seen_and_used(make_host):
    cards = [OpenClCard("amd", "Radeon A"), OpenClCard("amd", "Radeon B"),
             OpenClCard("intel", "Iris C")]
    amd = Version(plan_class="opencl_ati", vendor="amd")
    intel = Version(plan_class="opencl_intel_gpu", vendor="intel")
    host = make_host(Project("alpha", [Task("a", amd), Task("i", intel)]), cards=cards,
                     exclusions=[Exclusion("alpha", device=0, vendor="amd")])
    host.start()

    assert host.wait_until_running("a", "i") == {"a": 1, "i": 0}
    listing = (host.folder / "coproc_info.xml").read_text()
    assert (listing.count("<ati_opencl>"), listing.count("<intel_gpu_opencl>")) == (2, 1)
    assert all(card.name in listing for card in cards)


def test_which_flops_and_correction_factors_the_client_keeps(make_host):
    host = make_host(
        Project("anonymous", [Task("unrated", replace(CUDA, flops=None))], anonymous=True),
        Project("current", [Task("own", own_flops=7e9)], dcf=6, dont_use_dcf=True),
        Project("old", [Task("plain")], dcf=6))

    host.settle()

    state = host.saved_state()
    assert state.limit("unrated") == pytest.approx(200)
    assert state.flops("own") == (7e9 if state.client_version >= (8, 2) else CUDA.flops)
    assert (state.dcf("current"), state.dcf("old")) == (1, 6)


def test_shared_cards_fill_one_at_a_time_and_suspended_tasks_wait(make_host):
    half = replace(CUDA, gpus=0.5)
    host = make_host(Project("alpha", [Task("a", half), Task("b", half),
                                       Task("c", half, suspended=True)]))
    host.start()
    assert host.wait_until_running("a", "b") == {"a": 0, "b": 0}
    assert host.runs("c") == []

    host.rpc.resume("c")

    assert host.wait_until_running("c") == {"c": 1}
    assert host.rpc.results()["c"].cards == (1,)


def test_a_timed_mode_ends_at_a_restart(make_host):
    host = make_host(Project("alpha", [Task("a")]))
    host.start()
    host.rpc.set_mode("gpu", "never", duration=3600)
    assert host.rpc.modes()["gpu"].current == "never"

    host.stop()
    host.start()

    assert host.rpc.modes()["gpu"].current == "auto"


def test_an_unprivileged_daemon_is_found_by_its_folder(make_host, unprivileged_uid):
    host = make_host(Project("alpha", [Task("a")]), uid=unprivileged_uid)
    host.start(daemon=True)
    host.wait_until_running("a")

    assert processes.status(host.pid())["Uid"].split() == [str(unprivileged_uid)] * 4
    host.stop()
    wait_until(lambda: not processes.working_in(host.root))
    assert host.pid() is None
