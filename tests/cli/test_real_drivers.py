"""The OpenCL probe on Debian's other drivers and compilers, so that it meets more than PoCL."""

import json
import os
import subprocess

import pytest

from rig import programs

pytestmark = pytest.mark.slow

BIN = programs.BUILD / "bin"
PROBE = BIN / "boinc-retime-probe-opencl"
OCLGRIND = "/usr/lib/oclgrind/liboclgrind-rt-icd.so"


def run(*command, **env):
    """Only the driver that `env` names is loaded."""
    return subprocess.run(command, env={"PATH": os.defpath, **env}, capture_output=True, text=True)


def libraries():
    return next(programs.opencl_drivers().glob("usr/lib/*-linux-gnu"))


@pytest.mark.parametrize("kind", ["cpu", "gpu"])
def test_rusticls_false_event_times_give_way_to_the_hosts_clock(kind, tmp_path):
    done = run(PROBE, "--device", "0", OCL_ICD_VENDORS=libraries() / "libRusticlOpenCL.so.1",
               RUSTICL_ENABLE="llvmpipe", LP_CL="1", RUSTICL_DEVICE_TYPE=kind,
               MESA_SHADER_CACHE_DIR=tmp_path)

    reply = json.loads(done.stdout)
    assert reply["device"]["kind"] == kind
    if reply["error"]:  # on a busy machine there may be no figure, which is safe too
        assert "the driver's timer is wrong" in reply["error"]
    else:
        assert "timer" in " ".join(reply["notes"] + reply["doubts"])
        assert 0 < reply["fp32"]["rate"] < 1e13  # by its own timer it does over 1e15


def test_oclgrind_finds_no_stray_access_or_race_in_a_gpus_layout():
    done = run(BIN / "probe_opencl_test", "--gtest_filter=Opencl.KernelsAreRightInAGpusLayout",
               OCL_ICD_VENDORS=OCLGRIND, OCLGRIND_DATA_RACES="1")

    assert done.returncode == 0 and "[  PASSED  ] 1 test" in done.stdout, done.stdout
    assert done.stderr == ""


def test_the_whole_probe_runs_on_oclgrind():
    done = run(PROBE, "--device", "0", OCL_ICD_VENDORS=OCLGRIND, OCLGRIND_CHECK_API="1",
               OCLGRIND_GLOBAL_MEM_SIZE=str(64 << 20))  # too little for the slow read kernel

    reply = json.loads(done.stdout)
    assert (reply["error"], done.stderr) == (None, "")
    assert reply["fp32"] and reply["fp64"]


@pytest.mark.parametrize("chip, has_fp64", [
    ("bdw", True), ("skl", True), ("kbl", True), ("cfl", True), ("glk", True), ("icllp", False),
    ("tgllp", False), ("adl-s", False), ("dg1", False), ("acm-g10", False)])
def test_intels_compiler_builds_the_kernels(chip, has_fp64, tmp_path):
    options = run(BIN / "show_build_options", str(int(has_fp64))).stdout.strip()

    done = run(programs.opencl_drivers() / "usr/bin/ocloc", "compile", "-device", chip,
               "-file", programs.REPOSITORY / "src/probe_programs/opencl/kernels.cl",
               "-options", options, "-out_dir", tmp_path, LD_LIBRARY_PATH=libraries())

    assert done.returncode == 0, done.stdout[-2000:]
    machine_code = next(tmp_path.glob("*.bin")).read_bytes()
    assert b"fma_fp32" in machine_code and (b"fma_fp64" in machine_code) == has_fp64
