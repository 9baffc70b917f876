"""Cards that show up from a shell, but not to a real client."""

import json
import os
import shlex
import subprocess

import pytest

from rig import OpenClCard, Project, Task
from rig.checks import codes, finding

CODE = "card-not-seen-by-client"
NO_CARDS = {"RIG_CUDA_CARDS": ""}


@pytest.fixture
def doctor(retime):
    """Its CUDA probe lists the host's cards, which a real one cannot with a stand-in driver."""
    def examine(host, **how):
        devices = [{"index": i, "name": card.name, "vendor": "nvidia", "kind": "gpu"}
                   for i, card in enumerate(host.description.cards)]
        probe = host.root / "boinc-retime-probe-cuda"
        listing = json.dumps({"protocol": 1, "devices": devices})
        probe.write_text(f"#!/bin/sh\necho {shlex.quote(listing)}\n")
        probe.chmod(0o755)
        return retime(host, "doctor", "--json", "--probe-dir", host.root, **how)

    return examine


@pytest.fixture
def with_device():
    """A prefix that gives a command a /dev of its own, with a plain file for NVIDIA's device."""
    if os.geteuid() != 0 or subprocess.call(["unshare", "--mount", "true"]) != 0:
        pytest.skip("only root can make a private /dev")

    def prefix(mode, group):
        return ["unshare", "--mount", "sh", "-ec",
                "mount -t tmpfs none /dev; mknod -m 666 /dev/null c 1 3;"
                f'install -m {mode} -g {group} /dev/null /dev/nvidiactl; exec "$@"', "sh"]

    return prefix


def alpha():
    return Project("alpha", [Task("a", suspended=True)])


def test_a_client_that_sees_them_all_gets_no_finding(make_host, doctor):
    host = make_host(alpha())
    host.start()

    assert CODE not in codes(doctor(host, env={"CUDA_CACHE_DISABLE": "1"}))


def test_a_client_that_was_told_to_use_none_gets_no_finding(make_host, doctor):
    host = make_host(alpha())
    host.start("--no_gpus", env=NO_CARDS)

    assert CODE not in codes(doctor(host))


def test_a_variable_hides_a_card(make_host, doctor):
    host = make_host(alpha())
    first = host.environment["RIG_CUDA_CARDS"].split(";")[0]
    host.start(env={"RIG_CUDA_CARDS": first, "CUDA_VISIBLE_DEVICES": "0", "TOKEN": "secret"})

    outcome = doctor(host)

    assert finding(outcome, CODE)["evidence"] == [
        "the probe sees GeForce GTX 460 and GeForce GT 430", "the client saw GeForce GTX 460",
        "the client has CUDA_VISIBLE_DEVICES=0, and this shell has no CUDA_VISIBLE_DEVICES"]
    assert "secret" not in outcome.stdout


def test_the_real_opencl_probe_sees_what_the_clients_environment_hides(make_host, retime):
    host = make_host(alpha(), cards=[OpenClCard("amd", "Radeon RX 580")])
    assert CODE not in codes(retime(host, "doctor", "--json"))
    host.start(env={"OCL_ICD_VENDORS": str(host.home)})

    found = finding(retime(host, "doctor", "--json"), CODE)

    assert found["message"].startswith("OpenCL shows 1 amd card from here, and the client found 0")
    assert "OCL_ICD_VENDORS" in found["remedy"]


def test_the_driver_lacks_the_name_that_the_client_asks_for(make_host, doctor, client_version):
    host = make_host(alpha())
    library = host.root / "drivers/libcuda.so"
    library.rename(library.with_name("libcuda.so.1"))
    host.start()
    if "<coproc_cuda>" in (host.folder / "coproc_info.xml").read_text():
        pytest.skip("this machine has a libcuda.so of its own")

    assert finding(doctor(host), CODE)["message"].endswith("a missing libcuda.so")


def test_only_the_shell_knows_where_the_driver_is(make_host, doctor):
    host = make_host(alpha())
    host.start(env={"LD_LIBRARY_PATH": str(host.home)})
    if "<coproc_cuda>" in (host.folder / "coproc_info.xml").read_text():
        pytest.skip("this machine has a libcuda.so of its own")

    assert "LD_LIBRARY_PATH" in finding(doctor(host), CODE)["remedy"]


@pytest.mark.parametrize("mode, group, cause, remedy", [
    (660, "video", "a missing group", "usermod -aG video nobody"),
    (600, "root", "the permissions of a device file", "udev"),
    (666, "root", "a driver that loaded after the client had started", "restart"),
])
def test_the_device_files_tell_why(make_host, doctor, with_device, unprivileged_uid, mode, group,
                                   cause, remedy):
    host = make_host(alpha(), uid=unprivileged_uid)
    host.start(env=NO_CARDS)
    host.stop()

    found = finding(doctor(host, prefix=with_device(mode, group)), CODE)

    assert found["message"].endswith(cause) and remedy in found["remedy"]
    assert found["evidence"][2].startswith("/dev/nvidiactl")


def test_the_client_has_another_dev(make_host, doctor, with_device):
    if os.path.exists("/dev/nvidiactl"):
        pytest.skip("this machine has a /dev/nvidiactl of its own")
    host = make_host(alpha())
    host.start(env=NO_CARDS)

    outcome = doctor(host, prefix=with_device(666, "root"))

    assert "PrivateDevices" in finding(outcome, CODE)["remedy"]
