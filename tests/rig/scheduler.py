"""A mock project server on loopback, for all the projects of one host."""

import socket
import threading
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from xml.etree.ElementTree import Element

from . import downloads, programs, records
from .description import HostDescription, Task, Version
from .host_records import HostRecord, HostRecords
from .server_flops import COPROC_TAGS, Server, ServerFlops
from .state import number, parse_leniently, text

NEVER = threading.TIMEOUT_MAX


@dataclass
class _Project:
    versions: list[Version] = field(default_factory=list)  # these two go into the next reply
    tasks: list[Task] = field(default_factory=list)
    supply: dict[str | None, Iterator[Task]] = field(default_factory=dict)  # by vendor
    rules: ServerFlops | None = None
    hosts: HostRecords | None = None
    choose: Callable[[HostRecord], Iterable[Task]] = field(default=lambda record: ())


class Scheduler:
    """Acknowledges every reported result, and sends each task once.

    As on a real server, a task counts as sent before the reply leaves, whether or not it arrives.
    """

    def __init__(self, host: HostDescription, listener: socket.socket) -> None:
        self.delay: float = 0  # from a request to its reply; may be NEVER
        self.requests = 0
        self.sent: dict[str, Task] = {}
        self.reported: dict[str, int] = {}  # exit status by task
        self.app_files: dict[str, bytes] = {}  # for a client that is new to a project
        self._host = host
        self._projects: dict[str, _Project] = defaultdict(_Project)
        self._lock = threading.Lock()
        self._closed = threading.Event()
        self._server = _Server(self, listener)
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()

    def close(self) -> None:
        self._closed.set()
        self._server.shutdown()
        self._server.server_close()

    def queue(self, project: str, versions: Sequence[Version] = (),
              tasks: Sequence[Task] = ()) -> None:
        """Adds to the next reply, asked for or not. A task brings its app version along."""
        with self._lock:
            self._projects[project].versions += versions
            self._projects[project].tasks += tasks

    def has_queued(self, project: str) -> bool:
        with self._lock:
            return bool(self._projects[project].versions or self._projects[project].tasks)

    def offer(self, project: str, tasks: Iterable[Task], vendor: str | None = "nvidia") -> None:
        """From now on, answers requests for that kind of work from `tasks`, which may not end."""
        with self._lock:
            self._projects[project].supply[vendor] = iter(tasks)

    def act_as(self, project: str, server: Server) -> ServerFlops:
        """From now on, sends the flops that such a server would, not what a Version says."""
        rules = self._projects[project].rules = ServerFlops(server)
        return rules

    def keep_records(self, project: str,
                     choose: Callable[[HostRecord], Iterable[Task]] = lambda _: ()) -> HostRecords:
        """From now on, tells clients apart. One that asks for NVIDIA work gets `choose`'s tasks."""
        with self._lock:
            self.app_files = {path.name: path.read_bytes()
                              for path in (self._host.app or programs.app()).iterdir()}
            hosts = HostRecords(task.name for task in self._host.project(project).tasks)
            self._projects[project].hosts, self._projects[project].choose = hosts, choose
        return hosts

    def master_page(self, project: str) -> str:
        return f"<scheduler>{self._host.url(self._host.project(project))}scheduler</scheduler>\n"

    def reply(self, name: str, document: bytes) -> str:
        request = parse_leniently(document)
        described, delay = self._host.project(name), self.delay
        with self._lock:
            project = self._projects[name]
            acks = [self._take_result(project, result) for result in request.findall("result")]
            tasks = project.tasks + _asked_for(project, request)
            work = self._for_host(name, request, tasks)
            work += self._work(project, tasks, request, described.anonymous)
            project.versions, project.tasks = [], []
            self.sent.update((task.name, task) for task in tasks)
            self.requests += 1
        self._closed.wait(delay)
        return records.element(
            "scheduler_reply", *work, *acks, scheduler_version=720, project_name=name,
            dont_use_dcf=(not project.rules.server.is_old if project.rules
                          else described.dont_use_dcf))

    def _for_host(self, name: str, request: Element, tasks: list[Task]) -> list[str]:
        """Adds to `tasks`, and books them to the request's record."""
        project = self._projects[name]
        if project.hosts is None:
            return []
        record, is_news = project.hosts.identify(request)
        for result in request.findall("result"):
            project.hosts.report(record, text(result, "name"), number(result, "exit_status") == 0)
        if number(request, "coprocs/coproc_cuda/req_secs") > 0:
            tasks += project.choose(record)
        record.tasks.update(task.name for task in tasks)
        url = self._host.url(self._host.project(name))
        return [f"<hostid>{record.id}</hostid>\n" if is_news else "",
                "" if text(request, "code_sign_key") else downloads.code_sign_key(),
                *(downloads.file_infos(self.app_files, url) if tasks else []),
                *(records.element("result_abort", name=task)
                  for task in project.hosts.to_abort(record))]

    def _take_result(self, project: _Project, result: Element) -> str:
        name, status = text(result, "name"), int(number(result, "exit_status"))
        if project.rules and status == 0 and name in self.sent and name not in self.reported:
            project.rules.succeeded(self.sent[name], number(result, "final_elapsed_time"))
        self.reported[name] = status
        return records.element("result_ack", name=name)

    def _work(self, project: _Project, tasks: list[Task], request: Element,
              is_anonymous: bool) -> list[str]:
        def scaled(task: Task, by: float) -> Task:
            return replace(task, estimate=task.estimate * by, limit=task.limit * by)

        rules = project.rules
        versions = list(dict.fromkeys([*project.versions, *(task.version for task in tasks)]))
        if rules and is_anonymous:
            versions = []
            tasks = [scaled(task, rules.anonymous_scale(task.version, request)) for task in tasks]
        elif rules:
            versions = [replace(each, flops=rules.flops(each, request)) for each in versions]
        libraries = self.app_files.keys() - {records.APP_FILE} if project.hosts else set()
        return [*records.apps(versions),
                *(records.app_version(version, libraries) for version in versions),
                *(records.workunit(task, self._host) for task in tasks),
                *map(records.result, tasks)]


def _asked_for(project: _Project, request: Element) -> list[Task]:
    """Enough for the seconds of work that the client wants, and for its idle cards and CPUs."""
    tasks = []
    for vendor, supply in project.supply.items():
        prefix = f"coprocs/{COPROC_TAGS[vendor]}/" if vendor else "cpu_"
        seconds, idle = (number(request, prefix + tag) for tag in ("req_secs", "req_instances"))
        while (seconds > 0 or idle > 0) and (task := next(supply, None)):
            tasks.append(task)
            flops = project.rules and project.rules.flops(task.version, request)
            seconds -= task.fpops_est / flops if flops else task.estimate
            idle -= task.version.gpus if vendor else task.version.cpus
    return tasks


class _Server(ThreadingHTTPServer):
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
        _, is_download, name = self.path.partition("/download/")
        self._answer(self.server.scheduler.app_files[name] if is_download
                     else self.server.scheduler.master_page(self._project()).encode())

    def do_POST(self) -> None:
        request = self.rfile.read(int(self.headers["Content-Length"]))
        self._answer(self.server.scheduler.reply(self._project(), request).encode())

    def log_message(self, format: str, *args: object) -> None:
        """Says nothing: the client's own log tells of every request."""

    def _project(self) -> str:
        return self.path.split("/")[1]

    def _answer(self, body: bytes) -> None:
        with suppress(ConnectionError):  # A client that quits hangs up.
            self.send_response(200)
            self.send_header("Content-Length", str(len(body)))
            self.send_header("Connection", "close")
            self.end_headers()
            self.wfile.write(body)
