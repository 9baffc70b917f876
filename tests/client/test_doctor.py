"""Each fault that doctor knows, in files that a real client wrote, beside a healthy twin."""

import dataclasses
import re

import pytest

from rig import CPU, CUDA, GT_430, GTX_460, Exclusion, Project, Task, Version, wait_until
from rig.cards import GTX_1070_TI, P100, RTX_2080_TI, V100
from rig.checks import SPEEDS, codes, contents, finding
from rig.mixed_cuda import CARDS, CUDA100, CUDA120, EQUAL_SPEEDS, MENDED, OPENCL, project

TWINS = dict(cards=[GTX_460, GTX_460])


@pytest.fixture
def doctor(retime):
    def examine(host, *options):
        outcome = retime(host, "doctor", "--json", *options)
        assert outcome.code == 0
        for each in outcome.json["findings"]:
            assert each["evidence"] and each["remedy"]
        return outcome

    return examine


def answers(outcome):
    return {(fit["version"], fit["device"]): fit["answer"] for fit in outcome.json["fits"]}


def edit_state(host, pattern, replacement):
    text, count = re.subn(pattern, replacement, host.state_file.read_text(), flags=re.DOTALL)
    assert count > 0
    host.state_file.write_text(text)


@pytest.mark.parametrize("good, bad, capability", [(GTX_1070_TI, P100, "6.0"),
                                                   (RTX_2080_TI, V100, "7.0")])
def test_a_version_without_code_for_a_card(make_host, doctor, retime, good, bad, capability):
    host = make_host(project(spare=[CUDA100]), cards=[good, bad], options={"use_all_gpus": 1})
    host.settle()
    before = contents(host.folder)

    outcome = doctor(host, *EQUAL_SPEEDS)
    text = retime(host, "doctor", "--verbose", *EQUAL_SPEEDS).words

    assert answers(outcome) == {
        ("search 1.02 (cuda120)", "nvidia:0"): "runs",
        ("search 1.02 (cuda120)", "nvidia:1"): "cannot-run",
        ("search 1.01 (cuda100)", "nvidia:0"): "runs",
        ("search 1.01 (cuda100)", "nvidia:1"): "runs"}
    found = finding(outcome, "no-kernel-image")
    assert found["severity"] == "error" and bad.name in found["message"]
    assert "6.1, 7.5 and 8.6" in found["evidence"][0]
    rule = (f"<exclude_gpu><url>{host.url('alpha')}</url><type>NVIDIA</type>"
            "<device_num>1</device_num><app>search</app></exclude_gpu>")
    for shown in found["remedy"], text:
        assert "--from cuda120 --to cuda100" in shown and rule in shown
        assert f"compute capability {capability}" in shown and "covers all versions" in shown
    assert [(each["xml"], each["action"]) for each in outcome.json["rules"]] == [(rule, "propose")]
    assert outcome.json["outcome"] == "unchanged" and contents(host.folder) == before


@pytest.mark.parametrize("version, exclusions, on_the_p100", [
    (MENDED, [], "runs"),
    (CUDA120, [Exclusion("alpha", 1, app="search")], "cannot-run"),
    (CUDA, [], "unknown"),
], ids=["mended", "excluded", "no code to read"])
def test_nobody_is_accused_without_cause(make_host, doctor, retime, version, exclusions,
                                         on_the_p100):
    host = make_host(project(version), exclusions=exclusions, **CARDS)

    outcome = doctor(host, *EQUAL_SPEEDS)

    assert (codes(outcome), outcome.json["rules"]) == (set(), [])
    assert outcome.json["fits"][1]["answer"] == on_the_p100
    assert "Nothing was found wrong" in retime(host, "doctor", *EQUAL_SPEEDS).stdout


