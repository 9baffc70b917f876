"""Fixtures for the tests that run real BOINC clients. The parts are in tests/rig."""

import functools
import os
from contextlib import ExitStack

import pytest

from rig import Host, HostDescription, network, programs
from rig.machine import Machine
from rig.product import Retime

ALL_CLIENTS = ["7.16", "7.20", "8.2"]
NOBODY = 65534

ISOLATED = pytest.StashKey[bool]()
LOG_SOURCES = pytest.StashKey[list]()


def pytest_addoption(parser):
    parser.addoption("--all-clients", action="store_true",
                     help=f"test on BOINC {', '.join(ALL_CLIENTS)} too")


def pytest_configure(config):
    # xdist's workers inherit the namespace.
    if not hasattr(config, "workerinput"):
        config.stash[ISOLATED] = network.isolate()


def pytest_report_header(config):
    if config.stash.get(ISOLATED, False):
        return "network: a private namespace with only loopback"
    return "network: no namespace can be had; the clients are configured to stay on loopback"


@functools.cache
def client_versions(config):
    """The distribution's own client is "system", and stands for the release that it is."""
    if not config.getoption("all_clients"):
        return ["system"]
    return ["system", *(pytest.param(version, marks=pytest.mark.slow) for version in ALL_CLIENTS
                        if version != programs.release_of("system"))]


def pytest_generate_tests(metafunc):
    if "client_version" in metafunc.fixturenames:
        metafunc.parametrize("client_version", client_versions(metafunc.config))


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    # The longest go first, so that none is left to run alone at the end.
    items.sort(key=lambda item: ("boot" not in item.fixturenames,
                                 item.get_closest_marker("slow") is None))
    for item in items:
        if "boot" in item.fixturenames:
            item.add_marker(pytest.mark.xdist_group("one-machine-at-a-time"))
            item.add_marker(pytest.mark.slow)


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item, call):
    report = (yield).get_result()
    if report.failed and call.when == "call":
        for source in item.stash.get(LOG_SOURCES, []):
            report.sections.append((f"{type(source).__name__} log", source.log()))


@pytest.fixture
def cleanup():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def make_host(request, cleanup):
    """make_host(*projects, uid=None, **rest of HostDescription) writes a Host, yet to be started.

    A test that also names `client_version` runs once for each version.
    """
    def make(*projects, uid=None, **description):
        versioned = "client_version" in request.fixturenames
        client = request.getfixturevalue("client_version") if versioned else "system"
        host = Host(HostDescription(projects, **description), cleanup, client, uid)
        request.node.stash.setdefault(LOG_SOURCES, []).append(host)
        return host

    return make


@pytest.fixture
def unprivileged_uid():
    if os.geteuid() != 0:
        pytest.skip("only root can run a client as another user")
    return NOBODY


@pytest.fixture
def retime():
    return Retime()


@pytest.fixture
def boot(request, cleanup):
    """boot(systemd=True) starts a Machine. Only one runs at a time, so a test boots only one."""
    if os.geteuid() != 0:
        pytest.skip("only root can start a container")

    def start(systemd=True):
        machine = Machine(cleanup, systemd)
        request.node.stash.setdefault(LOG_SOURCES, []).append(machine)
        return machine

    return start
