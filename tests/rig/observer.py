"""What a test can see of a host, wherever its client runs and whoever started it."""

import socket
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

from .data_folder import project_folder
from .description import HostDescription, Task, Version
from .rpc import Rpc
from .scheduler import Scheduler
from .state import State, parse_leniently
from .task_log import Run, read_runs
from .waiting import TIMEOUT, wait_until


class Observer:
    """`folder` is the data folder as the test reaches it; `new_socket` is on the client's net."""

    def __init__(self, description: HostDescription, folder: Path, port: int,
                 new_socket: Callable[[], socket.socket], cleanup: ExitStack) -> None:
        self.description = description
        self.folder = folder
        self.port = port
        self.rpc = Rpc(self._connect, description.password)
        self._new_socket = new_socket
        self._cleanup = cleanup
        self._scheduler: Scheduler | None = None

    @property
    def state_file(self) -> Path:
        return self.folder / "client_state.xml"

    def saved_state(self) -> State:
        """The state file's view. For a running client, ask `rpc.state()` instead."""
        def read() -> bytes | None:
            with suppress(FileNotFoundError):  # for a moment, while the client saves
                return self.state_file.read_bytes()
            return None

        return State(parse_leniently(wait_until(read, "the state file")))

    def url(self, project: str) -> str:
        return self.description.url(self.description.project(project))

    def project_folder(self, project: str) -> Path:
        return project_folder(self.folder, self.url(project))

    def runs(self, task: str) -> list[Run]:
        """Every start of a task so far, as the science app itself saw it."""
        return [run for project in self.description.projects
                for run in read_runs(self.project_folder(project.name) / f"{task}.log")]

    def wait_for_rpc(self) -> None:
        wait_until(self.rpc.modes, "the client to answer")

    def wait_until_running(self, *tasks: str) -> dict[str, int | None]:
        """Waits until the client and the apps agree that these run. Returns their cards."""
        def all_running() -> dict[str, int | None] | None:
            pids = {name: result.pid for name, result in self.rpc.results().items()
                    if result.running}
            cards = {task: run.card for task in tasks for run in self.runs(task)[-1:]
                     if run.pid == pids.get(task)}
            return cards if len(cards) == len(tasks) else None

        return wait_until(all_running, f"{', '.join(tasks)} to run")

    def wait_for_checkpoint(self, task: str) -> None:
        """Waits until the client has noted a further checkpoint of a running task."""
        before = self.rpc.results()[task].checkpoint_cpu_time
        wait_until(lambda: self.rpc.results()[task].checkpoint_cpu_time > before,
                   f"{task} to checkpoint")

    def wait_for_exit_status(self, task: str, timeout: float = TIMEOUT) -> int:
        def ended() -> dict[str, int] | None:
            statuses = self.rpc.exit_statuses()
            return statuses if task in statuses else None

        return wait_until(ended, f"{task} to end", timeout)[task]

    def beside(self, folder: Path, port: int) -> "Observer":
        """Another client of this host's, with the same projects and password."""
        return Observer(self.description, folder, port, self._new_socket, self._cleanup)

    def serve(self) -> Scheduler:
        """Starts the mock scheduler. Until then the projects' port is closed."""
        if self._scheduler is None:
            listener = self._new_socket()
            listener.bind(("127.0.0.1", self.description.scheduler_port))
            self._scheduler = Scheduler(self.description, listener)
            self._cleanup.callback(self._scheduler.close)
        return self._scheduler

    def contact_server(self, project: str, versions: Sequence[Version] = (),
                       tasks: Sequence[Task] = ()) -> None:
        """Has the client call its scheduler, and waits until it has taken in this reply."""
        scheduler = self.serve()
        scheduler.queue(project, versions, tasks)
        self._call_until(project, lambda: not scheduler.has_queued(project))

    def report_tasks(self, project: str, count: int) -> dict[str, int]:
        """The exit statuses that the scheduler has been given, once there are this many."""
        scheduler = self.serve()
        self._call_until(project, lambda: len(scheduler.reported) >= count)
        return scheduler.reported

    def _call_until(self, project: str, has_called: Callable[[], bool]) -> None:
        def ask() -> bool:
            if has_called():
                return True
            # Asking once is not enough: a call that found the port closed starts a back-off.
            self.rpc.update_project(self.url(project))
            return False

        def has_read_reply() -> bool:
            status = self.rpc.call("<get_project_status/>\n")
            return status.find(".//scheduler_rpc_in_progress") is None

        wait_until(ask, f"the client to call {project}")
        wait_until(has_read_reply, f"the client to read the reply from {project}")

    def _connect(self) -> socket.socket:
        connection = self._new_socket()
        try:
            connection.settimeout(TIMEOUT)
            connection.connect(("127.0.0.1", self.port))
        except OSError:
            connection.close()
            raise
        return connection
