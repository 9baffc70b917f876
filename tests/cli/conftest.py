"""Fixtures for tests that need no client: a copy of the sample, and the product run on it."""

import os
import shutil

import pytest

from rig import programs
from rig.command import Command


@pytest.fixture(autouse=True)
def unconfigured(monkeypatch):
    """For tests that pass on their own environment."""
    for name in [name for name in os.environ if name.startswith("BOINC_RETIME_")]:
        monkeypatch.delenv(name)
    for name, value in programs.UNCONFIGURED.items():
        monkeypatch.setenv(name, value)


@pytest.fixture
def sample(tmp_path):
    return shutil.copytree(programs.REPOSITORY / "samples/mixed-gpus", tmp_path / "data")


@pytest.fixture
def probes(tmp_path):
    """Where the product looks for its probe programs, so that it never meets a real card."""
    folder = tmp_path / "probes"
    folder.mkdir()
    return folder


@pytest.fixture
def run(sample, probes):
    def run_on_sample(command, *options, env={}):
        return Command([programs.product(), command, "--data-dir", sample, "--probe-dir", probes,
                        *options], env={**programs.UNCONFIGURED, **env}).finish()

    return run_on_sample
