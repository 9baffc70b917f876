"""Data folders in which a released boinc-retime was killed. See tests/releases/README.md."""

import shutil

import pytest

from rig import programs, records
from rig.checks import codes
from rig.journal import journal_state
from rig.kept_host import KeptHost
from rig.scripted_probe import calls, write_probe
from rig.solitude import alone

RELEASES = programs.REPOSITORY / "tests/releases"
FOLDERS = sorted(str(store.parents[1].relative_to(RELEASES))
                 for store in RELEASES.glob("*/*/retime/retime.db"))


def test_there_is_a_folder_for_each_state():
    assert set(FOLDERS) >= {"0.1.0/parked", "0.1.0/stopping", "0.1.0/started"}


@pytest.mark.slow
@pytest.mark.skipif(not records.PLATFORM.startswith("x86_64"), reason="the tasks are for x86-64")
@pytest.mark.parametrize("runs", [False, True], ids=["client stopped", "client started at boot"])
@pytest.mark.parametrize("kept", FOLDERS)
@alone
def test_the_run_is_finished_and_all_of_it_undone(cleanup, retime, kept, runs):
    host = KeptHost(cleanup)
    config = host.folder / "cc_config.xml"
    original_config = config.read_bytes()
    shutil.copytree(RELEASES / kept, host.folder, dirs_exist_ok=True)
    write_probe(host.root, host.description.cards, [1, 1])
    state = journal_state(host.folder)
    assert kept.endswith(f"/{state}") and config.read_bytes() != original_config
    if runs:
        host.start()

    def run(*words):
        outcome = retime(host, *words, "--json", env={"BOINC_RETIME_PROBE_DIR": str(host.root)})
        assert outcome.code == 0
        return outcome

    assert "run-unfinished" in codes(run("status"))

    finished = run("fix")

    assert "run-finished" in codes(finished) and journal_state(host.folder) is None
    assert [each["fp32_gflops"] for each in finished.json["devices"]] == [700, 100]
    assert calls(host.root) == [], "the cached speeds serve"
    if state == "parked" and not runs:
        assert "client-stopped" in codes(finished) and host.pid() is None
        host.start()
    cards = host.wait_until_running("a", "b")
    # Where someone else started a client whose tasks were free to run, it has chosen their cards.
    if (state, runs) not in [("parked", False), ("stopping", True)]:
        assert cards == {"b": 0, "a": 1}
    assert_as_the_user_left_them(host)
    assert host.rpc.state().dcf("alpha") == 1 and host.rpc.state().bound("q") > 1e15
    assert [(each["device"], each["succeeded"]) for each in run("history").json["history"]
            if each["project"] == host.url("gamma")] == [("nvidia:0", 1)]

    run("undo")

    now = host.rpc.state()
    assert (now.dcf("alpha"), now.flops("q"), now.bound("q")) == (6, 100e9, 2e13)
    assert config.read_bytes() == original_config
    assert host.wait_until_running("a", "b") == cards
    assert_as_the_user_left_them(host)
    assert run("undo").json["outcome"] == "unchanged"


def assert_as_the_user_left_them(host):
    results = host.rpc.results()
    assert {name: (results[name].suspended, results[name].exit_status)
            for name in ("a", "b", "q", "unfit")} == {
        "a": (False, None), "b": (False, None), "q": (False, None), "unfit": (True, None)}
