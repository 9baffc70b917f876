"""A GUI RPC client that shares no code with the product, so that it can check it."""

import hashlib
import re
import socket
from collections.abc import Callable
from dataclasses import dataclass
from xml.etree.ElementTree import Element

from .records import element
from .state import State, number, parse_leniently, text

EXIT_TIME_LIMIT_EXCEEDED = 197

END_OF_MESSAGE = b"\x03"
MODES = {1: "always", 2: "auto", 3: "never"}
PROCESS_EXECUTING = 1
RESULT_COMPUTE_ERROR = 3


@dataclass(frozen=True)
class Result:
    name: str
    project_url: str
    plan_class: str
    suspended: bool
    running: bool
    pid: int
    cards: tuple[int, ...]  # the client names them only if the vendor has several in use
    elapsed: float
    checkpoint_cpu_time: float
    fraction_done: float
    remaining: float
    exit_status: int | None  # None until it has ended

    @staticmethod
    def parse(result: Element) -> "Result":
        devices = re.search(r"\(devices? ([\d, ]+)\)", text(result, "resources"))
        has_ended = number(result, "state") >= RESULT_COMPUTE_ERROR
        return Result(
            name=text(result, "name"),
            project_url=text(result, "project_url"),
            plan_class=text(result, "plan_class"),
            suspended=result.find("suspended_via_gui") is not None,
            running=number(result, "active_task/active_task_state") == PROCESS_EXECUTING,
            pid=int(number(result, "active_task/pid")),
            cards=tuple(map(int, devices[1].split(","))) if devices else (),
            elapsed=(number(result, "active_task/elapsed_time")
                     or number(result, "final_elapsed_time")),
            checkpoint_cpu_time=number(result, "active_task/checkpoint_cpu_time"),
            fraction_done=number(result, "active_task/fraction_done"),
            remaining=number(result, "estimated_cpu_time_remaining"),
            exit_status=int(number(result, "exit_status")) if has_ended else None,
        )


@dataclass(frozen=True)
class Mode:
    current: str
    permanent: str
    seconds_left: float


class Rpc:
    """Each call has its own connection, so one object serves across restarts."""

    def __init__(self, connect: Callable[[], socket.socket], password: str) -> None:
        self._connect = connect
        self._password = password

    def call(self, request: str) -> Element:
        with self._connect() as connection:
            self._log_in(connection)
            return _exchange(connection, request)

    def send(self, request: str) -> None:
        """Without waiting for the reply."""
        with self._connect() as connection:
            self._log_in(connection)
            _send(connection, request)

    def _log_in(self, connection: socket.socket) -> None:
        nonce = text(_exchange(connection, "<auth1/>\n"), "nonce")
        digest = hashlib.md5((nonce + self._password).encode()).hexdigest()
        _exchange(connection, element("auth2", nonce_hash=digest))

    def state(self) -> State:
        return State(self.call("<get_state/>\n")[0])

    def results(self) -> dict[str, Result]:
        results = map(Result.parse, self.call("<get_results/>\n").iter("result"))
        return {result.name: result for result in results}

    def exit_statuses(self) -> dict[str, int]:
        """Of the tasks that have ended, including those that this process has reported."""
        ended = {name: result.exit_status for name, result in self.results().items()
                 if result.exit_status is not None}
        for old in self.call("<get_old_results/>\n").iter("old_result"):
            ended[text(old, "result_name")] = int(number(old, "exit_status"))
        return ended

    def messages(self, project: str | None = None) -> list[str]:
        return [text(message, "body") for message in self.call("<get_messages/>\n").iter("msg")
                if project in (None, text(message, "project"))]

    def modes(self) -> dict[str, Mode]:
        """The "run", "gpu" and "network" modes."""
        status = self.call("<get_cc_status/>\n")[0]
        return {
            kind: Mode(MODES[int(number(status, tag))], MODES[int(number(status, tag + "_perm"))],
                       number(status, tag + "_delay"))
            for kind, tag in {"run": "task_mode", "gpu": "gpu_mode",
                              "network": "network_mode"}.items()
        }

    def set_mode(self, kind: str, mode: str, duration: float = 0) -> None:
        self.call(element(f"set_{kind}_mode", f"<{mode}/>\n", duration=duration))

    def suspend(self, task: str) -> None:
        self._on_task("suspend_result", task)

    def resume(self, task: str) -> None:
        self._on_task("resume_result", task)

    def abort(self, task: str) -> None:
        self._on_task("abort_result", task)

    def update_project(self, url: str) -> None:
        self.call(element("project_update", project_url=url))

    def allow_new_tasks(self, url: str) -> None:
        self.call(element("project_allowmorework", project_url=url))

    def quit(self) -> None:
        self.call("<quit/>\n")

    def _on_task(self, operation: str, task: str) -> None:
        self.call(element(operation, project_url=self.results()[task].project_url, name=task))


def _send(connection: socket.socket, request: str) -> None:
    connection.sendall(element("boinc_gui_rpc_request", request).encode() + END_OF_MESSAGE)


def _exchange(connection: socket.socket, request: str) -> Element:
    _send(connection, request)
    received = bytearray()
    while not received.endswith(END_OF_MESSAGE):
        if not (chunk := connection.recv(1 << 16)):
            raise ConnectionResetError("the client closed the connection")
        received += chunk
    reply = parse_leniently(received[:-1])
    if reply.find("error") is not None or reply.find("unauthorized") is not None:
        raise RuntimeError(f"the client answered {request!r} with {bytes(received)!r}")
    return reply
