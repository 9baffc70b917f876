"""doctor --apply, and its undo."""

import dataclasses
import itertools
import os
import signal

import pytest

from rig import Exclusion, Project, Task, wait_until
from rig.cards import GTX_1070_TI, V100
from rig.checks import (assert_never_moved, assert_whole, codes, contents, finding,
                        wait_for_unsaved_work)
from rig.faults import FAILURE, Fault, Request, SystemCall
from rig.mixed_cuda import CARDS, CUDA100, CUDA120, EQUAL_SPEEDS, project
from rig.solitude import alone, start_on_all

APPLY = ("doctor", "--apply", "--json", *EQUAL_SPEEDS)


def test_a_running_client_obeys_and_forgets_the_rule(make_host, retime, client_version):
    host = make_host(project(suspended=True), **CARDS)
    config = host.folder / "cc_config.xml"
    original = config.read_bytes()
    host.start("--allow_multiple_clients")
    client = host.pid()

    outcome = retime(host, *APPLY)

    assert (outcome.json["outcome"], outcome.json["restarted"]) == ("changed", False)
    assert "every version" in finding(outcome, "rule-covers-all-versions")["message"]
    host.rpc.resume("task1")
    host.rpc.resume("task0")
    wait_until(lambda: any(result.elapsed > 3 for result in host.rpc.results().values()))
    assert {run.card for task in ("task0", "task1") for run in host.runs(task)} == {0}
    again = retime(host, *APPLY)
    assert (again.json["outcome"], codes(again)) == ("unchanged", {"card-idle"})

    undone = retime(host, "undo", "--json")

    assert [rule["action"] for rule in undone.json["rules"]] == ["remove"]
    assert sorted(host.wait_until_running("task0", "task1").values()) == [0, 1]
    assert (config.read_bytes(), host.pid()) == (original, client)
    assert retime(host, "undo", "--json").json["outcome"] == "unchanged"
    assert_whole(host)


def has_rule_in_force(host):
    """The client lists its exclusions each time that it reads them."""
    return "excluded GPU" in "\n".join(host.rpc.messages()).split("Re-reading")[-1]


@pytest.mark.parametrize("how", [signal.SIGKILL, FAILURE], ids=["kill", "failure"])
def test_the_next_run_mends_one_that_broke_off(make_host, retime, how):
    host = make_host(project(suspended=True), **CARDS)
    config = host.folder / "cc_config.xml"
    original = config.read_bytes()
    host.start()
    # The client reads a temporary file first, and only then is the real one replaced.
    points = [SystemCall("rename.*", "cc_config.xml"),
              SystemCall("rename.*", "cc_config.xml.retime-new"),
              Request("<read_cc_config/>"), Request("<read_cc_config/>", sent=True),
              SystemCall("rename.*", "cc_config.xml.retime-original"),
              SystemCall("rename.*", "cc_config.xml.retime-new", second=True)]

    for point, command in itertools.product(points, [APPLY, ("undo",)]):
        fault = Fault(host, point, how)
        retime(host, *command, prefix=fault.prefix)
        assert fault.has_struck(), point

        assert retime(host, *command).code == 0, point
        assert has_rule_in_force(host) == (command is APPLY), point
        assert config.read_text().count("<exclude_gpu>") == (command is APPLY), point
    assert config.read_bytes() == original


def test_a_rule_that_cannot_be_written_is_not_left_in_force(make_host, retime, unprivileged_uid):
    host = make_host(project(suspended=True), uid=unprivileged_uid, **CARDS)
    link, real = host.folder / "cc_config.xml", host.root / "roots.xml"
    link.rename(real)
    os.chown(real, 0, 0)
    link.symlink_to(real)
    host.start()

    assert retime(host, *APPLY).code == 77
    assert link.is_symlink() and not has_rule_in_force(host)


def test_no_rule_counts_on_a_card_that_awaits_a_restart(make_host, retime, client_version):
    """The V100 is the only card that this client uses, whatever the file has come to say."""
    host = make_host(project(CUDA100, spare=[CUDA120], suspended=True), cards=[GTX_1070_TI, V100])
    host.start()
    wait_until(lambda: "<coproc_cuda>" in host.state_file.read_text())
    config = host.folder / "cc_config.xml"
    config.write_text(config.read_text().replace("</options>",
                                                 "<use_all_gpus>1</use_all_gpus></options>"))

    outcome = retime(host, *APPLY)

    assert "restart-needed" in codes(outcome) and outcome.json["rules"] == []
    host.stop()
    host.start()
    wait_until(lambda: "<count>2</count>" in host.state_file.read_text())
    outcome = retime(host, *APPLY)
    assert "restart-needed" not in codes(outcome) and has_rule_in_force(host)


def test_a_task_that_runs_on_the_card_carries_on(make_host, retime, client_version):
    host = make_host(project(CUDA100, spare=[CUDA120]), **CARDS)
    host.start()
    cards = host.wait_until_running("task0", "task1")

    outcome = retime(host, *APPLY)

    assert "is still on that card" in finding(outcome, "rule-covers-all-versions")["evidence"][0]
    host.wait_for_checkpoint("task1")
    host.wait_for_checkpoint("task1")
    assert_never_moved(host, cards)
    assert [len(host.runs(task)) for task in cards] == [1, 1]


