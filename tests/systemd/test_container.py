"""The recipe of docs/containers.md, with Podman for Docker and a client that is process 1."""

import os
import re
import shlex
import subprocess
import tempfile
from pathlib import Path

import pytest

from rig import Project, Task, programs
from rig.cards import driver_environment
from rig.checks import SPEEDS, assert_never_moved, assert_whole, seat_in_order
from rig.machine import RIG

pytestmark = pytest.mark.slow

RECIPE = re.search("```ini\n(.*?)```", (programs.REPOSITORY / "docs/containers.md").read_text(),
                   re.DOTALL)[1]


@pytest.fixture
def docker(cleanup):
    """A program like docker, which knows only this test's containers."""
    if os.geteuid() != 0:
        pytest.skip("only root can start a container")
    # Podman refuses a path as long as pytest's.
    folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory("", "retime-rig-", "/tmp")))
    # By its path, as a test host's own PATH hides it from the client.
    podman = ["/usr/bin/podman", "--root", f"{folder}/root", "--runroot", f"{folder}/run",
              "--tmpdir", f"{folder}/tmp", "--storage-driver=vfs", "--cgroup-manager=cgroupfs",
              "--events-backend=none", "--runtime=runc"]
    program = folder / "docker"
    program.write_text(f'#!/bin/sh\nexec {shlex.join(podman)} "$@"\n')
    program.chmod(0o755)
    cleanup.callback(subprocess.run, [program, "rm", "--all", "--force", "--time=0"], check=True)
    return program


def test_the_recipe_restarts_the_container_with_every_task(make_host, retime, docker):
    root = programs.systemd_root()
    host = make_host(Project("alpha", [Task(name, suspended=True) for name in "ab"]),
                     app=root / RIG.relative_to("/") / "app")
    drivers = driver_environment(host.description.cards, RIG / "drivers")
    subprocess.run([docker, "run", "--detach", "--name=boinc", "--net=host",
                    "--ulimit=nofile=1024", "--ulimit=nproc=4096",  # its defaults may exceed ours
                    f"--volume={host.folder}:/var/lib/boinc", "--workdir=/var/lib/boinc",
                    *(f"--env={name}={value}" for name, value in drivers.items()),
                    "--rootfs", f"{root}:O", "boinc", "--gui_rpc_port", str(host.port)], check=True)
    host.wait_for_rpc()
    cards = seat_in_order(host, "b", "a")
    settings = host.root / "boinc-retime.conf"
    settings.write_text(RECIPE.replace("/opt/appdata/boinc", str(host.folder))
                        .replace("docker", str(docker)))

    refused = retime(host, "fix", *SPEEDS)
    assert refused.code == 69 and "process 1" in refused.stderr
    outcome = retime(host, "fix", "--json", *SPEEDS, env={"BOINC_RETIME_CONFIG": str(settings)})

    assert outcome.code == 0 and outcome.json["restarted"]
    assert host.rpc.state().bound("a") == 1400e11
    assert_never_moved(host, cards)
    assert_whole(host)
