"""The configuration file, the variables, and `config`."""

import os
import re

import pytest

from rig import programs
from rig.checks import SPEEDS, codes, contents
from rig.command import Command

EXAMPLE = programs.REPOSITORY / "packaging/boinc-retime.conf"
PRIMES, PULSARS = "https://primes.example/", "https://pulsars.example/"
NO_BOINC = {"DATA_DIR": "/nonexistent"}  # a file with sections has config look for the projects
COMMANDS = "stop-command = true\nstart-command = true\n"


@pytest.fixture
def conf(tmp_path):
    def write(text):
        path = tmp_path / "retime.conf"
        path.write_bytes(text.encode() if isinstance(text, str) else text)
        path.chmod(0o644)
        return path

    return write


def config(*options, **variables):
    env = {f"BOINC_RETIME_{name}": str(value) for name, value in variables.items()}
    return Command([programs.product(), "config", "--json", *options],
                   env={**programs.UNCONFIGURED, **env}).finish()


def settings(outcome, project=None):
    assert outcome.code == 0
    return {row["key"]: (row["value"], row["source"]) for row in outcome.json["settings"]
            if row["project"] == project}


def test_each_source_outranks_the_next(conf):
    path = conf(f"headroom = 11\nwait = 12\nmax-loss = 13\n[project {PRIMES}]\nmin-headroom = 4\n"
                "headroom = 14\n")

    outcome = config("--wait", 31, CONFIG=path, WAIT=21, MAX_LOSS=22, MIN_HEADROOM=5, HORIZON="",
                     **NO_BOINC)

    assert settings(outcome).items() >= {
        "config": (str(path), "variable"), "wait": (31, "option"), "max-loss": (22, "variable"),
        "headroom": (11, "file"), "probe-timeout": (30, "default"),
        "horizon": (None, "default")}.items()
    assert settings(outcome, PRIMES) == {
        "ignore": (False, "default"), "headroom": (14, "file"), "min-headroom": (5, "variable"),
        "max-loss": (22, "variable")}
    assert [row["origin"] for row in outcome.json["settings"] if row["key"] == "headroom"] == [
        f"{path}, line 1", f"{path}, line 6"]
    assert settings(config("--config", os.devnull, CONFIG=path))["headroom"] == (10, "default")


def test_every_key_means_the_same_in_every_source(conf):
    values = {"data-dir": "/srv/a b", "all": True, "speed": "amd:2=1.5", "headroom": 7.5,
              "min-headroom": 2, "max-loss": 0, "wait": 1, "horizon": 3600,
              "allow-card-change": True, "stop-command": "kill 'a #b' # c=d", "probe-dir": "/p",
              "start-command": "\"/a b\" \"c\"", "probe-timeout": 0.5,
              "notify-command": "cat >> /tmp/events"}
    assert set(settings(config())) == {"config", *values}
    path = conf("".join(f"{key} = {value}\n" for key, value in values.items()))

    for source, outcome in {
            "file": config("--config", path),
            "variable": config(**{k.upper().replace("-", "_"): v for k, v in values.items()}),
            "option": config(*(f"--{key}={value}" for key, value in values.items()))}.items():
        assert settings(outcome).items() >= {k: (v, source) for k, v in values.items()}.items()


def test_the_listing_for_people(run, conf):
    path = conf(f"wait = 5\n[project {PRIMES}]\nignore = yes\n")

    shown = run("config", "--config", path, env={"BOINC_RETIME_HORIZON": "60"}).stdout

    assert re.search(rf"\n  wait +5 +{path}, line 1\n  horizon +60 +BOINC_RETIME_HORIZON\n", shown)
    assert re.search(rf"\nProject {PRIMES}\n.*\n  ignore +true +{path}, line 3\n"
                     r"  headroom +10 +default\n", shown)


