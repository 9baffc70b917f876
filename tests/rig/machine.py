"""A Debian 11 container with its own boinc-client package, with or without systemd."""

import dataclasses
import fcntl
import os
import shlex
import shutil
import signal
import subprocess
import tempfile
from contextlib import ExitStack, suppress
from pathlib import Path

from . import data_folder, network, processes, programs
from .cards import driver_environment
from .command import Command, Outcome
from .description import HostDescription
from .observer import Observer
from .waiting import TIMEOUT, wait_until

USER = "volunteer"  # lingers, so that `systemctl --user` works
USER_ID = 1000
SYSTEM_DATA_DIR = Path("/var/lib/boinc-client")
USER_DATA_DIR = Path("/home") / USER / "boinc"
USER_UNIT = "boinc.service"
DEFAULT_PORT = 31416

RIG = Path("/opt/rig")  # the stand-ins, from scripts/make-systemd-root
PACKAGES = Path("/opt/packages")  # none is installed
PRODUCT = Path("/opt/boinc-retime/bin/boinc-retime")  # as they hold it
EXCHANGE = Path("/opt/exchange")

LOCK = Path("/run/retime-rig-machine.lock")

# Stands in for an init: it reaps orphans until it is told to become something else.
BARE_INIT = f"until [[ -e {EXCHANGE}/init ]]; do sleep 0.1; done; source {EXCHANGE}/init"


class Guest(Observer):
    """A host inside a machine. `data_dir` is its folder as programs in there know it."""

    def __init__(self, machine: "Machine", description: HostDescription, data_dir: Path,
                 port: int, cleanup: ExitStack) -> None:
        super().__init__(description, machine.outside(data_dir), port,
                         lambda: network.socket_beside(machine.init), cleanup)
        self.data_dir = data_dir
        self.environment = driver_environment(description.cards, RIG / "drivers")
        self._machine = machine

    def retime(self, command: str, *options: object, user: str = "root") -> Outcome:
        return self._machine.run(PRODUCT, command, "--data-dir", self.data_dir, *options,
                                 user=user, check=False)


