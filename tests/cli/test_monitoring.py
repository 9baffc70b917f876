"""--format, with the monitors' own programs as the readers wherever values are checked."""

import fcntl
import json
import os
import random
import re
import shutil
import sqlite3
import subprocess
import time
from contextlib import closing

import pytest

from rig import monitors, programs
from rig.checks import SPEEDS, codes, contents
from rig.command import Command

PACKAGING = programs.REPOSITORY / "packaging"
FORMATS = ["prometheus", "nagios", "classad"]
needs_monitors = pytest.mark.slow

HOSTILE = b'{0}%s "}, a="1"} 1 \\" \\n | x=1; $(A) # \'\xc3\xa9 \n\r\x1b[2J\x7f\xe9\xc2\x9b \\'
SHOWN = '{0}%s "}, a="1"} 1 \\" \\n | x=1; $(A) # \'é \\x0a\\x0d\\x1b[2J\\x7f\\xe9\\xc2\\x9b \\'


@pytest.fixture
def exporter(tmp_path, cleanup):
    return monitors.NodeExporter(tmp_path, cleanup)


@pytest.fixture
def hostile_folder(sample):
    """The sample, with that name for its folder, a card, a project and its first tasks at risk."""
    for file in sample.glob("*.xml"):
        file.write_bytes(re.sub(rb"(?<=>)(GeForce GT 430|Primes)(?=<)|sieve_7310",
                                lambda _: HOSTILE, file.read_bytes()))
    return sample.rename(sample.with_name(os.fsdecode(HOSTILE)))


@pytest.fixture
def alone(tmp_path, probes):
    """Runs the product with its own processes, and with tmp_path/lib, at first empty, as /var/lib.

    As under a startd, HOME names a folder that it may not enter.
    """
    (tmp_path / "lib").mkdir()
    (tmp_path / "home").mkdir(mode=0)
    launcher = ["unshare", "--map-root-user", "--mount-proc", "--pid", "--fork", "sh", "-c",
                'mount --bind "$0" /var/lib && exec setpriv --bounding-set=-all "$@"',
                tmp_path / "lib"]
    if subprocess.run([*launcher, "true"], capture_output=True).returncode != 0:
        pytest.skip("no namespace can be had to hide this machine's own BOINC")
    env = {**programs.UNCONFIGURED, "PATH": os.defpath, "HOME": str(tmp_path / "home")}
    return lambda *words: Command([programs.product(), *words, "--probe-dir", probes], launcher,
                                  env=env).finish()


def install_probe(probes, cards, doubts=()):
    """Each card is a name and its GFLOPS. The last has the doubts."""
    devices = [{"index": index, "name": name, "pci": f"0000:{index + 1:02x}:00",
                "uuid": f"GPU-{index}", "vendor": "nvidia", "kind": "gpu"}
               for index, (name, _) in enumerate(cards)]
    replies = {"--list": {"devices": devices}}
    for device, (_, gflops) in zip(devices, cards):
        replies[f"--device {device['index']}"] = {
            "device": device, "fp32": {"rate": gflops * 1e9}, "fp64": {"rate": gflops * 1e9 / 8},
            "memory": {"rate": gflops * 1e8}, "doubts": doubts if device is devices[-1] else []}
    for request, reply in replies.items():
        (probes / request).write_text(json.dumps({"protocol": 1, **reply}))
    program = probes / "boinc-retime-probe-cuda"
    program.write_text(f'#!/bin/sh\necho "$*" >>{probes}/calls\nexec /bin/cat "{probes}/$*"\n')
    program.chmod(0o755)


def value_of(samples, name, /, **labels):
    value, = (value for found, value in samples[name] if found.items() >= labels.items())
    return value


def in_store(sample, *statements):
    with closing(sqlite3.connect(sample / "retime/retime.db")) as database, database:
        for statement in statements:
            database.execute(statement)


def last_success(run):
    samples = monitors.samples_in(run("status", "--format", "prometheus").stdout)
    return value_of(samples, "last_success_timestamp_seconds")


def test_only_a_real_fix_that_ends_well_is_a_success(run, sample):
    run("fix", "--dry-run", *SPEEDS)
    run("fix", "--speed", "nvidia:7=1")
    run("undo")
    assert last_success(run) == 0

    start = int(time.time())
    run("fix", *SPEEDS)
    assert start <= last_success(run) <= time.time()

    before = contents(sample)
    run("fix", *SPEEDS)
    assert contents(sample) == before

    in_store(sample, "UPDATE success SET succeeded_at = 1000")
    assert run("fix", "--json", *SPEEDS).json["outcome"] == "unchanged"
    assert last_success(run) >= start


