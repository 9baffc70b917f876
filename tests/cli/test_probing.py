"""How the product treats its probe programs, with scripted ones in their place."""

import json
import os
import shlex
import sqlite3
import subprocess

import pytest

from rig import programs
from rig.command import Command

CARDS = [{"index": 0, "name": "GeForce GT 430", "pci": "0000:02:00", "smi_index": 1,
          "uuid": "GPU-b", "vendor": "nvidia", "kind": "gpu"},
         {"index": 1, "name": "GeForce GTX 460", "pci": "0000:01:00", "smi_index": 0,
          "uuid": "GPU-a", "vendor": "nvidia", "kind": "gpu"}]


def says(**fields):
    return "echo noise from the driver; echo " + shlex.quote(json.dumps({"protocol": 1, **fields}))


def measures(index, gflops, doubts=(), notes=()):
    return says(device=CARDS[index], fp32={"rate": gflops * 1e9, "noise": 0.004, "peak": 1e12},
                fp64=None, memory={"rate": gflops * 1e8}, doubts=doubts, notes=notes)


SLOW, FAST = measures(0, 130), measures(1, 900)


@pytest.fixture
def install(probes):
    def install_probe(backend, slow=SLOW, fast=FAST):
        program = probes / f"boinc-retime-probe-{backend}"
        program.write_text(
            f'#!/bin/sh\necho "{backend} $*$CUDA_VISIBLE_DEVICES" >>{probes}/calls\ncase $* in\n'
            f"--list) {says(devices=CARDS)};;\n*0) {slow};;\n*1) {fast};;\nesac\n")
        program.chmod(0o755)

    return install_probe


def measurements(probes):
    return sorted(line for line in (probes / "calls").read_text().splitlines() if "device" in line)


def speeds(outcome):
    return [(device["source"], device["fp32_gflops"]) for device in outcome.json["devices"]]


def test_a_probe_that_measured_nothing_says_why_and_is_not_asked_for_again(run, install):
    assert "boinc-retime probe" in run("status").stdout

    probed = run("probe")

    assert probed.code == 0
    assert "no card could be measured. The host is still protected" in probed.words
    for shown in probed.words, run("status").words:
        assert "boinc-retime-probe-cuda is not installed" in shown
    for later in run("status"), run("fix", "--dry-run"), run("fix"), run("setup", "--dry-run"):
        assert "boinc-retime probe" not in later.words and "to measure" not in later.words
    assert "cannot be measured, so use the watcher" in run("status", "--format", "nagios").stdout
    install("cuda")
    assert "could" not in run("probe").stdout + run("status").stdout


def test_cards_are_tied_by_address_whatever_the_environment_hides(run, install, probes):
    install("cuda")

    fast, slow = run("probe", "--json", env={"CUDA_VISIBLE_DEVICES": "1"}).json["devices"]

    assert measurements(probes) == ["cuda --device 0", "cuda --device 1"]
    assert fast.items() >= {"id": "nvidia:0", "fp32_gflops": 900, "cuda_ordinal": 1, "smi_index": 0,
                            "uuid": "GPU-a", "share_of_peak": 0.9, "noise": 0.004}.items()
    assert (slow["id"], slow["fp32_gflops"], slow["fp64_gflops"]) == ("nvidia:1", 130, None)


def test_speeds_are_cached_until_the_driver_changes(run, install, probes, sample):
    install("cuda")
    assert speeds(run("fix", "--json")) == [("measured", 900), ("measured", 130)]
    assert run("fix", "--json").json["outcome"] == "unchanged"
    assert speeds(run("status", "--json")) == [("measured", 900), ("measured", 130)]
    assert len(measurements(probes)) == 2

    listing = sample / "coproc_info.xml"
    listing.write_text(listing.read_text().replace("<drvVersion>", "<drvVersion>9"))

    assert [source for source, _ in speeds(run("status", "--json"))] == ["nominal"] * 2
    run("fix")
    assert len(measurements(probes)) == 4


def test_notes_are_shown_and_cached_with_their_own_measurement(run, install, sample):
    def notes(command):
        devices = run(command, "--json").json["devices"]
        assert {(device["source"], device["doubtful"]) for device in devices} == {
            ("measured", False)}
        return [device["notes"] for device in devices]

    said = ["could not tell whether other processes use the card", "a second note"]
    install("cuda", fast=measures(1, 900, notes=said))
    assert notes("probe") == notes("status") == [said, []]
    assert f"nvidia:0: {said[0]}" in run("status").stdout

    install("cuda", slow=measures(0, 130, notes=["no FP64"]))
    assert notes("probe") == notes("status") == [[], ["no FP64"]]

    with sqlite3.connect(sample / "retime/retime.db") as store:  # as if 0.1.0 measured again
        store.execute("UPDATE speeds SET measured_at = measured_at + 1")
    assert notes("status") == [[], []]


