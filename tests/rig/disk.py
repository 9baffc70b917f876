"""A small disk under a host's data folder, which can fill up or lose power."""

import os
import shutil
import subprocess
from contextlib import ExitStack

import pytest

from . import processes
from .host import Host
from .waiting import wait_until

SIZE = 16 << 20

# Nothing is to reach the disk unless a program asks for it: no timer, and no guess at a rename.
MOUNT_OPTIONS = "loop,commit=600,noauto_da_alloc,noinit_itable"


class Disk:
    """Takes over the folder's contents. It is ext4 in a file, and gone when `cleanup` closes."""

    def __init__(self, host: Host, cleanup: ExitStack) -> None:
        if os.geteuid() != 0:
            pytest.skip("only root can mount a disk")
        self._host = host
        self._image = host.root / "disk"
        subprocess.run(["mkfs.ext4", "-q", "-m0", "-b4096", "-d", host.folder, self._image,
                        f"{SIZE >> 10}k"], check=True, capture_output=True)
        if self._mount().returncode != 0:
            pytest.skip("this machine does not allow a file to be mounted")
        cleanup.callback(self.detach)

    def sync(self) -> None:
        subprocess.run(["sync", "--file-system", self._host.folder], check=True)

    def fill(self, leaving: int) -> None:
        # Not by writing until it fails: ext4 may refuse a write with megabytes still free.
        folder = self._host.folder
        with open(folder / "filler", "wb") as filler:
            os.posix_fallocate(filler.fileno(), 0, shutil.disk_usage(folder).free - leaving)

    def contents(self) -> bytes:
        """What has reached the disk, as of one moment."""
        read = self._image.read_bytes
        return wait_until(lambda: (first := read()) == read() and first, "the disk to be still")

    def restore(self, contents: bytes) -> None:
        self.detach()
        self._image.unlink()  # another test's mount namespace may hold on to the old one
        self._image.write_bytes(contents)
        self._mount().check_returncode()

    def cut_power(self) -> None:
        """Ends the host's processes, and forgets whatever they had not synced."""
        processes.end_all_in(self._host.root)
        self.restore(self.contents())

    def detach(self) -> None:
        # First, since processes on a detached disk no longer show where they work.
        processes.end_all_in(self._host.root)
        if os.path.ismount(self._host.folder):
            subprocess.run(["umount", "--lazy", self._host.folder], check=True)

    def _mount(self) -> "subprocess.CompletedProcess[bytes]":
        return subprocess.run(["mount", "-o", MOUNT_OPTIONS, self._image, self._host.folder])
