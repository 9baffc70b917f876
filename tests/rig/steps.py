"""A host with a fix to make, and the system calls at which a test can disturb that fix."""

from . import processes
from .checks import SPEEDS, seat_in_order
from .description import Project, Task
from .host import Host
from .product import Retime
from .tracing import Call, Tracer

RENAMES = ["rename", "renameat", "renameat2"]
REMOVALS = ["unlink", "unlinkat"]
WRITES = ["write", "pwrite64", "fsync", "fdatasync", "fchmod", "mkdir", "mkdirat", "flock",
          *RENAMES, *REMOVALS]

FIXED_BOUND = 1400e11  # of task q


def host_to_fix(make_host) -> Host:
    return make_host(Project("alpha", [Task(name, suspended=True) for name in "abq"]))


def set_running(host: Host) -> dict[str, int | None]:
    """Leaves a and b on the cards that a plain start would swap, and q waiting."""
    host.start()
    cards = seat_in_order(host, "b", "a")
    host.rpc.resume("q")
    return cards


def steps_of_a_fix(host: Host, retime: Retime, names: list[str]) -> list[Call]:
    """The calls of an undisturbed run. It uses the host up."""
    set_running(host)
    tracer = Tracer(host.root / "trace", names)
    assert retime(host, "fix", "--quiet", *SPEEDS, prefix=tracer.prefix).code == 0
    processes.end_all_in(host.root)
    return tracer.calls()


def host_with_two_files_to_fix(make_host) -> Host:
    host = make_host(Project("alpha", [Task("a")], dcf=6),
                     Project("beta", [Task("b")], anonymous=True))
    host.settle()
    return host


def the_two_files(host: Host) -> list[bytes]:
    return [host.state_file.read_bytes(),
            (host.project_folder("beta") / "app_info.xml").read_bytes()]