def test_the_listing_has_the_hosts_projects_and_marks_a_section_that_matches_none(run, conf):
    path = conf("[project pulsars]\nignore = yes\n[project Primez]\nheadroom = 20\n")

    shown = run("config", "--config", path).stdout

    assert re.search(rf"\n  Primes +{PRIMES} +the general ones\n"
                     rf"  Pulsars +{PULSARS} +\[project pulsars\]\n", shown)
    assert "\nProject pulsars\n" in shown and "\nProject Primez (matches no project" in shown
    assert "sudo systemctl restart boinc-retime-watch" in shown
    assert codes(run("config", "--json", "--config", path)) == {"setting-unmatched"}
    absent = run("config", "--config", path, "--data-dir", "/nonexistent")
    assert absent.code == 0 and "matches no" not in absent.stdout


def test_each_cards_speed_is_a_setting_of_its_own(conf):
    path = conf("speed = nvidia:0=1\nspeed = nvidia:1 = 2\nspeed = amd:0=3\n")

    outcome = config("--config", path, "--speed", "amd:0=30",
                     SPEED="nvidia:1=20, intel:0=4 amd:0=9")

    assert [(row["value"], row["source"]) for row in outcome.json["settings"]
            if row["key"] == "speed"] == [("nvidia:0=1", "file"), ("nvidia:1=20", "variable"),
                                          ("amd:0=30", "option"), ("intel:0=4", "variable")]


@pytest.mark.parametrize("text, options, headrooms", [
    ("headroom = 2", [], (2, 2)), ("headroom = 2", ["--headroom", 20], (20, 3)),
    ("headroom = 4", ["--min-headroom", 6], (6, 6)),
    ("min-headroom = 8", ["--headroom", 5], (5, 5))])
def test_the_outranked_headroom_gives_way(conf, text, options, headrooms):
    found = settings(config("--config", conf(text), *options))

    assert (found["headroom"][0], found["min-headroom"][0]) == headrooms


def test_naming_a_folder_narrows_all_and_leaves_another_folders_commands_behind(conf, tmp_path):
    (tmp_path / "link").symlink_to(tmp_path)
    path = conf(f"all = true\ndata-dir = {tmp_path}\n{COMMANDS}")

    same = settings(config("--config", path, "--data-dir", tmp_path / "link"))
    other = settings(config("--config", path, "--data-dir", "/elsewhere"))

    assert (same["all"][0], same["stop-command"][0]) == (False, "true")
    assert (other["stop-command"][0], other["start-command"][0]) == (None, None)
    assert settings(config("--config", path))["all"][0] is True
    assert settings(config("--config", path, "--all=false"))["all"] == (False, "option")


CLEAN = f"# note\nheadroom = 20\n\n[project {PRIMES}]\nignore = true\n"


@pytest.mark.parametrize("text", [
    "\ufeff" + CLEAN, CLEAN.replace("\n", "\r\n"), CLEAN.replace("\n", "\r"), CLEAN.rstrip(),
    CLEAN.replace(" = ", "="), CLEAN.replace(" ", "\t"), CLEAN.replace("\n", " # why\n"),
    CLEAN.replace("\n", " \n  "), CLEAN.replace("note", "caf\xe9").encode("latin-1"),
    CLEAN.replace("note", "\u201cnote\u201d")],
    ids=["bom", "crlf", "cr", "no-last-newline", "tight", "tabs", "comments", "indented", "latin-1",
         "curly-comment"])
def test_a_file_as_people_save_it(conf, text):
    saved, clean = (config("--config", conf(form), **NO_BOINC).json for form in (text, CLEAN))

    assert saved == clean