class Machine:
    """Its changes to the cached root go to memory, and its only network is its own loopback."""

    def __init__(self, cleanup: ExitStack, systemd: bool = True) -> None:
        root = programs.systemd_root()
        self._systemd = systemd
        self._cleanup = cleanup
        # With --keep-unit, two containers would share control groups and stop each other's units.
        fcntl.flock(cleanup.enter_context(open(LOCK, "a")), fcntl.LOCK_EX)
        cleanup.callback(_remove_control_groups)
        self._exchange = Path(cleanup.enter_context(tempfile.TemporaryDirectory("", "retime-rig-")))
        self._exchange.chmod(0o755)

        # Not --volatile=overlay, which a reboot would wipe.
        layers = Path(cleanup.enter_context(tempfile.TemporaryDirectory("", "retime-rig-")))
        _mount(cleanup, layers, "--types=tmpfs", "tmpfs")
        self._root = layers / "root"
        for name in "root", "upper", "work":
            (layers / name).mkdir()
        _mount(cleanup, self._root, "--types=overlay", "overlay",
               f"--options=lowerdir={root},upperdir={layers}/upper,workdir={layers}/work")
        self._boot("--private-network")

    def reboot(self) -> None:
        """An orderly one. The network stays, and so do the test's servers on it."""
        namespace = self._cleanup.enter_context(open(f"/proc/{self.init}/ns/net"))
        self.run("systemctl", "poweroff", check=False)
        self._nspawn.wait(TIMEOUT)
        _remove_control_groups()
        self._boot(f"--network-namespace-path=/proc/{os.getpid()}/fd/{namespace.fileno()}")

    def outside(self, path: Path | str) -> Path:
        """For reading only: an absolute link on the way would lead out of the container."""
        return Path(f"/proc/{self.init}/root{path}")

    def start(self, *command: object, user: str = "root") -> Command:
        login = (f'export HOME=~{user} XDG_RUNTIME_DIR=/run/user/$(id -u {user}); '
                 f'exec setpriv --reuid={user} --regid={user} --init-groups "$@"')
        enter = ["nsenter", f"--target={self.init}", "--all", "bash", "-c", login, "-"]
        return Command(command, launcher=enter, env={"PATH": programs.SYSTEM_PATH})

    def run(self, *command: object, user: str = "root", check: bool = True) -> Outcome:
        outcome = self.start(*command, user=user).finish()
        assert not check or outcome.code == 0, f"{command} failed: {outcome}"
        return outcome

    def append(self, path: Path | str, content: str, user: str = "root") -> None:
        self.run("sh", "-c", 'mkdir -p "${1%/*}" && printf %s "$2" >>"$1"', "-", path, content,
                 user=user)

    def add_system_host(self, description: HostDescription) -> Guest:
        """Fills the package's data folder. Its unit and its init script both get the cards."""
        guest = self._add_host(description, SYSTEM_DATA_DIR, "boinc", DEFAULT_PORT)
        self.append("/etc/default/boinc-client", _exports(guest))
        if self._systemd:
            self.append("/etc/systemd/system/boinc-client.service.d/cards.conf", _service(guest))
            self.run("systemctl", "daemon-reload")
        return guest

    def add_user_host(self, description: HostDescription) -> Guest:
        """Fills USER_DATA_DIR, and gives USER a unit for it called USER_UNIT."""
        guest = self._add_host(description, USER_DATA_DIR, USER, DEFAULT_PORT + 1)
        if self._systemd:
            self.append(f"/home/{USER}/.config/systemd/user/{USER_UNIT}", _service(
                guest, f"WorkingDirectory={guest.data_dir}",
                f"ExecStart=/usr/bin/boinc --gui_rpc_port {guest.port}"), user=USER)
            self.run("systemctl", "--user", "daemon-reload", user=USER)
        return guest

    def run_client_as_init(self, guest: Guest) -> None:
        """Makes the client PID 1, as in BOINC's own container. The machine ends with it."""
        assert not self._systemd, "systemd is PID 1 here"
        script = self._exchange / "init.new"
        script.write_text(f"{_exports(guest)}cd {guest.data_dir}\n"
                          f"exec /usr/bin/boinc --gui_rpc_port {guest.port}\n")
        script.rename(script.with_suffix(""))
        guest.wait_for_rpc()

    def log(self) -> str:
        log = (self._exchange / "console").read_text(errors="replace")
        if self._systemd and self._nspawn.poll() is None:
            log += self.run("journalctl", "--lines=80", "--output=cat", check=False).stdout
        return log

    def _boot(self, network_option: str) -> None:
        with open(self._exchange / "console", "ab") as console:
            self._nspawn = subprocess.Popen(
                ["systemd-nspawn", "--quiet", f"--directory={self._root}", network_option,
                 "--register=no", "--keep-unit", "--link-journal=no",
                 "--console=pipe", f"--bind-ro={programs.deb().parent}:{PACKAGES}",
                 f"--bind-ro={programs.packaged_tree()}:{PRODUCT.parents[1]}",
                 f"--bind-ro={self._exchange}:{EXCHANGE}",
                 *(["--boot"] if self._systemd else ["bash", "-c", BARE_INIT])],
                env={"PATH": programs.SYSTEM_PATH}, stdin=subprocess.DEVNULL, stdout=console,
                stderr=console)
        self._cleanup.callback(self._halt)
        self.init = wait_until(self._find_init, "the container to start")
        if self._systemd:
            wait_until(self._has_booted, "systemd to boot")
            self.run("systemctl", "start", f"user@{USER_ID}.service")

    def _add_host(self, description: HostDescription, data_dir: Path, owner: str,
                  port: int) -> Guest:
        description = dataclasses.replace(description, scheduler_port=port + 100,
                                          app=self.outside(RIG / "app"))
        data_folder.write(description, self._exchange / "data")
        # cp writes through the package's links into /etc/boinc-client, and leaves them links.
        self.run("cp", "--recursive", "--no-target-directory", EXCHANGE / "data", data_dir)
        self.run("chown", "--recursive", f"{owner}:", data_dir)
        shutil.rmtree(self._exchange / "data")
        return Guest(self, description, data_dir, port, self._cleanup)

    def _find_init(self) -> int | None:
        assert self._nspawn.poll() is None, f"systemd-nspawn failed:\n{self.log()}"
        for pid in processes.children_of(self._nspawn.pid):
            with suppress(OSError):
                if processes.status(pid)["Name"] == ("systemd" if self._systemd else "bash"):
                    return pid
        return None

    def _has_booted(self) -> bool:
        if not self.outside("/run/systemd/private").exists():
            return False
        state = self.run("systemctl", "is-system-running", "--wait", check=False).stdout
        return state.strip() in ("running", "degraded")

    def _halt(self) -> None:
        # The kernel ends every process of a PID namespace with its first.
        if self._nspawn.poll() is None:
            for pid in processes.children_of(self._nspawn.pid):
                with suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
        self._nspawn.wait(TIMEOUT)


def _mount(until: ExitStack, folder: Path, *arguments: str) -> None:
    subprocess.run(["mount", *arguments, folder], check=True)
    until.callback(subprocess.run, ["umount", "--lazy", folder], check=True)


def _remove_control_groups() -> None:
    """Those that systemd-nspawn made below ours. The kernel refuses any that is in use."""
    for line in Path("/proc/self/cgroup").read_text().splitlines():
        _, controllers, ours = line.split(":", 2)
        for mount in {"": ["", "unified"], "name=systemd": ["systemd"]}.get(controllers, []):
            for name in "payload", "supervisor":
                for group, _, _ in os.walk(f"/sys/fs/cgroup/{mount}{ours}/{name}", topdown=False):
                    with suppress(OSError):
                        os.rmdir(group)


def _exports(guest: Guest) -> str:
    return "".join(f"export {name}={shlex.quote(value)}\n"
                   for name, value in guest.environment.items())


def _service(guest: Guest, *settings: str) -> str:
    variables = (f'Environment="{name}={value}"' for name, value in guest.environment.items())
    return "\n".join(["[Service]", *variables, *settings, ""])