@pytest.mark.parametrize("has_opencl", [False, True])
def test_an_opencl_version_is_not_judged_but_needs_opencl(make_host, doctor, has_opencl):
    host = make_host(project(OPENCL), **CARDS)
    cards = host.folder / "coproc_info.xml"
    if has_opencl:
        twins = "<nvidia_opencl>\n<name>GPU</name>\n</nvidia_opencl>\n" * 2
        cards.write_text(cards.read_text().replace("</coprocs>", twins + "</coprocs>"))

    outcome = doctor(host, *EQUAL_SPEEDS)

    assert set(answers(outcome).values()) == {"unknown"}
    assert codes(outcome) == (set() if has_opencl else {"app-has-no-card"})
    assert has_opencl or "OpenCL driver" in finding(outcome, "app-has-no-card")["remedy"]


def test_a_half_downloaded_program_is_not_judged(make_host, doctor):
    host = make_host(project(), **CARDS)
    edit_state(host, "<status>1<", "<status>0<")

    assert set(answers(doctor(host, *EQUAL_SPEEDS)).values()) == {"unknown"}


def test_quick_failures_are_laid_on_the_card_that_was_free(make_host, doctor, client_version):
    """The good card is busy with the first task throughout."""
    failing = [Task(f"quick{i}", extra_arguments="--fail-on 1", suspended=True) for i in range(3)]
    host = make_host(Project("alpha", [Task("long", estimate=900, limit=9000),
                                       *failing]), **TWINS)
    host.start()
    host.wait_until_running("long")
    wait_until(lambda: host.rpc.results()["long"].elapsed > 6)
    for task in failing[:2]:
        host.rpc.resume(task.name)
        assert host.wait_for_exit_status(task.name) == 209
    wait_until(lambda: host.state_file.read_text().count("<exit_status>209<") == 2)
    assert "quick-failures" not in codes(doctor(host))

    host.rpc.resume("quick2")
    wait_until(lambda: host.state_file.read_text().count("<exit_status>209<") == 3)
    outcome = doctor(host)

    found = finding(outcome, "quick-failures")
    assert found["evidence"] == [
        "0 on nvidia:0 (GeForce GTX 460), where it has been seen to work",
        "3 on nvidia:1 (GeForce GTX 460)", "3 said that there was no code for the card"]
    assert [rule["device"] for rule in outcome.json["rules"]] == ["nvidia:1"]
    assert answers(outcome)["search 1.00 (cuda)", "nvidia:1"] == "unknown"


def end_tasks(host, status, output="", elapsed=2):
    edit_state(host, "<state>2</state>",
               f"<state>3</state><exit_status>{status}</exit_status>"
               f"<final_elapsed_time>{elapsed}</final_elapsed_time>"
               f"<stderr_out>{output}</stderr_out>")


@pytest.mark.parametrize("output, where", [("Device: GeForce GT 430", "3 on nvidia:1"),
                                           ("GeForce GTX 460, GeForce GT 430", "3 on a card that")])
def test_failures_with_no_sign_of_success_elsewhere_get_no_rule(make_host, doctor, output, where):
    host = make_host(project(CUDA, tasks=3))
    end_tasks(host, 1, output)

    outcome = doctor(host)

    assert any(line.startswith(where) for line in finding(outcome, "quick-failures")["evidence"])
    assert outcome.json["rules"] == []


@pytest.mark.parametrize("status, output, expected", [
    (197, "", {"time-limit-exceeded"}),
    (196, "", {"disk-limit-exceeded"}),
    (198, "", {"memory-limit-exceeded"}),
    (-177, "Maximum elapsed time exceeded", {"time-limit-exceeded"}),
    (-177, "Maximum disk usage exceeded", {"disk-limit-exceeded"}),
    (-177, "Maximum memory exceeded", {"memory-limit-exceeded"}),
    (199, "aborted as the client quit", set()),
    (203, "aborted by user", set()),
    (-197, "aborted by user", set()),
    (0, "", set()),
])
def test_a_time_limit_is_told_from_the_others(make_host, doctor, status, output, expected):
    host = make_host(project(CUDA, tasks=3), **TWINS)
    end_tasks(host, status, output)

    assert codes(doctor(host)) == expected