def test_a_success_that_cannot_be_recorded_is_still_one(run, sample):
    run("fix", *SPEEDS)
    in_store(sample, "DELETE FROM success")
    # Nothing else is left to write, and SQLite cannot write without making this file.
    (sample / "retime/retime.db-journal").symlink_to("/nonexistent/journal")

    outcome = run("fix", "--json", *SPEEDS)

    assert outcome.code == 0 and "success-not-recorded" in codes(outcome)


@pytest.mark.parametrize("name", FORMATS)
def test_a_format_prints_even_when_quiet_and_writes_nothing(run, sample, name):
    before = contents(sample)

    assert run("status", "--format", name, "--quiet").stdout == run(
        "status", "--format", name).stdout != ""
    assert contents(sample) == before


@pytest.mark.parametrize("words", [
    ["status", "--nonsense", "--format", "nagios"], ["status", "--format=nagios", "--wait", "-1"],
    ["status", "--format", "nagios", "--json"], ["fix", "--format", "nagios"],
    ["probe", "--format", "nagios"], ["status", "--format", "nagios", "--speed", "nvidia:7=1"],
    ["status", "--format", "nagios", "--format", "classad"], ["--format", "nagios"]], ids=" ".join)
def test_nagios_calls_bad_usage_unknown(run, words):
    outcome = run(*words) if words[0] != "--format" else Command(
        [programs.product(), *words]).finish()

    assert (outcome.code, outcome.stderr) == (3, "")
    assert re.fullmatch(r"BOINC-RETIME UNKNOWN - .+\n", outcome.stdout)


@pytest.mark.parametrize("name, code, shown", [
    ("prometheus", 78, 'exit_code{data_dir=""} 78\n'), ("nagios", 3, "UNKNOWN - "),
    ("classad", 78, "RetimeOk = false\n")])
def test_a_bad_setting_is_told_in_the_format(run, name, code, shown):
    outcome = run("status", "--format", name, env={"BOINC_RETIME_HEADROOM": "lots"})

    assert outcome.code == code and shown in outcome.stdout


def test_other_formats_keep_the_usual_exit_codes(run):
    assert run("status", "--format", "csv").code == 64
    assert run("probe", "--format", "prometheus").code == 64
    assert run("status", "--format", "classad", "--json").json["error"]["exit_code"] == 64
    outcome = run("status", "--wait", "-1", "--format", "prometheus")
    assert outcome.code == 64 and 'boinc_retime_up{data_dir=""} 0\n' in outcome.stdout


@pytest.mark.parametrize("name, code", zip(FORMATS, [74, 3, 74]))
def test_output_that_cannot_be_written_is_a_failure(sample, name, code):
    with open("/dev/full", "w") as full:
        assert subprocess.call([programs.product(), "status", "--data-dir", sample,
                                "--format", name], stdout=full, env=programs.UNCONFIGURED) == code


def test_nagios_says_what_its_all_clear_rests_on(run, sample, tmp_path):
    def check(*options):
        outcome = run("status", "--format", "nagios", *options)
        return outcome.code, outcome.stdout

    run("fix", *SPEEDS)
    code, text = check()
    assert code == 1 and "nvidia:0 has only its nominal speed" in text

    (tmp_path / "conf").write_text("[project primes.example]\nignore = 1\n[project pulsar.example]")
    code, text = check(*SPEEDS, "--config", tmp_path / "conf")
    assert code == 0 and "Primes is ignored" in text and "[project pulsar.example] matches" in text

    (sample / "coproc_info.xml").unlink()
    code, text = check(*SPEEDS)
    assert code == 1 and "coproc_info.xml is missing" in text


def test_a_failure_outranks_a_deferral_in_an_ad_too(alone, sample, tmp_path, cleanup):
    os.truncate(shutil.copytree(sample, tmp_path / "lib/boinc") / "client_state.xml", 1000)
    lock = os.open(sample, os.O_RDONLY)
    cleanup.callback(os.close, lock)
    fcntl.flock(lock, fcntl.LOCK_EX)

    outcome = alone("probe", "--all", "--data-dir", sample, "--format", "classad")

    assert outcome.code == 65 and "another run holds the lock" in outcome.stderr


