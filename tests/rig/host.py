"""A described host in a temporary folder, with a client that the test starts by hand."""

import dataclasses
import os
import shutil
import socket
import subprocess
import tempfile
import threading
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from . import data_folder, network, processes, programs
from .cards import driver_environment
from .description import HostDescription
from .observer import Observer
from .waiting import TIMEOUT, wait_until


class Host(Observer):
    """Everything that it makes or starts is gone when `cleanup` closes.

    With a `uid`, which needs root, that user owns the data folder and runs the client.
    """

    def __init__(self, description: HostDescription, cleanup: ExitStack, client: str = "system",
                 uid: int | None = None) -> None:
        self.root, port, scheduler_port = self._choose_place(cleanup)
        cleanup.callback(shutil.rmtree, self.root)
        cleanup.callback(processes.end_all_in, self.root)
        description = dataclasses.replace(description, scheduler_port=scheduler_port)
        super().__init__(description, self.root / "data", port, socket.socket, cleanup)
        self.client_version = client
        self.uid = uid
        self.groups: list[int] = []  # the client's, beside its own

        self.root.chmod(0o755)
        self.home = self.root / "home"
        self.home.mkdir()
        # Client 8.2 would otherwise run this machine's own, and delete BOINC's containers.
        (self.root / "bin").mkdir()
        for runtime in "docker", "podman":
            (self.root / "bin" / runtime).symlink_to("/bin/false")
        shutil.copytree(programs.drivers(), self.root / "drivers")
        data_folder.write(description, self.folder)
        if uid is not None:
            for path in self.home, self.folder, *self.folder.rglob("*"):
                os.chown(path, uid, uid)
        detection = self._launch("--detect_gpus", "--dir", str(self.folder))
        assert detection.wait(TIMEOUT) == 0, f"the client could not list the cards:\n{self.log()}"

    @property
    def environment(self) -> dict[str, str]:
        """The whole environment of a program on this host."""
        return {"PATH": f"{self.root}/bin:{programs.SYSTEM_PATH}", "HOME": str(self.home),
                **driver_environment(self.description.cards, self.root / "drivers")}

    @property
    def program(self) -> Path:
        if self.uid is None:
            return programs.client(self.client_version)
        return programs.client_for_anyone(self.client_version, self.root / "client")

    @property
    def credentials(self) -> dict[str, Any]:
        """The arguments with which subprocess runs a program as the folder's owner."""
        if self.uid is None:
            return {}
        return {"user": self.uid, "group": self.uid, "extra_groups": self.groups}

    def pid(self) -> int | None:
        """The client that now runs in this folder, whoever started it."""
        pids = processes.clients_in(self.folder)
        assert len(pids) <= 1, f"several clients run in {self.folder}: {pids}"
        return pids[0] if pids else None

    def start(self, *arguments: str, daemon: bool = False, env: Mapping[str, str] = {},
              wait: bool = True) -> None:
        """Starts the client and, unless told otherwise, waits until it answers."""
        process = self._launch(*(["--daemon"] if daemon else []), "--gui_rpc_port", str(self.port),
                               *arguments, env=env)
        # To anyone who watches its pid, a zombie is a client that has not left.
        threading.Thread(target=process.wait, daemon=True).start()

        def answers() -> bool:
            assert process.returncode in (None, 0), f"the client failed:\n{self.log()}"
            return bool(self.rpc.modes())

        if wait:
            wait_until(answers, "the client to answer")

    def stop(self) -> None:
        """A plain quit."""
        self.rpc.quit()
        wait_until(lambda: not processes.clients_in(self.folder), "the client to leave")

    def settle(self) -> None:
        """Has the real client rewrite the folder in its own words, without running any task."""
        self.start("--start_delay", "3600")
        self.stop()

    def log(self) -> str:
        """What the clients of this host have printed."""
        logs = self.root / "client.log", self.folder / "stdoutdae.txt"
        return "".join(log.read_text(errors="replace") for log in logs if log.is_file())

    @staticmethod
    def _choose_place(cleanup: ExitStack) -> tuple[Path, int, int]:
        """A new folder, the client's port and the scheduler's."""
        # Not pytest's tmp_path, which other users cannot enter.
        return (Path(tempfile.mkdtemp(prefix="retime-rig-")).resolve(),
                network.reserve_port(cleanup), network.reserve_port(cleanup))

    def _launch(self, *arguments: str, env: Mapping[str, str] = {}) -> "subprocess.Popen[bytes]":
        with open(self.root / "client.log", "ab") as log:
            if self.uid is not None:
                os.fchown(log.fileno(), self.uid, self.uid)
            return subprocess.Popen(
                [self.program, *arguments], cwd=self.folder, env={**self.environment, **env},
                stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True,
                **self.credentials)
