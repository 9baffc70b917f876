"""The main job on a real client."""

from dataclasses import replace

import pytest

from rig import (CPU, CUDA, EXIT_TIME_LIMIT_EXCEEDED, GTX_460, CudaCard, Exclusion, OpenClCard,
                 Project, Task, Version)
from rig.checks import SPEEDS, assert_whole, codes


@pytest.mark.usefixtures("client_version")
@pytest.mark.parametrize("fixed, status", [(False, EXIT_TIME_LIMIT_EXCEEDED), (True, 0)])
def test_the_slow_cards_task_finishes_only_with_fix(make_host, retime, fixed, status):
    # The slow card needs 42 s for the rest, and has 30.
    doomed = Task("slow", limit=130, elapsed=100, work=30, progress=0.8, suspended=True)
    host = make_host(Project("alpha", [Task("fast"), doomed]))
    host.start()
    host.wait_until_running("fast")
    host.rpc.resume("slow")
    assert host.wait_until_running("slow") == {"slow": 1}

    if fixed:
        report = retime(host, "fix", "--json", *SPEEDS).json
        assert (report["outcome"], report["restarted"]) == ("changed", True)

    assert host.wait_for_exit_status("slow") == status
    assert {run.card for run in host.runs("slow")} == {1}


@pytest.mark.slow
@pytest.mark.usefixtures("client_version")
def test_the_limit_holds_after_the_server_sends_its_flops_again(make_host, retime):
    host = make_host(Project("alpha", [
        Task("fast"), Task("slow", limit=130, elapsed=125, work=20, progress=0.8, suspended=True)]))
    host.start()
    assert retime(host, "fix", *SPEEDS).code == 0
    assert host.rpc.state().flops("slow") < CUDA.flops

    host.contact_server("alpha", versions=[CUDA], tasks=[Task("new", limit=200)])

    state = host.rpc.state()
    assert state.flops("slow") == CUDA.flops
    assert state.limit("slow") >= 10 * 7 * 20
    # Only a start makes the client work a limit out again.
    host.rpc.suspend("new")
    host.stop()
    host.start()
    host.wait_until_running("fast")
    host.rpc.resume("slow")
    assert host.wait_for_exit_status("slow") == 0
    assert host.runs("slow")[-1].card == 1


@pytest.mark.usefixtures("client_version")
def test_a_second_run_leaves_the_client_alone_and_prints_nothing(make_host, retime):
    host = make_host(Project("alpha", [Task("a"), Task("b")], dcf=6))
    host.start()
    assert retime(host, "fix", "--detailed-exit-code", *SPEEDS).code == 2
    host.wait_until_running("a", "b")
    pid, starts, backups = host.pid(), len(host.runs("a")), set(host.folder.glob("retime/*.xml"))

    for extra in [], ["--force"]:
        again = retime(host, "fix", "--quiet", "--detailed-exit-code", *SPEEDS, *extra)
        assert (again.code, again.stdout, again.stderr) == (0, "", "")

    assert (host.pid(), len(host.runs("a"))) == (pid, starts)
    assert set(host.folder.glob("retime/*.xml")) == backups


@pytest.mark.usefixtures("client_version")
def test_every_kind_of_value_reaches_the_client(make_host, retime):
    other = replace(CUDA, app="other")
    host = make_host(
        Project("old", [Task("a"), Task("cpu", CPU), Task("fast-only", other)], dcf=6),
        Project("current", [Task("b"), Task("own", own_flops=50e9)], dont_use_dcf=True),
        Project("anonymous", [Task("c"), Task("unrated", replace(other, flops=None))],
                anonymous=True),
        Project("cpu-only", [Task("d", CPU)], dcf=3),
        exclusions=[Exclusion("old", device=1, app="other")])
    host.start()

    report = retime(host, "fix", "--json", *SPEEDS)

    assert report.code == 0 and "edit-overwritten" not in codes(report)
    assert_whole(host)
    state, mean = host.rpc.state(), (1 + 1 / 7) / 2
    assert [state.flops(task) for task in "abc"] == pytest.approx([CUDA.flops * mean] * 3)
    assert [state.bound(task) for task in "ab"] == pytest.approx([1400 * CUDA.flops] * 2)
    assert state.limit("c") == pytest.approx(1400)  # no server puts app_info.xml's flops back
    assert (state.limit("unrated"), state.limit("fast-only")) == pytest.approx((1400, 200))
    assert (state.limit("cpu"), state.limit("d")) == (200, 200)
    assert (state.dcf("old"), state.dcf("cpu-only")) == (1, 3)
    if state.client_version >= (8, 2):
        assert state.flops("own") == pytest.approx(50e9 * mean)


@pytest.mark.usefixtures("client_version")
@pytest.mark.parametrize("checkpoint, keep_in_memory, paused", [
    (1, False, True), (None, False, False), (1, True, False)])