@pytest.mark.parametrize("version, status, elapsed, evidence", [
    (CUDA, 1, 90, "task0: exit 1 after 90 s"),
    (CPU, 1, 2, "task0: exit 1 after 2 s"),
    (CUDA, -185, 0, "task0: its program could not be started"),
], ids=["late", "on the cpu", "never started"])
@pytest.mark.parametrize("tasks", [2, 3])
def test_other_failures_are_no_all_clear(make_host, doctor, version, status, elapsed, evidence,
                                         tasks):
    host = make_host(project(version, tasks=tasks), **TWINS)
    end_tasks(host, status, elapsed=elapsed)

    outcome = doctor(host)

    assert codes(outcome) == ({"tasks-failed"} if tasks == 3 else set())
    assert tasks < 3 or finding(outcome, "tasks-failed")["evidence"][0] == evidence


def test_reported_failures_count_though_their_version_is_forgotten(make_host, doctor):
    host = make_host(project(CUDA, tasks=3, spare=[CPU]), **TWINS)
    edit_state(host, "<state>2</state>",
               "<state>3</state><exit_status>1</exit_status><ready_to_report/>")
    host.start()
    host.contact_server("alpha", [CUDA, CPU])
    wait_until(lambda: not host.saved_state().tasks())

    assert "3 tasks failed" in finding(doctor(host), "tasks-failed")["message"]


def test_old_failures_stay_explained_once_the_card_is_excluded(make_host, doctor):
    host = make_host(project(tasks=3), exclusions=[Exclusion("alpha", 1, app="search")], **CARDS)
    end_tasks(host, 1)

    assert codes(doctor(host, *EQUAL_SPEEDS)) == set()


def test_a_real_time_out_is_still_known_once_reported(make_host, doctor):
    host = make_host(Project("alpha", [Task("late", limit=121, elapsed=120, progress=0.1)]))
    host.start()
    assert host.wait_for_exit_status("late") == 197
    host.contact_server("alpha", [CUDA])
    wait_until(lambda: "late" not in host.saved_state().tasks())

    assert finding(doctor(host), "time-limit-exceeded")["evidence"][0].startswith("late after 12")


SERVER_OPTIONS = ["min_gpu_ram_mb", "gpu_peak_flops_scale", "cpu_frac", "host_summary_regex"]
APP_CONFIG = """<app_config>
<app_version>
<app_name>search</app_name>
<plan_class>cuda</plan_class>
{}
</app_version>
</app_config>
"""
MISGUIDED = APP_CONFIG.format("\n".join(f"<{name}>1</{name}>" for name in SERVER_OPTIONS))


@pytest.mark.parametrize("text, expected", [
    (MISGUIDED, {"server-only-option"}),
    (MISGUIDED.replace("\n", ""), {"server-only-option"}),
    (MISGUIDED.replace("\n", "\r\n"), {"server-only-option"}),
    (MISGUIDED.replace("</app_config>", "<app_config>"),
     {"server-only-option", "config-unreadable"}),
    (APP_CONFIG.format("<ngpus>1</ngpus><!-- <cpu_frac>1</cpu_frac> -->"), set()),
], ids=["plain", "one line", "crlf", "no slash", "healthy"])
def test_server_options_in_app_config(make_host, doctor, text, expected):
    host = make_host(project(CUDA), **TWINS)
    (host.project_folder("alpha") / "app_config.xml").write_text(text, newline="")

    outcome = doctor(host)

    assert codes(outcome) == expected
    if expected:
        evidence = finding(outcome, "server-only-option")["evidence"]
        assert [line.split("<")[1].rstrip(">") for line in evidence] == SERVER_OPTIONS
    if "config-unreadable" in expected:
        message = finding(outcome, "config-unreadable")["message"]
        assert "line 10" in message and "</app_config>" in message


@pytest.mark.parametrize("cards, version, evidence", [
    ([GTX_460], None, "nvidia:0 (GeForce GTX 460) can be used"),
    ([GTX_460, P100], None, "lesser card"),
    ([GTX_460, GTX_460], (7, 4, 42), "this is BOINC 7.4.42"),
    ([GTX_460, GTX_460], (7, 6, 3), None),
    ([GTX_460, GTX_460], None, None),
])
def test_a_task_that_needs_two_cards(make_host, doctor, cards, version, evidence):
    host = make_host(project(Version(gpus=2.0)), cards=cards)
    host.settle()
    for tag, number in zip(["major_version", "minor_version", "release"], version or ()):
        edit_state(host, f"(<core_client_{tag}>)[0-9]+", rf"\g<1>{number}")

    outcome = doctor(host)

    if evidence:
        assert evidence in finding(outcome, "needs-more-cards")["evidence"][0]
    else:
        assert codes(outcome) == set()


