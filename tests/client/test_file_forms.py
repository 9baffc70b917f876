"""Odd state files: our verdict on each is checked against what the real client does with it."""

import pytest

from rig import Project, Task
from rig.checks import SPEEDS, assert_whole, contents

pytestmark = pytest.mark.usefixtures("client_version")

TASKS = Project("alpha", [Task("a"), Task("b")])


def first(old, new):
    return lambda text: text.replace(old, new, 1)


def in_stderr(output):
    element = b"<stderr_out>\n<![CDATA[\n%s\n]]>\n</stderr_out>\n" % output
    return first(b"</result>", element + b"</result>")


READABLE = [
    first(b"--work", b"a&b >out --work"),
    first(b"--work", b"<word> --work"),
    first(b"GTX 460", b"GTX <word> <more>"),
    in_stderr(b"\x01\x1b[0m <rsc_fpops_bound>1</rsc_fpops_bound> </result> ]]> done"),
    first(b"<project_name>alpha", b"<project_name>alph\xe4 &#195;&#169;"),
    first(b"<workunit>", b"<!-- <workunit> -->\n<workunit>"),
    first(b"20000000000000.000000", b" 2E13 "),
    lambda text: text.replace(b"\n", b"\r\n") + b"\0" * 100,
]

MISREAD = {
    "byte-order mark": lambda text: b"\xef\xbb\xbf" + text,
    "XML declaration": lambda text: b'<?xml version="1.0"?>\n' + text,
    "cut off": lambda text: text[:text.rindex(b"<result>")],
    "stray text": first(b"<rsc_fpops_est>", b"oops <rsc_fpops_est>"),
    "stray '<'": first(b"--work", b"a < b --work"),
    "is not closed": first(b"--work", b"<one> <two> --work"),
}


def rewrite(host, *edits):
    text = host.state_file.read_bytes()
    for edit in edits:
        assert edit(text) != text
        text = edit(text)
    host.state_file.write_bytes(text)


def test_odd_forms_give_the_same_result_as_a_clean_file(make_host, retime):
    host = make_host(TASKS)
    host.settle()
    clean = retime(host, "fix", "--json", "--dry-run", *SPEEDS).json["changes"]
    rewrite(host, *READABLE)

    assert retime(host, "fix", "--json", *SPEEDS).json["changes"] == clean

    host.start("--start_delay", "3600")
    assert_whole(host)
    assert host.rpc.state().bound("a") == host.rpc.state().bound("b") == 1400e11


@pytest.mark.parametrize("cause", MISREAD)
def test_a_file_that_costs_the_client_its_tasks_is_refused(make_host, retime, cause):
    host = make_host(TASKS)
    host.settle()
    (host.folder / "client_state_prev.xml").unlink()
    rewrite(host, MISREAD[cause])
    before = contents(host.folder)

    outcome = retime(host, "fix", *SPEEDS)

    assert outcome.code == 65 and cause in outcome.stderr
    assert f"{host.state_file}, line " in outcome.stderr
    assert contents(host.folder) == before
    host.start()
    assert host.rpc.results() == {}


def test_a_leftover_next_file_is_the_one_that_is_edited(make_host, retime):
    host = make_host(TASKS)
    host.settle()
    (host.folder / "client_state_next.xml").write_bytes(host.state_file.read_bytes())

    assert retime(host, "fix", *SPEEDS).code == 0

    assert host.pid() is None
    host.start()
    assert host.rpc.state().bound("a") == 1400e11


def test_a_config_with_a_byte_order_mark_is_ignored_as_by_the_client(make_host, retime):
    host = make_host(TASKS, options={"ignore_nvidia_dev": 1})
    config = host.folder / "cc_config.xml"
    config.write_bytes(b"\xef\xbb\xbf" + config.read_bytes())
    host.start("--no_info_fetch", "--skip_cpu_benchmarks")

    outcome = retime(host, "status")

    assert not any("ignored by config" in line for line in host.rpc.messages())
    assert "byte-order mark" in outcome.words and "not in use" not in outcome.stdout
