"""What the probe programs take from a real client's process."""

import json
import subprocess

import pytest

from rig import Project, Task

RENDER = 4242


@pytest.fixture
def seen_by_probe(retime):
    """What the shell makes of `words` in a probe that lists the cards."""
    def expand(host, words, **how):
        probe = host.root / "boinc-retime-probe-cuda"
        reply = json.dumps({"protocol": 1, "error": f"<{words}>"})
        probe.write_text(f"#!/bin/sh\ncat <<END\n{reply}\nEND\n")
        probe.chmod(0o755)
        outcome = retime(host, "probe", "--json", "--probe-dir", host.root, **how)
        return outcome.json["devices"][0]["reason"].partition("<")[2].partition(">")[0]

    return expand


def alpha():
    return Project("alpha", [Task("a", suspended=True)])


def test_the_clients_mig_slice_is_the_one_that_is_probed(make_host, seen_by_probe):
    host = make_host(alpha())
    host.start(env={"CUDA_VISIBLE_DEVICES": "MIG-clients"})

    assert seen_by_probe(host, "$CUDA_VISIBLE_DEVICES",
                         env={"CUDA_VISIBLE_DEVICES": "MIG-ours"}) == "MIG-clients"


def test_a_group_that_only_the_clients_process_has_reaches_the_probe(make_host, seen_by_probe,
                                                                     unprivileged_uid):
    host = make_host(alpha(), uid=unprivileged_uid)
    assert seen_by_probe(host, "$(id -G)") == f"{host.uid}"

    host.groups = [RENDER]  # as by SupplementaryGroups=
    host.start()

    assert seen_by_probe(host, "$(id -u): $(id -G)") == f"{host.uid}: {host.uid} {RENDER}"


def test_mps_is_reached_from_behind_a_private_tmp(make_host, seen_by_probe, unprivileged_uid):
    if subprocess.call(["unshare", "--mount", "true"]) != 0:
        pytest.skip("no mount namespace can be had")
    host = make_host(alpha(), uid=unprivileged_uid)
    pipes = host.root / "tmp/nvidia-mps"
    pipes.mkdir(parents=True)
    (pipes / "control").touch()
    host.start(env={"CUDA_MPS_PIPE_DIRECTORY": str(pipes)})
    private_tmp = ["unshare", "--mount", "sh", "-ec", 'mount -t tmpfs none "$0"; exec "$@"',
                   pipes.parent]

    assert seen_by_probe(host, f"$(ls {pipes.parent})|$(ls $CUDA_MPS_PIPE_DIRECTORY)",
                         prefix=private_tmp) == "|control"
    assert seen_by_probe(host, "$CUDA_MPS_PIPE_DIRECTORY") == str(pipes)