def test_nagios_keeps_a_long_line_within_nrpes_limit(run, sample):
    outcome = run("status", "--format", "nagios", "--data-dir", sample.joinpath(*["é" * 99] * 9))

    assert outcome.code == 3 and outcome.stdout.endswith("é...\n")
    assert len(outcome.stdout.encode()) < 1024


@needs_monitors
def test_all_covers_every_client_though_one_cannot_be_read(alone, sample, tmp_path, exporter):
    def status(name):
        return alone("status", "--all", "--data-dir", sample, "--format", name, *SPEEDS)

    other = shutil.copytree(sample, tmp_path / "lib/boinc")
    assert monitors.read_nagios(status("nagios").stdout)[1]["tasks_at_risk"]["value"] == 16
    ad = monitors.read_classad(status("classad").stdout, tmp_path)
    assert (ad["RetimeTasksAtRisk"], ad["RetimeClient2Nvidia1Fp32Gflops"]) == (16, 100)
    assert {ad["RetimeDataDir"], ad["RetimeClient2DataDir"]} == {str(sample), "/var/lib/boinc"}

    os.truncate(other / "client_state.xml", 1000)

    samples = exporter.read(status("prometheus").stdout)
    assert {labels["data_dir"]: up for labels, up in samples["up"]} == {
        str(sample): 1, "/var/lib/boinc": 0}
    assert samples["tasks_at_risk"] == [({"data_dir": str(sample)}, 8)]
    assert [status(name).code for name in FORMATS] == [65, 3, 65]


@needs_monitors
class TestPrometheus:
    def test_before_and_after_a_fix(self, run, sample, probes, exporter):
        def read(*options):
            return exporter.read(run("status", "--format", "prometheus", *options).stdout)

        before = read(*SPEEDS)
        assert before["up"] == [({"data_dir": str(sample)}, 1)]
        assert value_of(before, "tasks_at_risk") == 8
        assert value_of(before, "least_headroom_ratio") == pytest.approx(10 / 7)
        assert value_of(before, "app_tasks_at_risk", app="prime_sieve 1.00 (cuda23)") == 4
        assert value_of(before, "card_fp32_flops", card="nvidia:1", source="given") == 100e9
        assert value_of(before, "fix_due_seconds") == run(
            "status", "--json", *SPEEDS).json["next_run_within_s"]
        assert value_of(before, "restarts_total") == value_of(before, "client_running") == 0
        assert value_of(read(), "card_fp32_flops", card="nvidia:1", source="nominal") == 268.8e9

        install_probe(probes, [("GeForce GTX 460", 800), ("GeForce GT 430", 80)])
        run("fix")
        in_store(sample, "INSERT INTO restarts VALUES (1234, 0)")

        after = read()
        card = {"card": "nvidia:1", "name": "GeForce GT 430", "source": "measured"}
        assert [value_of(after, f"card_{figure}", **card) for figure in (
            "fp32_flops", "fp64_flops", "memory_bytes_per_second")] == [80e9, 10e9, 8e9]
        assert value_of(after, "tasks_at_risk") == 0 and "fix_due_seconds" not in after
        assert value_of(after, "least_headroom_ratio") == pytest.approx(10)
        assert value_of(after, "restarts_total") == 1234

    def test_the_cron_job_shows_a_host_that_cannot_be_read(self, sample, tmp_path, exporter):
        job = (PACKAGING / "prometheus/boinc-retime-metrics.cron").read_text().split(" root ")[1]
        wrapper = tmp_path / "boinc-retime"
        wrapper.write_text(f'#!/bin/sh\nexec {programs.product()} "$@" --data-dir {sample}\n')
        wrapper.chmod(0o755)

        def run_job():
            subprocess.run(job, shell=True, check=True,
                           env={**programs.UNCONFIGURED, "PATH": f"{tmp_path}:{os.defpath}",
                                "METRICS": exporter.file})
            return exporter.scrape()

        assert value_of(run_job(), "up") == 1
        os.truncate(sample / "client_state.xml", 1000)

        samples = run_job()
        assert (value_of(samples, "up"), value_of(samples, "exit_code")) == (0, 65)
        assert "tasks_at_risk" not in samples

    def test_names_stay_text(self, run, hostile_folder, exporter):
        outcome = run("status", "--format", "prometheus", "--data-dir", hostile_folder)

        samples = exporter.read(outcome.stdout)
        assert value_of(samples, "up", data_dir=f"{hostile_folder.parent}/{SHOWN}") == 1
        assert value_of(samples, "card_used", name=SHOWN) == 1
        assert value_of(samples, "app_tasks", project_name=SHOWN) == 4

    def test_the_alert_rules(self, run, exporter):
        rules = PACKAGING / "prometheus/boinc-retime.rules.yml"
        cases = programs.REPOSITORY / "tests/cli/alert_cases.yml"

        assert "SUCCESS" in monitors.promtool("check", "rules", "--lint-fatal", rules)
        assert "SUCCESS" in monitors.promtool("test", "rules", cases)

        # The cases make up their series, which must be shaped as the real ones are.
        real = exporter.read(run("status", "--format", "prometheus").stdout)
        for name, labels in re.findall(r"series: '(?:boinc_retime_)?(\w+)\{(.*)\}'",
                                       cases.read_text()):
            assert set(re.findall(r'(\w+)="', labels)) == {"instance", *real[name][0][0]}


