"""Holds the man pages and the shells' completions in step with what the program says of itself."""

import os
import pty
import re
import select
import shlex
import shutil
import subprocess
from functools import cache

import pytest

from rig import programs
from rig.waiting import TIMEOUT

MAN = programs.REPOSITORY / "man"
COMPLETION = programs.REPOSITORY / "packaging/completion"


@cache
def help_of(*command):
    return subprocess.check_output([programs.product(), *command, "--help"], text=True)


def commands():
    return [name for name in re.findall(r"^  ([a-z]+) ", help_of(), re.M) if name != "help"]


def options_of(*command):
    """Each option, and the placeholder of its value if it takes one."""
    return dict(re.findall(r"^  (--[a-z-]+)(?: ([A-Z=]+)\b)?", help_of(*command), re.M))


def defaults_of(command):
    return dict(re.findall(r"^  (--[a-z-]+).*\(default (\w+)\)", help_of(command), re.M))


def entries(page, section):
    """A section's headings, each with the text that is indented below it."""
    text = (MAN / page).read_text().split(f"\n# {section}\n")[1].split("\n# ")[0]
    return {heading: " ".join(body.split())
            for heading, body in re.findall(r"^(\*.*)\n((?:\t.*\n)+)", text, re.M)}


def test_the_commands_page_has_every_command_option_and_default():
    described = entries("boinc-retime.1.scd", "COMMANDS")
    assert {heading.split("*")[1] for heading in described} == {*commands(), "help"}

    described |= entries("boinc-retime.1.scd", "OPTIONS")
    texts = {option: text for heading, text in described.items()
             for option in re.findall(r"--[a-z-]+", heading)}
    assert set(texts) == set(options_of()).union(*map(options_of, commands()))

    assert len(defaults_of("fix")) >= 5
    for option, default in defaults_of("fix").items():
        assert f"The default is {default}." in texts[option]


def test_the_commands_page_has_every_exit_code():
    header = (programs.REPOSITORY / "include/retime/model/error.hpp").read_text()

    assert re.findall(r"^\|[\[ ] (\d+)$", (MAN / "boinc-retime.1.scd").read_text(), re.M) == [
        "0", "2", *re.findall(r" = (\d+),", header)]


def test_the_files_page_has_every_key_variable_and_default(run, tmp_path):
    (tmp_path / "conf").write_text("[project p]")
    defaults = defaults_of("config")
    rows = run("config", "--json", "--config", tmp_path / "conf").json["settings"][1:]

    for section, project in ("SETTINGS", None), ("PROJECTS", "p"):
        described = {heading.split("*")[1]: (heading, text)
                     for heading, text in entries("boinc-retime.conf.5.scd", section).items()}
        settings = [row for row in rows if row["project"] == project]
        assert list(described) == [row["key"] for row in settings]
        for row in settings:
            heading, text = described[row["key"]]
            variable = "BOINC_RETIME_" + row["key"].upper().replace("-", "_")
            assert heading.endswith(f"(*{variable}*)") == (project is None)
            if row["source"] == "default" and row["value"] is not None and "As above" not in text:
                value = str(row["value"]).lower().removesuffix(".0")
                assert f"The default is {defaults.get('--' + row['key'], value)}." in text


def test_each_commands_example_uses_its_own_options_and_its_help_fits_a_screen():
    for command in commands():
        example = shlex.split(help_of(command).splitlines()[-1])
        assert example[:3] == ["sudo", "boinc-retime", command]
        assert set(options_of(command)) >= {word for word in example if word.startswith("--")}
        assert max(map(len, help_of(command).splitlines())) <= 100


class Shell:
    """An interactive shell on a terminal, in which Tab is really pressed."""

    SETUP = {
        "bash": (["--norc", "--noprofile"],
                 f"source {COMPLETION}/boinc-retime.bash; bind 'TAB: insert-completions'"),
        "zsh": (["-f"],
                f"fpath=({COMPLETION} $fpath); autoload -U compinit; compinit -u -D; bindkey -e; "
                "zstyle ':completion:*' completer _all_matches _complete; "
                "zstyle ':completion:*' insert true; zstyle ':completion:*' group-name ''")}

    def __init__(self, name, folder):
        arguments, setup = self.SETUP[name]
        self.terminal, theirs = pty.openpty()
        self.process = subprocess.Popen(
            ["setsid", "--ctty", name, *arguments, "-i"], stdin=theirs, stdout=theirs,
            stderr=theirs, cwd=folder,
            env={"PATH": f"{programs.product().parent}:{programs.SYSTEM_PATH}",
                 "HOME": str(folder), "TERM": "dumb", "INPUTRC": os.devnull,
                 "HISTFILE": os.devnull})
        os.close(theirs)
        # The command is a stand-in that tells what its line had become.
        self.type(f"PS1='ready''> '; {setup}; "
                  "boinc-retime() { printf '<%s>' begin \"$@\" end; }\n", "ready> ")

    def type(self, keys, until):
        os.write(self.terminal, keys.encode())
        shown = ""
        while not re.search(until, shown, re.S):
            assert select.select([self.terminal], [], [], TIMEOUT)[0], shown
            shown += os.read(self.terminal, 65536).decode()
        return shown

    def offers(self, line):
        shown = self.type(f"boinc-retime {line}\t\n", "<end>.*ready> ")
        words = re.findall("<(.*?)>", re.search("<begin>(.*)<end>", shown)[1])
        return {word.rstrip("/=") for word in words[line.count(" "):]}

    def close(self):
        self.process.kill()
        self.process.wait()
        os.close(self.terminal)


@pytest.fixture(params=["bash", "zsh"])
def shell(request, tmp_path, cleanup):
    if not shutil.which(request.param):
        pytest.skip(f"{request.param} is not installed")
    (tmp_path / "some-folder").mkdir()
    (tmp_path / "some-file").touch()
    opened = Shell(request.param, tmp_path)
    cleanup.callback(opened.close)
    return opened


def test_a_shell_offers_every_command_and_option(shell):
    assert shell.offers("") == {*commands(), "help"}
    assert shell.offers("help do") == {"doctor"}
    assert shell.offers("--") == set(options_of())
    for command in commands():
        assert shell.offers(f"{command} --") == set(options_of(command))
    assert shell.offers("fix --json --dr") == {"--dry-run"}


def test_a_shell_offers_each_option_its_own_kind_of_value(shell):
    values = {"DIR": {"some-folder"}, "FILE": {"some-folder", "some-file"},
              **dict.fromkeys(["CARD", "CARD=N", "CARD=GFLOPS"], {"nvidia:", "amd:", "intel:"})}
    tried = set()
    for command in commands():
        for option, kind in options_of(command).items():
            if kind == "FORMAT":
                choices = re.search(r"For monitoring: (.*)", help_of(command))[1]
                assert shell.offers(f"{command} {option} ") == set(re.split(", | or ", choices))
            elif kind and option not in tried:
                assert shell.offers(f"{command} {option} ") == values.get(kind, set()), option
            tried.add(option)
    assert shell.offers("status --format=n") == {"--format=nagios"}
    assert shell.offers("fix --data-dir=s") == {"--data-dir=some-folder"}
    assert shell.offers("fix --speed nvidia:0=") == {"nvidia:0"}