@pytest.mark.parametrize("checkpoint, code", [(1, 0), (None, 75)], ids=["done", "deferred"])
def test_a_rule_does_not_stand_in_the_way_of_its_own_undo(make_host, retime, checkpoint, code):
    host = make_host(project(CUDA100, spare=[CUDA120], checkpoint=checkpoint, limit=1e4,
                             estimate=1e4), **CARDS)
    assert retime(host, "fix", "--json", *EQUAL_SPEEDS).json["changed"]
    host.start()
    cards = host.wait_until_running("task0", "task1")
    retime(host, *APPLY)
    wait_for_unsaved_work(host, "task1", 4)

    outcome = retime(host, "undo", "--json", "--max-loss", 3, "--wait", 3 if code else 60)

    assert (outcome.code, outcome.json["changed"]) == (code, True)
    assert "exclude_gpu" not in (host.folder / "cc_config.xml").read_text()
    assert bool(outcome.json["changes"]) == outcome.json["restarted"] == (code == 0)
    assert_never_moved(host, cards)


def test_it_writes_through_debians_link(make_host, retime, unprivileged_uid):
    host = make_host(project(suspended=True), uid=unprivileged_uid, **CARDS)
    link, real = host.folder / "cc_config.xml", host.root / "etc/cc_config.xml"
    real.parent.mkdir(0o755)
    link.rename(real)
    link.symlink_to(real)
    real.chmod(0o664)
    before = contents(real.parent)
    host.start()

    assert retime(host, *APPLY).code == 0

    assert link.is_symlink() and "<exclude_gpu>" in real.read_text()
    assert contents(real.parent)["cc_config.xml"][1:] == before["cc_config.xml"][1:]
    assert any("excluded GPU" in line for line in host.rpc.messages())
    assert retime(host, "undo").code == 0
    assert link.is_symlink() and contents(real.parent) == before


def test_a_link_does_not_lead_root_to_a_file_of_roots(make_host, retime, unprivileged_uid):
    host = make_host(project(), uid=unprivileged_uid, **CARDS)
    link, real = host.folder / "cc_config.xml", host.root / "roots.xml"
    link.rename(real)
    os.chown(real, 0, 0)
    link.symlink_to(real)
    before = real.read_bytes()

    outcome = retime(host, *APPLY)

    assert (outcome.code, outcome.json["changed"], real.read_bytes()) == (77, False, before)


@alone
def test_each_owners_client_gets_its_rule_under_all(make_host, unprivileged_uid):
    hosts = [make_host(project(suspended=True), uid=uid, **CARDS)
             for uid in (unprivileged_uid, unprivileged_uid - 1)]
    for host in hosts:
        host.start()

    for command, in_force in (["doctor"], False), (["doctor", "--apply"], True), (["undo"], False):
        assert start_on_all(hosts[0].root, *command).finish().code == 0
        assert [has_rule_in_force(host) for host in hosts] == [in_force] * 2


def test_a_dry_run_writes_nothing(make_host, retime):
    host = make_host(project(), **CARDS)
    before = contents(host.folder)

    outcome = retime(host, *APPLY, "--dry-run", "--detailed-exit-code")

    assert (outcome.code, outcome.json["outcome"]) == (2, "would-change")
    assert contents(host.folder) == before


def test_undo_leaves_the_users_own_rules_and_later_edits(make_host, retime):
    host = make_host(project(), Project("beta", [Task("b")]),
                     exclusions=[Exclusion("beta", 1, "nvidia", "search")], **CARDS)
    config = host.folder / "cc_config.xml"
    expected = config.read_text().replace("<ncpus>8", "<ncpus>4")
    retime(host, *APPLY)
    # BOINC Manager writes a line for each field.
    config.write_text(config.read_text().replace("<ncpus>8", "<ncpus>4").replace("><", ">\n  <"))

    assert "Took 1 rule out of" in retime(host, "undo").stdout
    assert config.read_text() == expected


def test_a_file_that_the_client_cannot_read_is_left_alone(make_host, retime):
    host = make_host(project(), **CARDS)
    config = host.folder / "cc_config.xml"
    config.write_text(config.read_text().replace("</cc_config>", "<cc_config>"))
    before = contents(host.folder)

    outcome = retime(host, *APPLY)

    assert outcome.code == 65 and "cc_config.xml, line" in outcome.json["error"]["message"]
    assert contents(host.folder) == before


NEITHER = dataclasses.replace(CUDA120, cuda_code=(86,))


@pytest.mark.parametrize("alpha, exclusions", [
    (project(NEITHER), []),
    (project(), [Exclusion("alpha", 0)]),
    (project(spare=[dataclasses.replace(CUDA100, gpus=2)]), []),
    (project(spare=[dataclasses.replace(CUDA100, cuda_code=(50,))]), [Exclusion("alpha", 0)]),
], ids=["no card fits", "the other is excluded", "a version needs both", "two versions fail"])
def test_an_app_never_loses_its_last_card(make_host, retime, alpha, exclusions):
    host = make_host(alpha, exclusions=exclusions, **CARDS)
    before = (host.folder / "cc_config.xml").read_bytes()

    outcome = retime(host, *APPLY)

    assert "no exclude_gpu rule is proposed" in outcome.json["findings"][-1]["remedy"]
    assert (outcome.json["outcome"], outcome.json["rules"]) == ("unchanged", [])
    assert (host.folder / "cc_config.xml").read_bytes() == before


def test_no_rule_forces_another_version_onto_a_card_that_it_cannot_use(make_host, retime):
    volta = dataclasses.replace(CUDA100, cuda_code=(70,))
    host = make_host(project(spare=[volta]), cards=[GTX_1070_TI, V100], options=CARDS["options"])

    outcome = retime(host, *APPLY)

    assert [each["code"] for each in outcome.json["findings"]] == ["no-kernel-image"] * 2
    assert outcome.json["rules"] == []
