"""What real clients do without boinc-retime. tests/contract has the facts that the fake shares."""

from dataclasses import replace

import pytest

from rig import CUDA, Exclusion, OpenClCard, Project, Task, Version, processes, wait_until

pytestmark = pytest.mark.usefixtures("client_version")


def test_a_scheduler_reply_overwrites_flops_and_brings_a_task(make_host):
    host = make_host(Project("alpha", [Task("old", replace(CUDA, flops=50e9), limit=400)]))
    host.start()

    host.contact_server("alpha", tasks=[Task("new", CUDA, work=0.1)])

    assert host.rpc.state().flops("old") == CUDA.flops
    assert host.rpc.state().limit("old") == 200
    assert host.wait_for_exit_status("new") == 0
    assert host.report_tasks("alpha", 1) == {"new": 0}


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


def test_an_unprivileged_daemon_is_found_by_its_folder(make_host, unprivileged_uid):
    host = make_host(Project("alpha", [Task("a")]), uid=unprivileged_uid)
    host.start(daemon=True)
    host.wait_until_running("a")

    assert processes.status(host.pid())["Uid"].split() == [str(unprivileged_uid)] * 4
    host.stop()
    wait_until(lambda: not processes.working_in(host.root))
    assert host.pid() is None