def test_cards_are_measured_at_the_same_time(run, install, probes):
    def meeting(mine, theirs):
        return f"touch {probes}/{mine}; until [ -e {probes}/{theirs} ]; do sleep 0.05; done; "

    install("cuda", slow=meeting("a", "b") + SLOW, fast=meeting("b", "a") + FAST)

    assert speeds(run("probe", "--json")) == [("measured", 900), ("measured", 130)]


@pytest.mark.parametrize("script, reason", [
    ("sleep 600", "did not finish in time"), ("kill -SEGV $$", "was killed by signal 11"),
    ("echo nonsense", "printed no result"), (says(error="no kernel image"), "no kernel image"),
    (measures(0, 0), "impossible fp32 rate"), (FAST, "renumbered"),
    (measures(0, 3e6), "impossible fp32 rate"),
    (measures(0, 0.001, doubts=["it varies"]), "0.001 GFLOPS cannot be right: it varies")],
    ids=["hang", "crash", "nonsense", "error", "zero", "wrong-card", "huge", "tiny-and-doubtful"])
def test_a_bad_card_falls_back_alone_with_the_reason(run, install, script, reason):
    install("cuda", slow=script)

    outcome = run("fix", "--json", "--probe-timeout", 5)

    assert outcome.json["changed"]
    assert speeds(outcome) == [("measured", 900), ("nominal", 268.8)]
    assert reason in outcome.json["devices"][1]["reason"]
    assert max(change["new"] / change["old"] for change in outcome.json["changes"]) < 100


def test_opencl_takes_over_for_all_when_cuda_cannot_serve_one(run, install):
    install("cuda", slow=says(error="no kernel image"))
    install("opencl")

    devices = run("probe", "--json").json["devices"]

    assert [device["backend"] for device in devices] == ["opencl"] * 2


def test_a_doubtful_figure_is_marked_not_cached_and_not_trusted(run, install):
    install("cuda", fast=measures(1, 140, doubts=["another process is using the card"]))

    outcome = run("fix", "--json")

    assert outcome.json["devices"][0]["doubtful"]
    assert "another process" in outcome.json["devices"][0]["reason"]
    bounds = [change for change in outcome.json["changes"] if change["field"] == "rsc_fpops_bound"]
    assert min(change["new"] / change["old"] for change in bounds) > 6
    assert [source for source, _ in speeds(run("status", "--json"))] == ["nominal", "measured"]


def test_a_given_speed_is_not_probed(run, install, probes):
    install("cuda")

    assert speeds(run("fix", "--json", "--speed", "nvidia:1=99")) == [
        ("measured", 900), ("given", 99)]
    assert measurements(probes) == ["cuda --device 1"]


def test_without_any_probe_speeds_are_nominal_and_say_why(run):
    outcome = run("fix", "--json")

    assert speeds(outcome) == [("nominal", 907.2), ("nominal", 268.8)]
    assert "probe-cuda is not installed" in outcome.json["devices"][0]["reason"]


def test_probe_works_without_boinc(tmp_path):
    # With its own processes and an empty /var/lib, it cannot find a client of this machine's.
    alone = ["unshare", "--map-root-user", "--mount-proc", "--pid", "--fork", "sh", "-c",
             'mount -t tmpfs tmpfs /var/lib && exec "$@"', "-"]
    if subprocess.run([*alone, "true"], capture_output=True).returncode != 0:
        pytest.skip("no namespace can be had to hide this machine's own BOINC")
    env = {"PATH": os.defpath, "HOME": str(tmp_path), **programs.UNCONFIGURED}

    outcome = Command([programs.product(), "probe", "--include-cpu", "--json",
                       "--probe-timeout", 100], launcher=alone, env=env).finish()

    cpu = next(device for device in outcome.json["devices"] if device["id"] == "cpu:0")
    assert (cpu["source"], cpu["backend"], outcome.json["data_dir"]) == ("measured", "opencl", None)
    assert min(cpu["fp32_gflops"], cpu["fp64_gflops"], cpu["memory_gb_per_s"]) > 0
    assert Command([programs.product(), "fix"], launcher=alone, env=env).finish().code == 66
