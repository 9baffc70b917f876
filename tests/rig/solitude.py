"""Runs a test where no other client of this machine's can be found, as `--all` needs."""

import functools
import os
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pytest

from . import programs
from .command import Command

OUTER_NAMESPACE = "RIG_OUTER_PID_NAMESPACE"

# The shell stays, as process 1, to reap orphans. All that the test starts ends with it.
UNSHARE = ["unshare", *([] if os.geteuid() == 0 else ["--map-root-user"]), "--mount-proc", "--pid",
           "--kill-child", "sh", "-c", 'mount -t tmpfs tmpfs /var/lib && "$@"; exit $?', "-"]


def is_alone() -> bool:
    namespace = os.readlink("/proc/self/ns/pid")
    return os.environ.get(OUTER_NAMESPACE, namespace) != namespace


def alone(test):
    """Runs the test again, in a pytest that has its own processes and an empty /var/lib."""
    @functools.wraps(test)
    def in_own_namespaces(**fixtures):
        if is_alone():
            return test(**fixtures)
        if subprocess.run([*UNSHARE, "true"], capture_output=True).returncode != 0:
            pytest.skip("no namespace can be had to hide this machine's other clients")
        name = os.environ["PYTEST_CURRENT_TEST"].split("::")[-1].removesuffix(" (call)")
        node = f"{test.__code__.co_filename}::{name}"
        flags = [] if fixtures.get("client_version", "system") == "system" else ["--all-clients"]
        inner = Command([sys.executable, "-m", "pytest", "-qp", "no:cacheprovider", node, *flags],
                        launcher=UNSHARE,
                        env={**os.environ, OUTER_NAMESPACE: os.readlink("/proc/self/ns/pid")})
        outcome = inner.finish()
        assert outcome.code == 0 and "1 passed" in outcome.stdout

    return in_own_namespaces


def start_on_all(home: Path, command: str, *options: object, prefix: Sequence[object] = (),
                 credentials: Mapping[str, Any] = {}) -> Command:
    assert is_alone(), "--all would find other clients on this machine"
    program = programs.product_for_anyone(home / "product") if credentials else programs.product()
    return Command([program, command, "--all", *options], prefix, cwd=home, **credentials,
                   env={"PATH": programs.SYSTEM_PATH, "HOME": str(home), **programs.UNCONFIGURED})