@pytest.mark.parametrize("text, message, remedy", [
    ("\nhedroom = 5", "line 2: unknown key 'hedroom'", "did you mean headroom?"),
    ("\r\n\r\nMAX_LOSS = 5", "line 3: unknown key", "did you mean max-loss?"),
    ("--wait = 5", "line 1: unknown key", "did you mean wait?"),
    ("colour = red", "line 1: unknown key", "lists the keys"),
    ("wait 5", "line 1: this is not `key = value`", ""),
    ("wait = 10x", "line 1: wait must be a time such as", ""),
    ("headroom = 2,5", "line 1: headroom must be a number", ""),
    ("all = maybe", "line 1: all must be true or false", ""),
    ("wait =", "line 1: wait cannot be empty", ""),
    ("stop-command = # later\nstart-command = true", "line 1: stop-command cannot be empty", ""),
    ("speed = cuda:0=1", "line 1: speed takes VENDOR:NUMBER=GFLOPS", ""),
    ("wait = 1\nwait = 2", "line 2: wait was already set on line 1", ""),
    ("speed = amd:0=1\nspeed = amd:0=2", "line 2: the speed of amd:0 was already set", ""),
    ("data-dir = ~/boinc", "line 1: data-dir must be a full path", ""),
    ('start-command = "docker start b" # c', "line 1: start-command has its whole value in", ""),
    ("start-command = docker \u2013\u2013x", "line 1: there is a curly quote, a long dash", ""),
    ("stop-command = true\nstart-command = su -c 'boinc", "line 2: start-command is not a", ""),
    ("stop-command = a <(b)(\nstart-command = true", "line 1: stop-command is not a", "quotes"),
    ("stop-command = true", "line 1: stop-command needs start-command", ""),
    ("all = 1\n" + COMMANDS, "line 2: stop-command can stop only one", ""),
    ("headroom = 2\nmin-headroom = 3", "line 2: min-headroom cannot be above headroom", ""),
    ("ignore = true", "line 1: ignore is for one project", "under a line such as"),
    ("[project a]\nwait = 1", "line 2: wait cannot be set for one project", "move it above"),
    ("[project a]\nheadroom = 0", "line 2: headroom must be a number", ""),
    ("[project a]\n[project http://www.A/]", "line 2: this project already has a section", ""),
    *[(heading, "line 1: a section must be headed [project NAME]", "") for heading in
      ("[", "[]", "[general]", "[project]", "[projects]", "[project a", '[project "a"]')],
    ("wait = 1\n".encode("utf-16"), "is saved as UTF-16", "UTF-8"),
    pytest.param("#" * (2**20 + 1), "larger than the limit of 1 MiB", "", id="large"),
    pytest.param("".join(f"[project {n}]\n" for n in range(1001)), "limit of 1000", "", id="many")])
def test_a_wrong_file_is_named_with_its_line_even_where_outranked(conf, text, message, remedy):
    path = conf(text)

    outcome = config("--config", path, "--wait", 1, "--headroom", 50)

    error = outcome.json["error"]
    assert outcome.code == 78 and error["message"].startswith(str(path))
    assert message in error["message"] and remedy in (error["remedy"] or "")


def test_wrong_variables_and_missing_files(tmp_path):
    (tmp_path / "link").symlink_to("nowhere")
    for outcome, words in [
            (config(MAXLOSS=1), "did you mean BOINC_RETIME_MAX_LOSS?"),
            (config(IGNORE=1), "unknown variable BOINC_RETIME_IGNORE"),
            (config(WAIT="soon"), "BOINC_RETIME_WAIT must be a time"),
            (config(SPEED="nvidia:0=1,5"), "BOINC_RETIME_SPEED takes"),
            (config(START_COMMAND="true"), "needs BOINC_RETIME_STOP_COMMAND"),
            (config(CONFIG=tmp_path / "absent"), "which does not exist"),
            (config("--config", tmp_path / "link"), "leads nowhere"),
            (config("--config", tmp_path), "not a regular file")]:
        assert outcome.code == 78 and words in outcome.stdout


def test_a_wrong_file_stops_a_fix_before_it_touches_anything(run, sample, conf):
    before = contents(sample)

    outcome = run("fix", "--quiet", "--config", conf("headrom = 5"))

    assert outcome.code == 78 and "line 1: unknown key 'headrom'" in outcome.stderr
    assert contents(sample) == before


def test_commands_are_checked_without_being_run(tmp_path):
    touch = f"echo $(echo >{tmp_path}/ran) >{tmp_path}/ran"

    assert config("--stop-command", touch, "--start-command", touch).code == 0
    wrong = config("--stop-command", touch, "--start-command", f"{touch}\n'hunter2")

    assert wrong.code == 64 and "hunter2" not in wrong.stdout + wrong.stderr
    assert not (tmp_path / "ran").exists()


