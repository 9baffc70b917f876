"""The commands, JSON fields and exit codes that scripts rely on."""

import os
import pty
import re
import shutil
import sqlite3
import subprocess
import tempfile
from contextlib import closing, suppress
from pathlib import Path

import pytest

from rig import programs
from rig.checks import SPEEDS, codes, contents
from rig.command import Command

COMMANDS = ["setup", "status", "probe", "fix", "undo", "watch", "log", "history", "doctor", "move",
            "config"]


def test_the_json_document(run):
    report = run("fix", "--json", *SPEEDS).json

    assert {key: report[key] for key in ("schema", "outcome", "changed", "restarted", "error")} == {
        "schema": 1, "outcome": "changed", "changed": True, "restarted": False, "error": None}
    assert report["devices"][1].items() >= {
        "id": "nvidia:1", "name": "GeForce GT 430", "source": "given", "fp32_gflops": 100,
        "fp64_gflops": None, "memory_gb_per_s": None}.items()
    assert {
        "project": "https://primes.example/", "target": "sieve_7310", "field": "rsc_fpops_bound",
        "old": 1.71e15, "new": pytest.approx(7 * 1.71e15),
        "reason": "10 times the 2.2 h that the task may need on nvidia:1"} in report["changes"]
    assert {tuple(finding) for finding in report["findings"]} == {
        ("code", "severity", "message", "evidence", "remedy")}


def test_status_before_and_after(run):
    before = run("status", "--json", *SPEEDS)
    assert len(before.json["at_risk"]) == 8
    assert codes(before) == {"limit-too-short", "estimate-off"}
    assert before.json["apps"][0]["headroom"] == pytest.approx({"nvidia:0": 10, "nvidia:1": 10 / 7})
    assert re.search(r"prime_sieve 1\.00 \(cuda23\) +4 +\d+ min +4 +10\.0 +! 1\.4\n",
                     run("status", *SPEEDS).stdout)

    run("fix", *SPEEDS)

    after = run("status", "--json", *SPEEDS).json
    assert after["at_risk"] == after["findings"] == []
    assert after["apps"][0]["headroom"] == pytest.approx({"nvidia:0": 70, "nvidia:1": 10})


def test_verbose_has_the_values_behind_the_times(run):
    assert "rsc_fpops_bound" not in run("fix", "--dry-run", *SPEEDS).stdout
    assert re.search(r"rsc_fpops_bound +sieve_7313 +1\.71e\+15 +1\.197e\+16 ",
                     run("fix", "--dry-run", "--verbose", *SPEEDS).stdout)


def test_a_dry_run_gives_the_same_plan_and_writes_nothing(run, sample):
    before = contents(sample)

    dry = run("fix", "--json", "--dry-run", "--detailed-exit-code", *SPEEDS)

    assert (dry.code, dry.json["outcome"], dry.json["changed"]) == (2, "would-change", False)
    for command in set(COMMANDS) - {"watch", "move"}:
        assert run(command, "--dry-run").code == 0
    assert contents(sample) == before
    assert run("fix", "--json", *SPEEDS).json["changes"] == dry.json["changes"]


def test_the_original_is_backed_up_and_undo_gives_it_back(run, sample):
    state = sample / "client_state.xml"
    state.write_bytes(original := state.read_bytes().replace(b"\n", b"\r\n"))
    state.chmod(0o640)

    assert run("fix", "--quiet", *SPEEDS).stdout == ""
    assert [path.read_bytes() for path in sample.glob("retime/client_state.*.xml")] == [original]
    assert state.read_bytes() != original and state.stat().st_mode & 0o777 == 0o640

    run("undo")
    assert state.read_bytes() == original


@pytest.mark.parametrize("half, undone", [("--limits", {"changes"}), ("--rules", {"rules"})])
def test_undo_can_do_one_half(run, sample, half, undone):
    rule = ("<exclude_gpu><url>https://primes.example/</url><type>NVIDIA</type>"
            "<device_num>1</device_num><app>prime_sieve</app></exclude_gpu>")
    run("fix", *SPEEDS)
    config = sample / "cc_config.xml"
    config.write_text(config.read_text().replace("</options>", rule + "</options>"))
    with closing(sqlite3.connect(sample / "retime/retime.db")) as store, store:
        store.execute("INSERT INTO rules (rule) VALUES (?)", [rule.encode()])

    def halves(outcome):
        return {key for key in ("changes", "rules") if outcome.json[key]}

    assert halves(run("undo", "--json", half)) == undone
    assert halves(run("undo", "--json")) == {"changes", "rules"} - undone


