"""When a running client is left alone."""

import fcntl
import os
from dataclasses import replace
from pathlib import Path

import pytest

from rig import CPU, CUDA, GTX_460, Exclusion, Project, Task, wait_until
from rig.checks import SPEEDS, assert_whole, codes, wait_for_unsaved_work


@pytest.fixture
def undisturbed():
    """undisturbed(host, run) gives run's outcome, and checks that the client felt nothing."""
    def check(host, run):
        cards = host.wait_until_running("a")
        pid = host.pid()
        outcome = run()
        assert (host.pid(), len(host.runs("a")), host.wait_until_running("a")) == (pid, 1, cards)
        assert host.rpc.state().limit("a") == 200
        assert_whole(host)
        return outcome

    return check


@pytest.mark.parametrize("options, arguments", [
    ({"abort_jobs_on_exit": 1}, []), ({}, ["--abort_jobs_on_exit"])])
def test_abort_jobs_on_exit_is_refused(make_host, retime, undisturbed, options, arguments):
    host = make_host(Project("alpha", [Task("a")]), options=options)
    host.start(*arguments)

    outcome = undisturbed(host, lambda: retime(host, "fix", "--json", "--force", *SPEEDS))

    assert (outcome.code, outcome.json["outcome"]) == (69, "failed")
    assert "abort-on-exit" in codes(outcome)


def test_abort_jobs_on_exit_that_only_the_client_remembers_is_cleared(make_host, retime,
                                                                      client_version):
    host = make_host(Project("alpha", [Task("a")]), options={"abort_jobs_on_exit": 1})
    host.start()
    config = host.folder / "cc_config.xml"
    config.write_text(config.read_text().replace("_on_exit>1<", "_on_exit>0<"))

    assert retime(host, "fix", "--json", *SPEEDS).json["restarted"]

    assert_whole(host)


@pytest.mark.parametrize("version", [CUDA, CPU], ids=["gpu", "cpu"])
def test_unsaved_work_defers_the_fix(make_host, retime, undisturbed, version, client_version):
    host = make_host(Project("alpha", [Task("a"), Task("careless", version, checkpoint=None)]))
    host.start()
    wait_for_unsaved_work(host, "careless", 5)

    outcome = undisturbed(
        host, lambda: retime(host, "fix", "--json", "--max-loss", 4, "--wait", 1, *SPEEDS))

    assert (outcome.code, outcome.json["outcome"]) == (75, "deferred")
    message = outcome.json["error"]["message"]
    assert "by careless, which has never checkpointed" in message
    assert "a could be aborted after 200 s" in message


@pytest.mark.slow
def test_the_fix_waits_for_a_checkpoint(make_host, retime):
    host = make_host(Project("alpha", [Task("a", checkpoint=20)]))
    host.start()
    wait_for_unsaved_work(host, "a", 9)

    assert retime(host, "fix", "--max-loss", 8, *SPEEDS).code == 0

    host.wait_until_running("a")
    before, after = host.runs("a")
    assert before.checkpoints and after.resumed_from > 0


def test_a_dry_run_shows_the_plan_and_what_would_block_it(make_host, retime, undisturbed):
    host = make_host(Project("alpha", [Task("a")]))
    host.start("--launched_by_manager")

    outcome = undisturbed(host, lambda: retime(host, "fix", "--json", "--dry-run", *SPEEDS))

    assert (outcome.code, outcome.json["outcome"]) == (0, "would-change")
    assert {change["field"] for change in outcome.json["changes"]} == {"flops", "rsc_fpops_bound"}
    assert "restart-blocked" in codes(outcome)
    assert not (host.folder / "retime").exists()


def test_a_client_of_the_managers_is_refused(make_host, retime, undisturbed):
    host = make_host(Project("alpha", [Task("a")]))
    host.start("--launched_by_manager")

    outcome = undisturbed(host, lambda: retime(host, "fix", *SPEEDS))

    assert outcome.code == 69 and "exit the Manager" in outcome.stderr


def replacing(old, new):
    return lambda path: path.write_text(path.read_text().replace(old, new))


