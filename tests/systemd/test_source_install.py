"""cmake --install, from a clone of a local git URL."""

import subprocess

import pytest

from rig import programs
from rig.checks import SPEEDS

# Compiling it all again would take minutes, so the clone borrows the objects that the tests' own
# build made from the same files. It configures, links and installs for itself.
BORROW = """#!/bin/sh
for word; do [ "$previous" = -o ] && object=$word; previous=$word; done
cp "{build}/$object" "$object" 2>/dev/null || exec "$@"
"""


def run(*command, **options):
    return subprocess.run([str(word) for word in command], check=True, text=True,
                          stdout=subprocess.PIPE, **options).stdout


@pytest.mark.slow
def test_a_clone_installs_under_its_prefix_and_works_without_its_source(tmp_path):
    origin, clone, prefix = tmp_path / "origin.git", tmp_path / "clone", tmp_path / "prefix"
    run("git", "init", "--quiet", "--bare", origin)
    git = ("git", f"--git-dir={origin}", "--work-tree=.", "-c", "user.name=test", "-c",
           "user.email=test@localhost")
    run(*git, "add", "--all", cwd=programs.REPOSITORY)
    run(*git, "commit", "--quiet", "--message=Today's files", cwd=programs.REPOSITORY)
    borrow = tmp_path / "borrow"
    borrow.write_text(BORROW.format(build=programs.BUILD))
    borrow.chmod(0o755)

    run("git", "clone", "--quiet", origin.as_uri(), clone)
    run("cmake", "--preset", "release", "-DRETIME_CUDA=OFF",
        f"-DCMAKE_CXX_COMPILER_LAUNCHER={borrow}", cwd=clone)
    run("cmake", "--build", clone / "build/release")
    run("cmake", "--install", clone / "build/release", "--prefix", prefix)
    manifest = (clone / "build/release/install_manifest.txt").read_text().split("\n")
    sample = (clone / "samples/mixed-gpus").rename(tmp_path / "sample")
    run("rm", "-rf", clone)

    assert all(path.startswith(f"{prefix}/") for path in manifest)
    for path in "share/man/man1/boinc-retime.1", "lib/systemd/system/boinc-retime.timer":
        assert (prefix / path).stat().st_size > 0
    program = prefix / "bin/boinc-retime"
    assert '"outcome": "changed"' in run(program, "fix", "--json", "--data-dir", sample, *SPEEDS)
    probed = subprocess.run([program, "probe", "--json", "--data-dir", sample], text=True,
                            stdout=subprocess.PIPE, env={"OCL_ICD_VENDORS": prefix / "bin"})
    assert "no OpenCL driver is installed" in probed.stdout, "the installed probe has answered"