@needs_monitors
class TestNagios:
    @pytest.fixture
    def check(self, run):
        def run_check(*options):
            outcome = run("status", "--format", "nagios", *options)
            return outcome.code, *monitors.read_nagios(outcome.stdout)

        return run_check

    def test_each_state(self, run, check, sample):
        code, text, figures = check(*SPEEDS)
        assert code == 1 and text.startswith("BOINC-RETIME WARNING - 8 tasks at risk; ")
        assert figures == {"tasks_at_risk": {"value": 8, "unit": "", "state": 1},
                           "least_headroom": {"value": 1.429, "unit": "", "state": 1},
                           "restarts": {"value": 0, "unit": "c", "state": 0}}

        code, text, figures = check(*SPEEDS, "--speed", "nvidia:1=35")
        assert code == 2 and text.startswith("BOINC-RETIME CRITICAL - ")
        assert figures["least_headroom"] == {"value": 0.5, "unit": "", "state": 2}

        run("fix", *SPEEDS)
        in_store(sample, "UPDATE success SET succeeded_at = succeeded_at - 86400")
        code, text, figures = check(*SPEEDS)
        assert (code, text) == (0, "BOINC-RETIME OK - no task is at risk")
        assert {figure["state"] for figure in figures.values()} == {0}
        assert 86400 <= figures["since_success"]["value"] < 2 * 86400

        (sample / "cc_config.xml").write_text(
            "<cc_config><options><abort_jobs_on_exit>1</abort_jobs_on_exit></options></cc_config>")
        code, text, _ = check(*SPEEDS)
        assert code == 1 and "abort_jobs_on_exit" in text

        os.truncate(sample / "client_state.xml", 1000)
        code, text, figures = check(*SPEEDS)
        assert code == 3 and "client_state.xml, line " in text and "tasks_at_risk" not in figures

    def test_names_stay_text(self, check, hostile_folder):
        shown = SHOWN.replace("|", "\\x7c")
        state = hostile_folder / "client_state.xml"
        state.write_bytes(state.read_bytes().replace(b"1710000000000000", b"171000000000000", 1))

        code, text, figures = check("--data-dir", hostile_folder, *SPEEDS)
        assert code == 2 and f"at risk; {shown}" in text
        assert set(figures) == {"tasks_at_risk", "least_headroom", "restarts"}

        code, text, figures = check("--data-dir", hostile_folder / "absent")
        assert (code, figures) == (3, {}) and f"{shown}/absent is not a folder" in text