@pytest.mark.parametrize("pattern, damage", [
    ("projects/*/app_info.xml", replacing(">200<", ">201<")),
    ("projects/*/app_info.xml", replacing("<executable/>", "<url>http://127.0.0.1/</url>")),
    ("projects/*/app_info.xml", Path.unlink),
    ("account_*beta.xml", Path.unlink),
    ("account_*beta.xml", replacing("</account>", "")),
    ("cc_config.xml", replacing("_wsl>0", "_wsl>1")),
], ids=["version", "url", "no-app-info", "no-account", "cut-account", "forbidden"])
def test_a_restart_that_would_discard_tasks_is_refused(make_host, retime, undisturbed, pattern,
                                                       damage):
    version = replace(CUDA, number=200, plan_class="cuda_wsl")
    host = make_host(Project("alpha", [Task("a")]),
                     Project("beta", [Task("b", version)], anonymous=True),
                     options={"dont_use_wsl": 0})
    host.start()
    damage(next(host.folder.glob(pattern)))

    outcome = undisturbed(host, lambda: retime(host, "fix", *SPEEDS))

    assert outcome.code == 69 and "would make it discard" in outcome.stderr


def test_a_second_run_finds_the_lock_held(make_host, retime, undisturbed, cleanup):
    host = make_host(Project("alpha", [Task("a")]))
    host.start()
    folder = os.open(host.folder, os.O_RDONLY)
    cleanup.callback(os.close, folder)
    fcntl.flock(folder, fcntl.LOCK_EX)

    assert undisturbed(host, lambda: retime(host, "fix", *SPEEDS)).code == 75
    assert retime(host, "status").code == 0


def test_a_wrong_password_is_reported_but_not_shown(make_host, retime, undisturbed):
    host = make_host(Project("alpha", [Task("a")]))
    host.start()
    (host.folder / "gui_rpc_auth.cfg").write_text("not-the-secret\n")

    outcome = undisturbed(host, lambda: retime(host, "fix", *SPEEDS))

    assert outcome.code == 77 and "gui_rpc_auth.cfg" in outcome.stderr
    assert "secret" not in outcome.stderr


def test_equal_cards_need_no_restart_unless_forced(make_host, retime, undisturbed):
    host = make_host(Project("alpha", [Task("a", estimate=40)]), cards=[GTX_460, GTX_460])
    host.start()

    assert undisturbed(host, lambda: retime(host, "fix", "--json")).json["changes"] == []

    assert retime(host, "fix", "--json", "--force").json["restarted"]
    assert host.rpc.state().limit("a") == 400


def test_wrong_estimates_justify_one_restart_a_day(make_host, retime):
    host = make_host(Project("alpha", [Task("a", limit=20000)], dcf=6))
    host.start()
    assert retime(host, "fix", "--json", *SPEEDS).json["restarted"]
    pid = host.pid()

    # Against these speeds, the estimates are off by more than twice again.
    outcome = retime(host, "fix", "--json", "--speed", "nvidia:0=100", "--speed", "nvidia:1=100")

    assert "estimate-off" in codes(outcome) and outcome.json["outcome"] == "unchanged"
    assert host.pid() == pid


def test_progress_shows_a_risk_that_the_cards_do_not(make_host, retime):
    slow = Task("slow", elapsed=100, progress=0.1, work=1000)
    silent = Task("silent", elapsed=30, reports_progress=False)
    host = make_host(Project("alpha", [slow, silent]), cards=[GTX_460, GTX_460])
    host.start()
    host.wait_until_running("slow", "silent")

    report = retime(host, "fix", "--json").json

    assert [(risk["task"], risk["basis"]) for risk in report["at_risk"]] == [("slow", "progress")]
    state = host.rpc.state()
    assert state.limit("slow") > 9000 and state.limit("silent") == 200


def test_a_horizon_puts_the_restart_off_and_says_until_when(make_host, retime):
    started = Task("a", elapsed=1, progress=0.1, work=3600, limit=20000, estimate=2000)
    host = make_host(Project("alpha", [started]), exclusions=[Exclusion("alpha", device=0)])
    host.start()
    host.wait_until_running("a")
    host.contact_server("alpha", tasks=[Task("new", limit=9000, estimate=900)])
    wait_until(lambda: "new" in host.saved_state().tasks())

    early = retime(host, "fix", "--json", "--horizon", 3600, *SPEEDS).json

    assert (early["outcome"], len(early["at_risk"])) == ("unchanged", 2)
    assert early["next_run_within_s"] == pytest.approx(6000)
    assert "needed within 100 min" in retime(host, "fix", "--horizon", 3600, *SPEEDS).stdout
    assert retime(host, "fix", "--json", "--horizon", 7200, *SPEEDS).json["restarted"]