def test_no_password_is_shown(conf):
    listed = config("--config", conf("stop-command = boinccmd --passwd hunter2 --quit\n"
                                     "start-command = true"))
    mistaken = config("--config", conf("hunter2\n"))

    assert (listed.code, mistaken.code) == (0, 78)
    assert "boinccmd --passwd" in listed.stdout and "hunter2" not in listed.stdout + mistaken.stdout


@pytest.mark.parametrize("text", [COMMANDS, "probe-dir = /opt"])
def test_a_file_that_names_programs_must_not_be_writable_by_others(run, conf, text):
    path = conf(text)
    assert run("status", "--config", path).code == 0
    path.chmod(0o646)

    refused, checked = run("status", "--config", path), config("--config", path)

    assert refused.code == 78 and "others may write to the file" in refused.stderr
    assert (checked.code, codes(checked)) == (0, {"config-unsafe"})
    path.write_text("wait = 1")
    assert run("status", "--config", path).code == 0


def test_root_runs_no_program_that_another_user_could_have_named(run, conf, unprivileged_uid):
    path = conf(COMMANDS)
    path.chmod(0o664)
    assert run("status", "--config", path).code == 0

    for owner, group, words in [(unprivileged_uid, 0, "belongs to another user"),
                                (0, unprivileged_uid, "others may write")]:
        os.chown(path, owner, group)
        outcome = run("status", "--config", path)
        assert outcome.code == 78 and words in outcome.stderr


def test_the_shipped_example_sets_nothing_and_shows_every_key(conf):
    defaults = settings(config("--config", conf("")))
    assert settings(config("--config", conf(EXAMPLE.read_text()))) == defaults

    live = re.sub(r"^#(?=\S)", "", EXAMPLE.read_text(), flags=re.M)
    outcome = config("--config", conf(live))

    assert {row["key"] for row in outcome.json["settings"] if row["source"] == "file"} == {
        row["key"] for row in outcome.json["settings"]} - {"config"}
    for key, (value, _) in settings(outcome).items():
        assert defaults[key][0] in (value, None)


def bounds_raised(outcome, project):
    return {change["target"]: change["new"] for change in outcome.json["changes"]
            if (change["project"], change["field"]) == (project, "rsc_fpops_bound")}


@pytest.mark.parametrize("url", [PRIMES, "primes.example", "http://WWW.Primes.example//", "PRIMES"])
def test_a_project_has_its_own_headroom(run, conf, url):
    path = conf(f"[project {url}]\nheadroom = 20\nmin-headroom = 1.2\n")
    plain = run("fix", "--dry-run", "--json", *SPEEDS)

    own = run("fix", "--dry-run", "--json", "--config", path, *SPEEDS)

    assert bounds_raised(own, PRIMES) == pytest.approx(
        {name: 2 * bound for name, bound in bounds_raised(plain, PRIMES).items()})
    assert bounds_raised(own, PULSARS) == bounds_raised(plain, PULSARS) != {}
    assert {risk["project"] for risk in own.json["at_risk"]} == {PULSARS}
    assert {(app["project"], app["min_headroom"]) for app in own.json["apps"]} == {
        (PRIMES, 1.2), (PULSARS, 3)}
    shown = run("status", "--config", path, *SPEEDS).stdout
    assert re.search(r"prime_sieve .* 10\.0 +1\.4\n", shown), "no longer marked as too little"


def test_an_ignored_project_is_not_edited(run, conf):
    outcome = run("fix", "--json", "--config", conf(f"[project {PRIMES}]\nignore = on"), *SPEEDS)

    assert {change["project"] for change in outcome.json["changes"]} == {PULSARS}
    assert "project-ignored" in codes(outcome)
    still_at_risk = run("status", "--json", *SPEEDS).json["at_risk"]
    assert {risk["project"] for risk in still_at_risk} == {PRIMES}


def test_a_setting_that_matches_nothing_is_reported_and_the_rest_is_protected(run, conf):
    path = conf("speed = nvidia:7=1\n[project https://primes.example/x]\nignore = true")

    outcome = run("fix", "--config", path, *SPEEDS)

    assert outcome.code == 0 and "to protect 8 tasks" in outcome.stdout
    assert "warning: [project https://primes.example/x] matches no attached" in outcome.stdout
    assert "warning: a speed is set for nvidia:7" in outcome.stdout
