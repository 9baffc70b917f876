"""Runs the tests of tests/contract, which the fake client passes, on a real one."""

import os
import re
import subprocess
from dataclasses import replace

import pytest

from rig import CPU, CUDA, Project, Task, programs

SOURCE = programs.REPOSITORY / "tests/contract/client_test.cpp"
TESTS = re.findall(r"TEST_F\(ClientContract,\s+(\w+)\)", SOURCE.read_text())


def task(name, version=CUDA, limit=7200, **rest):
    return Task(name, version, limit=limit, suspended=True, **rest)


# As in tests/contract/bench.hpp.
HALF = replace(CUDA, app="half", gpus=0.5)
SIEVE_ON_CPU = replace(CPU, app="sieve")
TASKS = [
    task("first"),
    task("second"),
    task("other-app", replace(CUDA, app="sieve")),
    task("unsaved", checkpoint=None),
    *(task(f"half-{number}", HALF) for number in (1, 2, 3)),
    task("cpu", SIEVE_ON_CPU),
    task("cpu-unsaved", SIEVE_ON_CPU, checkpoint=None),
    task("short", work=1),
    task("overdue", limit=121, elapsed=119),
    task("overdue-too", limit=121, elapsed=119),
    task("tiny-limit", limit=119, elapsed=119),
]


@pytest.mark.slow
@pytest.mark.usefixtures("client_version")
@pytest.mark.parametrize("name", TESTS)
def test_a_real_client_does_as_the_fake_does(make_host, name):
    host = make_host(Project("primes", TASKS, dont_use_dcf=True),
                     options={"report_results_immediately": 1})
    server = host.serve()
    server.delay = 8
    server.queue("primes", tasks=[Task("sent", limit=7200)])
    host.start()

    run = subprocess.run(
        [programs.BUILD / "bin/contract_tests", f"--gtest_filter=ClientContract.{name}"],
        env={**os.environ, "CONTRACT_DATA_DIR": str(host.folder)}, text=True,
        stdout=subprocess.PIPE, stderr=subprocess.STDOUT)

    assert run.returncode == 0 and "[  PASSED  ] 1 test" in run.stdout, run.stdout
