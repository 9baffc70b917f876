"""The log, --notify-command and the first line of status, beside a real client."""

import json
import re
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import cbor2
import pytest

from rig import Project, Task, programs, wait_until
from rig.checks import SPEEDS, codes

MAIL, WEBHOOK = re.findall(r"^notify-command = .*\n",
                           (programs.REPOSITORY / "docs/monitoring.md").read_text(), re.M)

# Debian's bsd-mailx: -E sends nothing for an empty message.
STAND_IN_MAIL = """#!/bin/sh
text=$(cat)
[ -z "$text" ] && [ "$1" = -E ] && exit
echo "$* <$text>" >>"$0.sent"
"""


@pytest.fixture
def webhook(cleanup):
    """Its port, and the events that it has been sent."""
    events = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            events.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(204)
            self.end_headers()

    server = HTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    cleanup.callback(server.server_close)
    cleanup.callback(server.shutdown)
    return server.server_port, events


def configured(host, name, line):
    (host.root / name).write_text(line)
    (host.root / name).chmod(0o600)
    return "--config", host.root / name, *SPEEDS


def protection(retime, host):
    return retime(host, "status", "--json", *SPEEDS).json["protection"]


def test_a_rescue_reaches_the_webhook_and_status_follows_the_watchers(make_host, retime, webhook):
    port, posted = webhook
    host = make_host(Project("alpha", [Task("a", work=300, limit=125)]))
    host.start()
    host.wait_until_running("a")
    options = configured(host, "conf", WEBHOOK.replace(":8080", f":{port}"))
    first = retime.start(host, "watch", *options)

    wait_until(lambda: any(event["event"] == "restart" for event in posted))
    wait_until(lambda: protection(retime, host)["protected"])
    assert retime(host, "status", *SPEEDS).stdout.startswith("Protected: the watcher is running.")
    assert retime(host, "status", "--format", "nagios", *SPEEDS).code == 0

    second = retime.start(host, "watch", *options)
    wait_until(lambda: any(event["code"] == "second-watcher" for event in posted))
    assert f"{second.process.pid}" in retime(host, "status", *SPEEDS).stdout
    second.process.terminate()
    second.finish()

    first.process.kill()
    first.finish()
    dead = retime(host, "status", "--json", *SPEEDS)
    assert dead.json["protection"].items() >= {
        "protected": False, "watcher_running": False, "restarts": 1}.items()
    assert "watcher-stopped" in codes(dead)
    assert retime(host, "status", "--format", "nagios", *SPEEDS).code == 1
    logged = retime(host, "log", "--json").json["events"]
    assert [event["message"] for event in posted if event["event"] == "restart"] == [
        event["message"] for event in logged if event["event"] == "restart"]
    assert re.search(r"^[-\d]{10} [:\d]{8}  restart  restarted", retime(host, "log").stdout, re.M)


def test_the_mail_example_sends_only_trouble_and_only_from_a_safe_file(make_host, retime):
    host = make_host(Project("alpha", [Task("a", limit=1e6)]))
    mail = host.root / "mail"
    mail.write_text(STAND_IN_MAIL)
    mail.chmod(0o755)
    options = configured(host, "conf", MAIL + "[project http://gone.example/]\nignore = true\n")
    path = {"PATH": f"{host.root}:{programs.SYSTEM_PATH}"}

    for _ in range(2):
        assert "notify-failed" not in codes(retime(host, "fix", "--json", *options, env=path))

    assert re.fullmatch(r"-E -s BOINC root <[^<]*gone\.example[^<]*>\n",
                        (host.root / "mail.sent").read_text())
    assert len(retime(host, "log", "--json").json["events"]) > 1
    (host.root / "conf").chmod(0o666)
    assert retime(host, "fix", *options, env=path).code == 78


def test_an_event_passes_through_the_copy_that_systemd_runs_outside_the_sandbox():
    request = cbor2.dumps(["/bin/cat", ["cat"], [], "", "", 0, 0, 0o22, [], "", 0, 0, []])

    passed = subprocess.check_output([programs.product(), "--from-systemd-run-2"],
                                     input=request + b'{"event":"restart"}\n')

    assert passed == b'{"event":"restart"}\n'
