"""Network namespaces and ports."""

import ctypes
import fcntl
import os
import random
import socket
import struct
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

CLONE_NEWUSER = 0x10000000
CLONE_NEWNET = 0x40000000
SIOCSIFFLAGS = 0x8914
IFF_UP = 1

# Below BOINC's own port and those that the kernel gives to outgoing connections. The gaps are for
# `split`, which takes the ports after the main client's.
PORTS = range(20000, 30000, 25)

_libc = ctypes.CDLL(None, use_errno=True)


def isolate() -> bool:
    """Leaves this process and its future children only loopback, if the machine allows it.

    Call it before any thread is started.
    """
    # There is no way back from a namespace whose loopback we may not raise, so a child goes first.
    scout = os.fork()
    if scout == 0:
        try:
            _enter_new_namespace()
            os._exit(0)
        finally:
            os._exit(1)
    if os.waitpid(scout, 0)[1] != 0:
        return False
    _enter_new_namespace()
    return True


def reserve_port(until: ExitStack) -> int:
    """A free port that no other test will pick, even while nothing is listening on it."""
    claim = until.enter_context(socket.socket(socket.AF_UNIX))
    for port in random.SystemRandom().sample(PORTS, 100):
        try:
            with socket.socket() as trial:
                trial.bind(("127.0.0.1", port))
            claim.bind(f"\0boinc-retime-rig-{port}")
            return port
        except OSError:
            continue
    raise OSError("no free port on loopback")


def socket_beside(pid: int) -> socket.socket:
    """A TCP socket in the network namespace of another process."""
    def make() -> socket.socket:
        with open(f"/proc/{pid}/ns/net") as namespace:
            _check(_libc.setns(namespace.fileno(), CLONE_NEWNET))
        return socket.socket()

    # A namespace belongs to a thread, and the socket keeps it when the thread ends.
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(make).result()


def _enter_new_namespace() -> None:
    uid, gid = os.geteuid(), os.getegid()
    if uid == 0:
        _check(_libc.unshare(CLONE_NEWNET))
    else:
        _check(_libc.unshare(CLONE_NEWUSER | CLONE_NEWNET))
        Path("/proc/self/setgroups").write_text("deny")
        Path("/proc/self/uid_map").write_text(f"{uid} {uid} 1")
        Path("/proc/self/gid_map").write_text(f"{gid} {gid} 1")
    with socket.socket() as control:
        fcntl.ioctl(control, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))


def _check(status: int) -> None:
    if status != 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