@pytest.mark.parametrize("rules, stranded", [([0, 1], True), ([None], True), ([1], False)])
def test_an_app_with_every_card_excluded(make_host, doctor, rules, stranded):
    host = make_host(project(CUDA), exclusions=[Exclusion("alpha", n) for n in rules], **TWINS)

    outcome = doctor(host)

    assert codes(outcome) == ({"app-has-no-card"} if stranded else set())
    assert not stranded or "exclude_gpu" in finding(outcome, "app-has-no-card")["evidence"][1]


def test_a_lesser_card_and_what_using_it_would_do(make_host, doctor):
    cards = [GTX_460, dataclasses.replace(GT_430, memory_mib=512)]
    idle = make_host(project(CUDA), cards=cards)
    busy = make_host(project(CUDA), cards=cards, options={"use_all_gpus": 1})

    before, after = doctor(idle, *SPEEDS), doctor(busy, *SPEEDS)

    assert codes(before) == {"card-unused"} and "card-unused" not in codes(after)
    headroom = after.json["apps"][0]["headroom"]["nvidia:1"]
    assert finding(before, "card-unused")["evidence"][1:] == [
        f"search 1.00 (cuda) would be allowed {headroom:.1f} times the time that it needs there, "
        "by the card's given speed",
        f"with use_all_gpus, {len(after.json['at_risk'])} more tasks could run out of time until "
        "`sudo boinc-retime fix` has run"]


@pytest.mark.parametrize("peak, speed, evidence", [
    (907.2e9, 900, None),
    (907.2e9, None, None),
    (907.2e9 * 39_000, 900, "does 900 GFLOPS"),
    (907.2e9 * 39_000, None, "no card is nearly that fast"),
    (907.2e9 / 2, 900, "2.0 times as much"),
    (1e11, None, "exactly 100 GFLOPS"),
])
def test_a_wrong_peak_figure(make_host, doctor, peak, speed, evidence):
    host = make_host(Project("alpha", [Task("a", CPU)]), cards=[GTX_460])
    cards = host.folder / "coproc_info.xml"
    cards.write_text(re.sub("(<peak_flops>)[^<]*", rf"\g<1>{peak:f}", cards.read_text()))

    outcome = doctor(host, *(["--speed", f"nvidia:0={speed}"] if speed else []))

    assert codes(outcome) == ({"peak-flops-wrong"} if evidence else set())
    assert not evidence or evidence in finding(outcome, "peak-flops-wrong")["evidence"][0]


@pytest.mark.parametrize("dcf, unused, stops", [
    (0.01, False, True), (95, False, True), (0.02, False, False), (80, False, False),
    (95, True, False)])
def test_a_dcf_that_stops_work_fetch(make_host, doctor, retime, dcf, unused, stops):
    host = make_host(Project("alpha", [Task("a")], dcf=dcf, dont_use_dcf=unused), **TWINS)

    assert ("dcf-stops-work-fetch" in codes(doctor(host))) == stops

    retime(host, "fix", "--force", *EQUAL_SPEEDS)
    assert "dcf-stops-work-fetch" not in codes(doctor(host))


def test_what_the_other_commands_find_is_shown_too(make_host, doctor, retime):
    host = make_host(Project("alpha", [Task("a")], dcf=9), options={"abort_jobs_on_exit": 1})

    assert codes(doctor(host, *SPEEDS)) == {"limit-too-short", "estimate-off", "abort-on-exit"}
    assert "error [limit-too-short]" in retime(host, "doctor", *SPEEDS).stdout

    host.state_file.write_text('<?xml version="1.0"?>\n' + host.state_file.read_text())
    outcome = retime(host, "doctor", "--json")
    assert (outcome.code, codes(outcome)) == (65, {"state-file-ignored"})
