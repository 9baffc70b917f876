"""What the data folder's owner plants there must gain nothing from a run as root."""

import os
import signal
import sqlite3

import pytest

from rig import Project, Task, data_folder, wait_until
from rig.checks import SPEEDS, contents
from rig.faults import STOPPED, Fault
from rig.journal import journal_state

SECRET = "only-root-may-read-this"


@pytest.fixture
def host(make_host, unprivileged_uid):
    host = make_host(Project("alpha", [Task("a"), Task("b")], anonymous=True), uid=unprivileged_uid)
    host.settle()
    return host


@pytest.fixture
def vault(host):
    folder = host.root / "vault"
    folder.mkdir(mode=0o700)
    (folder / "file").write_text(host.state_file.read_text().replace("alpha<", SECRET + "<"))
    return folder


@pytest.mark.parametrize("name, code", [
    ("client_state.xml", 77), ("client_state_next.xml", 77), ("cc_config.xml", 77),
    ("coproc_info.xml", 77), ("app_info.xml", 77), ("retime/retime.db", 77), ("lockfile", 74),
    ("client_state.xml.retime-new", 0)])
def test_a_link_to_roots_file_is_neither_read_nor_written(host, vault, retime, name, code):
    link = (host.project_folder("alpha") if name == "app_info.xml" else host.folder) / name
    link.parent.mkdir(exist_ok=True)
    link.unlink(missing_ok=True)
    link.symlink_to(vault / "file")
    before = contents(vault)

    outcome = retime(host, "fix", "--json", *SPEEDS)

    assert outcome.code == code
    assert contents(vault) == before
    assert SECRET not in outcome.stdout + str(contents(host.folder))


def test_a_link_to_roots_folder_gets_no_records(host, vault, retime):
    (host.folder / "retime").symlink_to(vault)
    before = contents(vault)

    assert retime(host, "fix", *SPEEDS).code == 77
    assert contents(vault) == before


def test_a_pipe_does_not_hang_the_run(host, retime):
    (host.folder / "cc_config.xml").unlink()
    os.mkfifo(host.folder / "cc_config.xml")

    outcome = retime(host, "fix", *SPEEDS)

    assert outcome.code == 65 and "not a regular file" in outcome.stderr


def forge_journal(host, retime, *replacements):
    """Kills a run with the client stopped, then rewrites strings in its journal."""
    def cbor(text):
        return (bytes([0x60 + len(text)]) if len(text) < 24 else bytes([0x78, len(text)])
                ) + text.encode()

    host.start()
    kill = Fault(host, STOPPED, signal.SIGKILL)
    retime(host, "fix", *SPEEDS, prefix=kill.prefix)
    assert kill.has_struck() and (journal_state(host.folder), host.pid()) == ("stopping", None)
    with sqlite3.connect(host.folder / "retime/retime.db") as database:
        (journal,), = database.execute("SELECT cbor FROM journal")
        for old, new in replacements:
            assert cbor(old) in journal
            journal = journal.replace(cbor(old), cbor(new))
        database.execute("UPDATE journal SET cbor = ?", [journal])
    database.close()


def test_a_forged_command_line_runs_as_the_owner(host, retime):
    script = host.folder / "planted"
    script.write_text(f"#!/bin/sh\necho $(id -u) $(id -ru) $(id -G) >{host.folder}/ran-as\n"
                      f"exec {host.program} \"$@\"\n")
    script.chmod(0o755)
    forge_journal(host, retime, (str(host.program), str(script)))

    assert retime(host, "fix", *SPEEDS).code == 0

    assert set(wait_until((host.folder / "ran-as").read_text).split()) == {str(host.uid)}


@pytest.mark.parametrize("supervisor", ["commands", "system-unit", "init-script"])
def test_a_forged_journal_makes_root_start_nothing(host, retime, supervisor):
    forge_journal(host, retime, ("none", supervisor))

    outcome = retime(host, "fix", *SPEEDS, "--stop-command", ":", "--start-command", "touch ran")

    assert outcome.code == 80 and "root did not stop" in outcome.stderr
    assert not (host.root / "ran").exists()


def test_a_folder_of_roots_that_anyone_may_write_to_is_refused(host, retime):
    os.chown(host.folder, 0, 0)
    host.folder.chmod(0o1777)

    assert retime(host, "fix", *SPEEDS).code == 77


@pytest.mark.parametrize("owner, group", [(None, 0), (0, 0)])
def test_the_files_owner_and_mode_stay(host, retime, owner, group):
    os.chown(host.state_file, host.uid if owner is None else owner, group)
    host.state_file.chmod(0o664)
    before = contents(host.folder)["client_state.xml"]

    assert retime(host, "fix", "--json", *SPEEDS).json["changed"]

    assert contents(host.folder)["client_state.xml"][1:] == before[1:]


def test_no_output_shows_a_password_or_a_key(host, retime):
    state = host.state_file.read_text().replace(
        "</client_state>", f"<proxy_info>\n<http_user_passwd>{SECRET}</http_user_passwd>\n"
        "</proxy_info>\n</client_state>")
    host.state_file.write_text(state)
    host.start(env={"HTTP_PROXY": f"http://user:{SECRET}@127.0.0.1:9"})

    shown = "".join(str(retime(host, command, *SPEEDS, *style))
                    for command in ("status", "fix", "probe", "undo")
                    for style in (["--verbose"], ["--json"]))

    assert "rsc_fpops_bound" in shown
    for secret in SECRET, data_folder.ACCOUNT_KEY, host.description.password:
        assert secret not in shown
    assert SECRET.encode() not in (host.folder / "retime/retime.db").read_bytes()