def test_no_app_is_paused_in_memory_where_it_would_hold_up_the_stop(make_host, retime, checkpoint,
                                                                    keep_in_memory, paused):
    host = make_host(Project("alpha", [Task("a"), Task("cpu", CPU, checkpoint=checkpoint)]))
    preferences = host.folder / "global_prefs_override.xml"
    preferences.write_text(preferences.read_text().replace(
        "<max_ncpus", f"<leave_apps_in_memory>{keep_in_memory:d}</leave_apps_in_memory><max_ncpus"))
    host.start()
    host.wait_until_running("a", "cpu")
    if checkpoint:
        host.wait_for_checkpoint("cpu")

    assert retime(host, "fix", "--json", *SPEEDS).json["restarted"]

    assert "left in memory" not in host.log()
    assert ("Preempting cpu (removed from memory)" in host.log()) == paused


def test_a_short_limit_that_the_client_makes_twelve_hours_stays_that_long(make_host, retime):
    host = make_host(Project("alpha", [Task("short", estimate=10, limit=100), Task("long")]))
    host.start()

    assert retime(host, "fix", *SPEEDS).code == 0

    state = host.rpc.state()
    for limit in state.limit("short"), state.bound("short") / CUDA.flops:
        assert limit < 120 or limit >= 12 * 3600


@pytest.mark.usefixtures("client_version")
@pytest.mark.parametrize("options", [
    {}, {"use_all_gpus": 1}, {"ignore_nvidia_dev": 0}, {"ignore_cuda_dev": [0, 2]}])
def test_the_cards_in_use_are_those_that_the_client_uses(make_host, retime, options):
    cards = [GTX_460, CudaCard("Older", capability=(2, 0)), CudaCard("Alike", memory_mib=800),
             CudaCard("Small", memory_mib=512)]
    host = make_host(Project("alpha", [Task("a")]), cards=cards, options=options)
    host.start()

    devices = retime(host, "status", "--json").json["devices"]

    listed = [line for line in host.rpc.messages() if line.startswith("CUDA: NVIDIA GPU")]
    assert [device["use"] for device in devices] == [
        "ignored" if "ignored" in line else "lesser" if "not used" in line else "used"
        for line in listed]


@pytest.mark.slow
@pytest.mark.usefixtures("client_version")
def test_amd_and_intel_cards_are_measured_and_their_speeds_cached(make_host, retime):
    # The clocks give ratings near enough for a busy machine's doubtful figures to count.
    cards = [OpenClCard("amd", "Radeon A"),
             OpenClCard("amd", "Radeon B", slowdown=40, clock_mhz=40),
             OpenClCard("intel", "Iris C", clock_mhz=3000)]
    amd = Version(plan_class="opencl_ati", vendor="amd")
    host = make_host(Project("alpha", [Task("a", amd), Task("b", amd)]), cards=cards)
    host.start()
    seats = host.wait_until_running("a", "b")

    report = retime(host, "fix", "--json", "--force", "--headroom", 20, "--probe-timeout", 100).json

    fast, slow, intel = report["devices"]
    assert [fast["source"], slow["source"], intel["source"]] == ["measured"] * 3
    assert fast["fp32_gflops"] > slow["fp32_gflops"] > 0
    assert host.rpc.state().bound("a") > 20 * 20 * amd.flops
    assert host.wait_until_running("a", "b") == seats
    later = retime(host, "status", "--json").json["devices"]
    assert [device["fp32_gflops"] for device in later if device["source"] == "measured"] == [
        device["fp32_gflops"] for device in report["devices"] if not device["doubtful"]]


def test_undo_leaves_what_the_server_changed_since(make_host, retime):
    newer = replace(CUDA, flops=80e9)
    host = make_host(Project("alpha", [Task("a"), Task("b")]), Project("beta", [Task("c")], dcf=6))
    host.start()
    assert retime(host, "fix", *SPEEDS).code == 0
    host.contact_server("alpha", versions=[newer])

    assert retime(host, "undo", "--json").json["restarted"]

    assert_whole(host)
    state = host.rpc.state()
    assert [state.bound(task) for task in "abc"] == [200 * CUDA.flops] * 3
    assert (state.flops("a"), state.flops("c"), state.dcf("beta")) == (newer.flops, CUDA.flops, 6)
    assert retime(host, "undo", "--json").json["outcome"] == "unchanged"


def test_force_measures_cards_whose_nominal_speed_looks_safe(make_host, retime):
    overrated = OpenClCard("amd", "Radeon A", compute_units=1000, clock_mhz=2000)
    amd = Version(plan_class="opencl_ati", vendor="amd", flops=5e12)
    host = make_host(Project("alpha", [Task("a", amd)]), cards=[overrated])
    host.start()
    assert "card-not-measured" in codes(retime(host, "fix", "--json"))

    assert retime(host, "fix", "--json", "--force", "--probe-timeout", 100).json["restarted"]

    assert host.rpc.state().bound("a") > 100 * 200 * amd.flops
