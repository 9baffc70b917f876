"""Where the programs that the rig runs are."""

import os
import shutil
import stat
import subprocess
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[2]
BUILD = REPOSITORY / os.environ.get("RETIME_BUILD", "build/dev")
SYSTEM_PATH = "/usr/sbin:/usr/bin:/sbin:/bin"
UNCONFIGURED = {"BOINC_RETIME_CONFIG": os.devnull}  # keeps the machine's own settings out


def product() -> Path:
    return _existing(BUILD / "bin/boinc-retime", "build the project, or set RETIME_BUILD")


def app() -> Path:
    """The folder that holds the science app and its libraries."""
    return _existing(BUILD / "rig/app", "build with RETIME_TESTS=ON, or set RETIME_BUILD")


def drivers() -> Path:
    """The folder that holds the stand-in GPU drivers."""
    return _existing(BUILD / "rig/drivers", "build with RETIME_TESTS=ON, or set RETIME_BUILD")


def request_fault() -> Path:
    return _existing(BUILD / "rig/librig_request_fault.so",
                     "build with RETIME_TESTS=ON, or set RETIME_BUILD")


def opencl_drivers() -> Path:
    """Where Mesa's and Intel's real drivers are unpacked."""
    folder = REPOSITORY / "build/opencl-drivers"
    return _existing(folder / "complete", "run scripts/fetch-opencl-drivers").parent


def client(version: str) -> Path:
    remedy = "run scripts/unpack-clients" + ("" if version == "system" else " --all")
    return _existing(REPOSITORY / "build/clients" / version / "usr/bin/boinc", remedy).resolve()


def release_of(version: str) -> str:
    """Which BOINC a client is, such as "7.20" for "system" on Debian 12."""
    return ".".join(subprocess.check_output([client(version), "--version"], text=True)
                    .split(".")[:2])


def systemd_root() -> Path:
    recipe = _existing(REPOSITORY / "build/systemd-root.recipe", "run scripts/make-systemd-root")
    return recipe.with_suffix("")


def deb() -> Path:
    return _package("*.deb")


def archive() -> Path:
    return _package("*.tar.gz")


def packaged_tree() -> Path:
    """What both packages hold."""
    return _existing(REPOSITORY / "build/package/tree", "run scripts/package")


def product_for_anyone(spare_folder: Path) -> Path:
    """The product, copied to `spare_folder` if it lies where others cannot go, such as /root."""
    if _anyone_can_reach(product()):
        return product()
    for part in "bin", "libexec":
        if (BUILD / part).is_dir() and not (spare_folder / part).exists():
            shutil.copytree(BUILD / part, spare_folder / part)
    return spare_folder / product().relative_to(BUILD)


def client_for_anyone(version: str, spare_folder: Path) -> Path:
    """Likewise the client, whose copy must be told where its libraries now are."""
    original = client(version)
    if _anyone_can_reach(original):
        return original
    old_prefix = original.parents[1]
    copy = spare_folder / "bin/boinc"
    if not copy.exists():
        shutil.copytree(old_prefix / "lib", spare_folder / "lib", symlinks=True)
        copy.parent.mkdir()
        shutil.copy(original, copy)
        for setting in "rpath", "interpreter":
            old = subprocess.check_output(["patchelf", f"--print-{setting}", copy], text=True)
            new = old.strip().replace(str(old_prefix), str(spare_folder))
            subprocess.check_call(["patchelf", "--force-rpath", f"--set-{setting}", new, copy])
    return copy


def _package(pattern: str) -> Path:
    folder = REPOSITORY / "build/packages"
    return _existing(next(folder.glob(pattern), folder / pattern), "run scripts/package")


def _anyone_can_reach(path: Path) -> bool:
    return all(folder.stat().st_mode & stat.S_IXOTH for folder in path.parents)


def _existing(path: Path, remedy: str) -> Path:
    if not path.exists():
        raise FileNotFoundError(f"{path} is missing: {remedy}")
    return path