@pytest.mark.parametrize("options", [
    ["--nonsense"], ["extra"], ["--speed", "nvidia:1"], ["--speed", "cuda:0=1"],
    ["--speed", "nvidia:0=0"], ["--speed", "nvidia:0=nan"], ["--speed", "nvidia:0=1,5"],
    ["--speed", "nvidia:2=100"], ["--headroom", "0.5"], ["--headroom", "2", "--min-headroom", "3"],
    ["--wait", "-1"], ["--wait", "10x"], ["--stop-command", "true"], ["--data-dir", ""]],
    ids=" ".join)
def test_bad_usage(run, sample, options):
    before = contents(sample)

    outcome = run("fix", *options, "--json")

    assert (outcome.code, outcome.json["outcome"]) == (64, "failed")
    assert outcome.json["error"]["message"]
    assert contents(sample) == before


@pytest.mark.parametrize("mode", [0o700, 0o755], ids=["closed", "readable"])
def test_another_user_is_told_to_use_sudo_and_given_no_diagnosis(run, sample, unprivileged_uid,
                                                                 mode):
    run("fix", *SPEEDS)
    sample.chmod(mode)

    def as_another(*words):
        return Command([programs.product_for_anyone(Path(top)), *words, "--data-dir", folder],
                       env=programs.UNCONFIGURED, user=unprivileged_uid, group=unprivileged_uid,
                       extra_groups=[]).finish()

    with tempfile.TemporaryDirectory() as top:
        os.chmod(top, 0o755)
        folder = shutil.copytree(sample, f"{top}/data")
        for command in "status", "doctor", "history", "fix", "undo", "probe":
            outcome = as_another(command)
            assert (outcome.code, outcome.stdout, outcome.stderr.count("\n")) == (77, "", 2)
            assert f"sudo boinc-retime {command}" in outcome.stderr
        assert as_another("doctor", "--json").json["findings"] == []
        if mode == 0o755:
            assert "records-unreadable" in codes(as_another("status", "--json"))


def test_no_data(run, sample):
    assert run("fix", "--data-dir", sample / "absent").code == 66
    (sample / "client_state.xml").unlink()
    outcome = run("fix")
    assert outcome.code == 66 and f"no client_state.xml in {sample}" in outcome.stderr


@pytest.mark.parametrize("name", ["client_state.xml", "coproc_info.xml"])
def test_a_damaged_file_is_named_and_nothing_changes(run, sample, name):
    os.truncate(sample / name, 1000)
    before = contents(sample)

    outcome = run("fix", "--quiet", *SPEEDS)

    assert (outcome.code, outcome.stdout) == (65, "")
    assert f"{sample / name}, line " in outcome.stderr
    assert contents(sample) == before


def test_input_beyond_the_limits_is_refused(run, sample):
    state = sample / "client_state.xml"
    state.write_text("<client_state>\n<project></project>\n" + "<result></result>\n" * 500_001
                     + "</client_state>\n")
    too_many = run("fix")
    os.truncate(state, (512 << 20) + 1)
    too_large = run("fix")

    assert too_many.code == 65 and "limit of 500000 tasks" in too_many.stderr
    assert too_large.code == 65 and "limit of 512 MiB" in too_large.stderr


def test_names_stay_text(run, sample):
    state = sample / "client_state.xml"
    state.write_bytes(state.read_bytes().replace(b"sieve_7310", b'{0}%s"\x1b[2J\xe9\xc2\x9b'))

    assert '{0}%s"\\x1b[2J\\xe9\\xc2\\x9b' in run("status").stdout
    outcome = run("fix", "--json")
    assert outcome.stdout.isascii()
    assert '{0}%s"\x1b[2J\ufffd\x9b' in [change["target"] for change in outcome.json["changes"]]
    assert len(run("undo", "--json").json["changes"]) == len(outcome.json["changes"])


def on_a_terminal(words, stream, **variables):
    ours, theirs = pty.openpty()
    subprocess.run([programs.product(), *words], env={**os.environ, **variables}, check=True,
                   **{"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL, stream: theirs})
    os.close(theirs)
    shown = b""
    with suppress(OSError):  # a terminal's way of saying that there is no more
        while more := os.read(ours, 4096):
            shown += more
    os.close(ours)
    return shown


def test_colour_is_for_a_terminal_and_can_be_refused(run, sample):
    def status(**variables):
        return on_a_terminal(["status", "--data-dir", sample], "stdout",
                             **{"TERM": "xterm", "NO_COLOR": "", **variables})

    assert status().startswith(b"\033[1;31mNot protected\033[0m: ")
    assert b"\033" not in status(NO_COLOR="1") + status(TERM="dumb") + run("status").stdout.encode()


def test_progress_shows_on_a_terminal_only(run, sample, probes):
    shown = on_a_terminal(["probe", "--data-dir", sample, "--probe-dir", probes], "stderr")

    assert b"Looking for the cards..." in shown and shown.endswith(b"\r\033[K")
    assert run("probe").stderr == ""
