"""Hosts on which a restart would do harm or no good, each beside a twin on which it does good."""

import os
import shutil
import signal
import subprocess

import pytest

from rig import GT_430, GTX_460, OpenClCard, Project, Task, Version, programs, wait_until
from rig.checks import SPEEDS, assert_never_moved, assert_whole, codes, finding, seat_in_order
from rig.command import Command
from rig.faults import STARTED, Fault
from rig.journal import journal_state
from rig.records import element
from rig.scripted_probe import write_probe
from rig.solitude import alone

TWO_TASKS = Project("alpha", [Task("a"), Task("b")])
FIXED_BOUND = 1400e11


def start(host, *arguments, **how):
    host.start(*arguments, **how)
    host.wait_until_running("a", "b")
    return host.pid()


def assert_refused(outcome, host, pid, *words):
    assert outcome.code == 69
    assert [word for word in words if word not in outcome.stderr] == []
    assert (host.pid(), len(host.runs("a")), len(host.runs("b"))) == (pid, 1, 1)
    assert_whole(host)


def assert_fixed(outcome, host, pid):
    assert outcome.code == 0 and host.pid() not in (pid, None)
    assert host.rpc.state().bound("a") == FIXED_BOUND
    assert_whole(host)


def replace_driver(host, source):
    """As a package manager does it: whoever has the old file open keeps it."""
    driver = host.root / "drivers/libcuda.so"
    driver.unlink()
    subprocess.run(["cc", "-shared", "-fPIC", "-xc", "-", "-o", driver, "-Wl,--no-as-needed",
                    "-xnone", host.root / "drivers/libcuda.so.1"],
                   input=source, text=True, check=True)


@pytest.mark.parametrize("source, words", [
    ("int cuInit() { return 803; }", "no longer find nvidia:0 (GeForce GTX 460) and nvidia:1"),
    ("int cuDeviceGetCount(int* count) { *count = 1; return 0; }", "no longer find nvidia:1"),
    ("void _exit(int); int cuInit() { _exit(3); }", "--detect_gpus` exited with 3"),
], ids=["mismatch", "one-card-gone", "crash"])
def test_a_driver_under_which_cards_would_be_lost_is_refused(make_host, retime, source, words):
    host = make_host(TWO_TASKS)
    pid = start(host)
    replace_driver(host, source)

    assert_refused(retime(host, "fix", *SPEEDS), host, pid, words, "reboot")
    assert "restart-blocked" in codes(retime(host, "fix", "--dry-run", "--json", *SPEEDS))

    replace_driver(host, "int cuDriverGetVersion(int* version) { *version = 9020; return 0; }")
    assert_fixed(retime(host, "fix", *SPEEDS), host, pid)


def test_cards_that_go_during_the_stop_are_missed_after_the_start(make_host, retime):
    host = make_host(TWO_TASKS)
    pid = start(host)
    commands = ("--stop-command", f"kill {pid}; rm {host.root}/drivers/libcuda.so*",
                "--start-command",
                f"cd {host.folder} && {host.program} --gui_rpc_port {host.port} >/dev/null &")

    outcome = retime(host, "fix", *SPEEDS, *commands)

    assert outcome.code == 69 and "no longer finds nvidia:0" in outcome.stderr
    assert host.pid() not in (pid, None) and journal_state(host.folder) is None
    assert_whole(host)


def test_an_opencl_driver_that_has_gone_is_refused(make_host, retime, client_version):
    amd = Version("amd_app", "opencl_ati", vendor="amd")
    host = make_host(Project("alpha", [Task("a"), Task("b", amd)]),
                     cards=[GTX_460, GT_430, OpenClCard("amd", "Radeon")])
    pid = start(host)
    driver = host.root / "drivers/librig_opencl.so"
    driver.rename(host.root / "aside")
    speeds = (*SPEEDS, "--speed", "amd:0=100")

    assert_refused(retime(host, "fix", *speeds), host, pid, "no longer find amd:0")

    (host.root / "aside").rename(driver)
    assert_fixed(retime(host, "fix", *speeds), host, pid)


def test_cards_are_looked_for_as_the_client_would(make_host, retime, unprivileged_uid):
    """As its user, with its variables, and from its folder. Ours would find no card."""
    host = make_host(TWO_TASKS, uid=unprivileged_uid)
    pid = start(host, env={"LD_LIBRARY_PATH": "../drivers"})
    ours = {"LD_LIBRARY_PATH": "", "RIG_CUDA_CARDS": ""}
    driver = host.root / "drivers/libcuda.so"

    driver.chmod(0o700)
    assert_refused(retime(host, "fix", *SPEEDS, env=ours), host, pid, "no longer find")

    driver.chmod(0o755)
    assert_fixed(retime(host, "fix", *SPEEDS, env=ours), host, pid)


def add_option(host, option):
    config = host.folder / "cc_config.xml"
    config.write_text(config.read_text().replace("</options>", f"{option}</options>"))