@needs_monitors
class TestClassAd:
    @pytest.fixture
    def read(self, tmp_path):
        return lambda outcome, *constraint: monitors.read_classad(outcome.stdout, tmp_path,
                                                                  *constraint)

    def test_beside_boinc(self, run, read, sample):
        outcome = run("status", "--format", "classad", *SPEEDS)
        assert read(outcome, "RetimeMinFp32Gflops / 200 == 0.5").items() >= {
            "RetimeOk": True, "RetimeError": None, "RetimeClients": 1, "RetimeDataDir": str(sample),
            "RetimeCards": "Nvidia0,Nvidia1", "RetimeMaxFp32Gflops": 700, "RetimeTasksAtRisk": 8,
            "RetimeRestarts": 0, "RetimeLastSuccess": None, "RetimeClientRunning": False,
            "RetimeNvidia1DeviceName": "GeForce GT 430", "RetimeNvidia1SpeedSource": "given",
            "RetimeNvidia1Fp32Gflops": 100, "RetimeNvidia1Fp64Gflops": None}.items()
        assert read(outcome)["RetimeLeastHeadroom"] == pytest.approx(10 / 7)

        guessed = run("status", "--format", "classad")
        assert read(guessed)["RetimeNvidia1SpeedSource"] == "nominal"
        assert read(guessed, "RetimeMinFp32Gflops > 0") is None

        os.truncate(sample / "client_state.xml", 1000)
        failed = run("status", "--format", "classad")
        assert failed.code == 65 and "client_state.xml" in read(failed)["RetimeError"]
        assert read(failed).items() >= {"RetimeOk": False, "RetimeTasksAtRisk": None}.items()

    def test_status_without_boinc_runs_no_kernel(self, alone, read, probes):
        assert read(alone("status", "--format", "classad"))["RetimeCards"] == ""
        install_probe(probes, [("A", 9300.5), ("B", 130)])

        outcome = alone("status", "--format", "classad", "--speed", "nvidia:1=99")

        assert outcome.code == 0 and (probes / "calls").read_text() == "--list\n"
        assert read(outcome).items() >= {
            "RetimeOk": True, "RetimeClients": 0, "RetimeTasksAtRisk": None,
            "RetimeNvidia0DeviceUuid": "GPU-0", "RetimeNvidia0Fp32Gflops": None,
            "RetimeNvidia1Fp32Gflops": 99, "RetimeMinFp32Gflops": None}.items()

    def test_the_example_configuration(self, alone, read, probes, tmp_path):
        example = PACKAGING / "htcondor/50-boinc-retime.conf"
        assert monitors.condor_setting(example, "STARTD_CRON_JOBLIST") == "RETIME"
        assert monitors.condor_setting(example, "STARTD_CRON_RETIME_MODE") == "OneShot"
        job = monitors.condor_setting(example, "STARTD_CRON_RETIME_ARGS").split()

        assert read(alone(*job))["RetimeOk"] is False
        install_probe(probes, [("A", 9300.5), ("B", 5120)])
        requirements, = re.findall(r"requirements = (.*)", example.read_text())
        assert read(alone(*job), requirements).items() >= {
            "RetimeMinFp32Gflops": 5120, "RetimeMaxFp32Gflops": 9300.5,
            "RetimeNvidia1SpeedSource": "measured", "RetimeNvidia1Fp64Gflops": 640,
            "RetimeNvidia1MemoryGBPerSec": 512, "RetimeNvidia1SpeedDoubtful": False}.items()

        install_probe(probes, [("A", 9300.5), ("B", 5120)], ["another process is using the card"])
        assert read(alone(*job)).items() >= {
            "RetimeMinFp32Gflops": None, "RetimeNvidia1SpeedDoubtful": True}.items()

        beside = tmp_path / "condor_config"
        beside.write_text(f"RETIME_BESIDE_BOINC = true\ninclude : {example}\n")
        assert monitors.condor_setting(beside, "STARTD_CRON_RETIME_MODE") == "Periodic"
        allowed, = re.findall(r"NOPASSWD: (.*)", example.read_text())
        job = monitors.condor_setting(beside, "STARTD_CRON_RETIME_ARGS")
        assert job == f"-n -u boinc {allowed}"

    def test_names_stay_text(self, run, read, hostile_folder):
        ad = read(run("status", "--format", "classad", "--data-dir", hostile_folder))

        assert ad["RetimeNvidia1DeviceName"] == SHOWN
        assert ad["RetimeDataDir"] == f"{hostile_folder.parent}/{SHOWN}"

    def test_any_mix_of_quotes_and_backslashes_comes_back(self, alone, read, probes):
        chance = random.Random(1)
        names = ["".join(chance.choices('""\\\\ n;]#\n', k=chance.randint(1, 6)))
                 for _ in range(200)]
        install_probe(probes, [(name, 1) for name in names])

        ad = read(alone("status", "--format", "classad"))

        assert [ad[f"RetimeNvidia{number}DeviceName"] for number in range(len(names))] == [
            name.strip().replace("\n", "\\x0a") for name in names]
