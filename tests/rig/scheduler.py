"""A mock project server on loopback, for all the projects of one host."""

import socket
import threading
from collections import defaultdict
from collections.abc import Sequence
from http.server import BaseHTTPRequestHandler, HTTPServer

from . import records
from .description import HostDescription, Task, Version
from .state import number, parse_leniently, text


class Scheduler:
    """Acknowledges every reported result, and sends whatever has been queued, asked for or not."""

    def __init__(self, host: HostDescription, listener: socket.socket) -> None:
        self.reported: dict[str, int] = {}  # exit status by task
        self._host = host
        self._queued: dict[str, list[str]] = defaultdict(list)
        self._lock = threading.Lock()
        self._server = _Server(self, listener)
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()

    def close(self) -> None:
        self._server.shutdown()
        self._server.server_close()

    def queue(self, project: str, versions: Sequence[Version] = (),
              tasks: Sequence[Task] = ()) -> None:
        """Adds to the next reply. As on a real server, a task brings its app version along."""
        versions = list(dict.fromkeys([*versions, *(task.version for task in tasks)]))
        with self._lock:
            self._queued[project] += [
                *records.apps(versions),
                *map(records.app_version, versions),
                *(records.workunit(task, self._host) for task in tasks),
                *map(records.result, tasks),
            ]

    def has_queued(self, project: str) -> bool:
        with self._lock:
            return bool(self._queued[project])

    def master_page(self, project: str) -> str:
        return f"<scheduler>{self._host.url(self._host.project(project))}scheduler</scheduler>\n"

    def reply(self, project: str, request: bytes) -> str:
        results = {text(result, "name"): int(number(result, "exit_status"))
                   for result in parse_leniently(request).findall("result")}
        with self._lock:
            self.reported.update(results)
            queued = self._queued.pop(project, [])
        return records.element(
            "scheduler_reply",
            *queued,
            *(records.element("result_ack", name=name) for name in results),
            scheduler_version=720,
            project_name=project,
            dont_use_dcf=self._host.project(project).dont_use_dcf,
        )


class _Server(HTTPServer):
    def __init__(self, scheduler: Scheduler, listener: socket.socket) -> None:
        super().__init__(listener.getsockname(), _Handler, bind_and_activate=False)
        self.socket.close()
        self.socket = listener
        self.scheduler = scheduler
        listener.listen()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"  # The client waits for "100 Continue".
    server: _Server

    def do_GET(self) -> None:
        self._answer(self.server.scheduler.master_page(self._project()))

    def do_POST(self) -> None:
        request = self.rfile.read(int(self.headers["Content-Length"]))
        self._answer(self.server.scheduler.reply(self._project(), request))

    def log_message(self, format: str, *args: object) -> None:
        """Says nothing: the client's own log tells of every request."""

    def _project(self) -> str:
        return self.path.split("/")[1]

    def _answer(self, document: str) -> None:
        body = document.encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Connection", "close")
        self.end_headers()
        self.wfile.write(body)