def test_a_rule_that_would_crash_the_client_is_refused(make_host, retime, client_version):
    host = make_host(TWO_TASKS)
    pid = start(host)
    add_option(host, element("exclude_gpu", url=host.url("alpha"), device_num=99))

    assert_refused(retime(host, "fix", *SPEEDS), host, pid, "cc_config.xml, line", "exclude_gpu")
    assert "exclude_gpu" in finding(retime(host, "status", "--json"), "restart-blocked")["message"]

    config = host.folder / "cc_config.xml"
    config.write_text(config.read_text().replace(">99<", ">63<"))
    assert_fixed(retime(host, "fix", *SPEEDS), host, pid)


def test_such_a_rule_is_kept_from_a_client_that_must_read_its_file(make_host, retime):
    """Only a temporary rule brings a task back to card 1 beside an idle card 0."""
    host = make_host(Project("alpha", [Task(name, suspended=True) for name in "ba"]))
    host.start()
    seat_in_order(host, "b", "a")
    host.rpc.suspend("b")
    wait_until(lambda: not host.rpc.results()["b"].running)
    pid = host.pid()
    add_option(host, element("exclude_gpu", url=host.url("alpha"), device_num=99))
    config = (host.folder / "cc_config.xml").read_bytes()

    write_probe(host.root, host.description.cards, [700, 100])

    assert retime(host, "probe", "--probe-dir", host.root).code == 0

    assert host.pid() == pid and "Re-reading cc_config.xml" in host.rpc.messages()
    assert_never_moved(host, {"a": 1})
    assert (host.folder / "cc_config.xml").read_bytes() == config


def move_into_a_read_only_folder(host, file):
    folder = host.root / "read-only"
    folder.mkdir()
    file.rename(folder / file.name)
    file.symlink_to(folder / file.name)


def give_to_root(host, file):
    os.chown(file, 0, 0)


@pytest.mark.parametrize("protect, as_owner", [
    (move_into_a_read_only_folder, False), (give_to_root, True)])
def test_bounds_are_raised_beside_an_app_info_that_we_cannot_write(
        make_host, retime, unprivileged_uid, protect, as_owner):
    host = make_host(Project("alpha", TWO_TASKS.tasks, anonymous=True), uid=unprivileged_uid)
    app_info = host.project_folder("alpha") / "app_info.xml"
    protect(host, app_info)
    pid, text = start(host), app_info.read_bytes()

    outcome = retime(host, "fix", "--json", *SPEEDS, as_owner=as_owner)

    assert outcome.code == 0 and host.pid() != pid
    assert host.rpc.state().limit("a") >= 1400 and app_info.read_bytes() == text
    assert str(app_info) in finding(outcome, "file-read-only")["message"]
    assert not retime(host, "fix", "--json", "--force", *SPEEDS,
                      as_owner=as_owner).json["restarted"]


def test_running_tasks_that_an_edited_app_info_has_orphaned_get_no_all_clear(make_host, retime):
    host = make_host(Project("alpha", TWO_TASKS.tasks, anonymous=True))
    pid = start(host)
    app_info = host.project_folder("alpha") / "app_info.xml"
    app_info.write_text(app_info.read_text().replace(">100<", ">101<"))

    assert_refused(retime(host, "fix", "--quiet", *SPEEDS), host, pid, "would make it discard")


def test_an_undo_that_needs_such_a_file_is_refused(make_host, retime, unprivileged_uid):
    host = make_host(Project("alpha", TWO_TASKS.tasks, anonymous=True), uid=unprivileged_uid)
    app_info = host.project_folder("alpha") / "app_info.xml"
    text = app_info.read_bytes()
    fixed = retime(host, "fix", "--json", *SPEEDS)
    assert "file-read-only" not in codes(fixed) and app_info.read_bytes() != text
    move_into_a_read_only_folder(host, app_info)

    assert retime(host, "undo").code == 77
    pid = start(host)
    assert_refused(retime(host, "undo"), host, pid, str(app_info), "read-only")


def run_as(cleanup, host, name, folder):
    program = shutil.copy(shutil.which("sleep"), host.root / name)
    process = subprocess.Popen([program, "600"], cwd=folder)
    cleanup.callback(process.wait)
    cleanup.callback(process.kill)


@alone
def test_other_programs_called_boinc_are_no_clients(make_host, cleanup):
    host = make_host(TWO_TASKS, options={"allow_multiple_clients": 1})
    for name, folder in [("boinc_exporter", "/"), ("boinc-stats", host.folder),
                         ("boinc_client", "/")]:
        run_as(cleanup, host, name, folder)
    pid = start(host)

    outcome = Command([programs.product(), "fix", *SPEEDS], cwd=host.root,
                      env={**host.environment, **programs.UNCONFIGURED}).finish()

    assert_fixed(outcome, host, pid)


def test_a_renamed_client_is_one_even_without_its_lock(make_host, retime, cleanup):
    host = make_host(TWO_TASKS, options={"allow_multiple_clients": 1})
    run_as(cleanup, host, "boinc_exporter", host.folder)
    assert retime(host, "status", "--json").json["client_running"] is False

    subprocess.Popen([shutil.copy(host.program, host.root / "boinc-7"), "--gui_rpc_port",
                      str(host.port)], cwd=host.folder, env=host.environment,
                     stdout=subprocess.DEVNULL)
    cards = host.wait_until_running("a", "b")

    assert retime(host, "fix", "--json", *SPEEDS).json["restarted"]
    assert_never_moved(host, cards)


