"""The monitors' own programs, as readers of what the product prints for them."""

import json
import os
import re
import subprocess
import urllib.request
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import pytest

from . import network, programs
from .waiting import wait_until

FOLDER = programs.REPOSITORY / "build/monitors"

Samples = dict[str, list[tuple[dict[str, str], float]]]


def _fetched(part: str) -> Path:
    if not (FOLDER / part / "complete").exists():
        pytest.skip(f"build/monitors/{part} is missing: run scripts/fetch-monitors")
    return FOLDER / part


def _output_of(*words: object, **options: Any) -> str:
    done = subprocess.run([str(word) for word in words], capture_output=True, encoding="utf-8",
                          **options)
    assert (done.returncode, done.stderr) == (0, ""), done.stdout
    return done.stdout


def promtool(*words: object, text: str = "") -> str:
    return _output_of(_fetched("debs") / "usr/bin/promtool", *words, input=text)


def samples_in(text: str) -> Samples:
    def unescape(value: str) -> str:
        return re.sub(r"\\(.)", lambda escape: "\n" if escape[1] == "n" else escape[1], value)

    samples: Samples = {}
    for name, labels, value in re.findall(r"^(\w+)(?:\{(.*)\})? (\S+)$", text, re.M):
        pairs = re.findall(r'(\w+)="((?:[^"\\]|\\.)*)"', labels)
        samples.setdefault(name.removeprefix("boinc_retime_"), []).append(
            ({label: unescape(quoted) for label, quoted in pairs}, float(value)))
    return samples


class NodeExporter:
    """Serves the text files in `folder`, and nothing else, on a loopback port of its own."""

    def __init__(self, folder: Path, cleanup: ExitStack) -> None:
        self.file = folder / "boinc-retime.prom"
        self._address = f"127.0.0.1:{network.reserve_port(cleanup)}"
        process = cleanup.enter_context(subprocess.Popen([
            _fetched("debs") / "usr/bin/prometheus-node-exporter", "--collector.disable-defaults",
            "--collector.textfile", f"--collector.textfile.directory={folder}",
            "--web.disable-exporter-metrics", f"--web.listen-address={self._address}"]))
        cleanup.callback(process.terminate)
        wait_until(self._is_listening)

    def scrape(self) -> Samples:
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(f"http://{self._address}/metrics") as reply:
            samples = samples_in(reply.read().decode())
        assert samples["node_textfile_scrape_error"] == [({}, 0)]
        return samples

    def read(self, text: str) -> Samples:
        """It drops a repeated series without a word, so the samples are counted too."""
        assert promtool("check", "metrics", text=text) == ""
        self.file.write_text(text, encoding="utf-8")
        samples = self.scrape()
        assert all(samples.get(name) and len(samples[name]) == len(ours)
                   for name, ours in samples_in(text).items())
        return samples

    def _is_listening(self) -> bool:
        try:
            return bool(self.scrape())
        except OSError:
            return False


def read_nagios(output: str) -> tuple[str, dict[str, dict[str, Any]]]:
    """The status text, and the performance data as Monitoring::Plugin reads it."""
    debs = _fetched("debs")
    assert output.count("\n") == 1 and output.endswith("\n")
    status, _, data = output.partition("|")
    libraries = [debs / "usr/share/perl5", *debs.glob("usr/lib/*/perl5/*")]
    figures = json.loads(_output_of(
        "perl", *(f"-I{library}" for library in libraries), "-MMonitoring::Plugin::Performance",
        "-MJSON::PP", "-e", """
            print encode_json({map {$_->label => {
                value => $_->value + 0, unit => $_->uom,
                state => $_->threshold->get_status($_->value) + 0}}
                Monitoring::Plugin::Performance->parse_perfstring($ARGV[0])})""", data.strip()))
    assert len(figures) == len(data.split())
    return status.strip(), figures


def _condor(program: str, *words: object, config: object = os.devnull) -> str:
    return _output_of(_fetched("htcondor") / "bin" / program, *words,
                      env={"CONDOR_CONFIG": str(config)})


def read_classad(text: str, folder: Path, constraint: str = "true") -> dict[str, Any] | None:
    """The ad as HTCondor reads it from a file, if it meets the constraint."""
    (folder / "ad").write_text(text, encoding="utf-8")
    ads = json.loads(_condor("condor_status", "-ads", folder / "ad", "-json",
                             "-constraint", constraint).strip() or "[]")
    assert [len(ad) for ad in ads] in ([], [text.count("\n")])
    return ads[0] if ads else None


def condor_setting(config: Path, name: str) -> str:
    return _condor("condor_config_val", name, config=config).strip()