def test_any_bytes_may_be_in_a_tasks_name(make_host, retime, client_version):
    names = {b"one": b"a\xffb", b"two": "\u00e9\u6f22".encode(), b"three": b"caf\xe9&'\"x"}
    host = make_host(Project("alpha", [Task(name.decode()) for name in names]))
    state = host.state_file.read_bytes()
    for plain, odd in names.items():
        state = state.replace(b">%s<" % plain, b">%s<" % odd)
    host.state_file.write_bytes(state)
    host.start()

    def running():
        cards = {name: task.cards for name, task in host.rpc.results().items() if task.running}
        return cards if len(cards) == 2 else None

    before = wait_until(running)

    assert retime(host, "fix", "--json", *SPEEDS).json["restarted"]

    assert {name: task.suspended for name, task in host.rpc.results().items()} == {
        odd.decode("latin-1"): False for odd in names.values()}
    assert wait_until(running) == before and journal_state(host.folder) is None


def test_a_frozen_client_is_named_and_not_waited_for(make_host, retime):
    host = make_host(Project("alpha", [Task(name, limit=20000) for name in "ab"]))
    pid = start(host)
    assert "client-unreachable" not in codes(retime(host, "status", "--json", *SPEEDS))

    os.kill(pid, signal.SIGSTOP)
    checked = retime(host, "status", "--format", "nagios", *SPEEDS)
    forced = retime(host, "fix", "--force", *SPEEDS)
    os.kill(pid, signal.SIGCONT)

    # Only the early way out says this.
    assert checked.code == 1 and "is frozen" in checked.stdout
    assert forced.code == 69 and f"kill -CONT {pid}" in forced.stderr


@pytest.mark.slow
def test_a_client_that_is_stuck_on_its_disk_does_not_hold_up_a_monitor(make_host, retime):
    host = make_host(Project("alpha", [Task(name, limit=20000) for name in "ab"]))
    start(host)
    # To open a pipe that nobody writes to is like reading from a file server that has gone.
    preferences = host.folder / "global_prefs_override.xml"
    preferences.unlink()
    os.mkfifo(preferences)
    host.rpc.send("<read_global_prefs_override/>\n")

    checked = retime(host, "status", "--format", "nagios", *SPEEDS)

    assert checked.code == 1 and "has not answered for 7 s" in checked.stdout


def fill_with_zeros(file):
    file.write_bytes(bytes(file.stat().st_size))


def cut_in_half(file):
    os.truncate(file, file.stat().st_size // 2)


@pytest.mark.parametrize("spoil", [fill_with_zeros, cut_in_half])
def test_a_lost_state_file_is_made_good_by_the_copy_that_we_name(make_host, retime, spoil,
                                                                 client_version):
    host = make_host(TWO_TASKS)
    host.settle()
    spoil(host.state_file)

    outcome = retime(host, "fix", *SPEEDS)

    assert outcome.code == 65 and "do not start" not in outcome.stderr
    assert "client_state_prev.xml" in outcome.stderr and "holds 2 tasks" in outcome.stderr
    start(host)
    assert_whole(host)


def host_with_open_journal(make_host, retime):
    """And the tasks that a killed run has left suspended on it."""
    host = make_host(TWO_TASKS)
    start(host)
    fault = Fault(host, STARTED, signal.SIGKILL)
    retime(host, "fix", *SPEEDS, prefix=fault.prefix)
    left = sorted(name for name, task in host.rpc.results().items() if task.suspended)
    assert left and fault.has_struck() and journal_state(host.folder) == "started"
    return host, left


def test_a_journal_in_the_sound_half_of_the_records_is_finished(make_host, retime):
    host, _ = host_with_open_journal(make_host, retime)
    cut_in_half(host.folder / "retime/retime.db")

    outcome = retime(host, "fix", "--json", *SPEEDS)

    assert outcome.code == 0 and {"records-damaged", "run-finished"} <= codes(outcome)
    assert_whole(host)


def test_tasks_that_a_lost_journal_leaves_suspended_are_named(make_host, retime):
    host, left = host_with_open_journal(make_host, retime)
    fill_with_zeros(host.folder / "retime/retime.db")

    outcome = retime(host, "fix", "--json", "--force", "--headroom", 20, *SPEEDS)

    assert outcome.code == 0 and host.rpc.state().bound("a") > FIXED_BOUND
    assert (host.folder / "retime/retime.db.damaged").exists()
    assert "may still be suspended" in finding(outcome, "records-damaged")["message"]
    later = finding(retime(host, "status", "--json", *SPEEDS), "records-damaged")
    assert later["evidence"] == [f"{host.url('alpha')} {name}" for name in left]

    for name in left:
        host.rpc.resume(name)
    wait_until(lambda: "records-damaged" not in codes(retime(host, "status", "--json", *SPEEDS)))
