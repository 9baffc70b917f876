"""Disturbs a run at a point that a test names by its file or its request."""

import signal
from dataclasses import dataclass

from . import programs
from .host import Host
from .tracing import Call, Tracer

FAILURE = None  # in place of a signal


@dataclass(frozen=True)
class SystemCall:
    """The first call whose name matches `pattern`; with a `file` of the data folder, on that."""

    pattern: str
    file: str | None = None
    second: bool = False  # the next such call instead


@dataclass(frozen=True)
class Request:
    """The first request that holds `word`; with `following`, the first after one that held that."""

    word: str
    following: str = ""
    sent: bool = False  # whether the client gets it before the fault strikes


class Fault:
    """Give `prefix` to a run, and it fails at `point`, or gets the signal there."""

    def __init__(self, host: Host, point: SystemCall | Request,
                 signal: signal.Signals | None) -> None:
        self._log = host.root / "fault"
        self._log.write_text("")
        self._tracer = None
        if isinstance(point, Request):
            self.prefix: list[object] = [
                "env", f"LD_PRELOAD={programs.request_fault()}", f"RIG_FAULT_LOG={self._log}",
                "RIG_FAULT_AT=" + f"{point.following} {point.word}".strip(),
                f"RIG_FAULT_SENT={point.sent:d}", f"RIG_FAULT_SIGNAL={signal or 0:d}"]
        else:
            call = Call(f"/^({point.pattern})$", 2 if point.second else 1, "")
            files = [] if point.file is None else [host.folder / point.file]
            self._tracer = Tracer(self._log, [call.name], files)
            self.prefix = (self._tracer.signalling(call, signal.name) if signal
                           else self._tracer.failing(call, "EIO"))

    def has_struck(self) -> bool:
        return self._tracer.has_struck() if self._tracer else self._log.stat().st_size > 0


# The points of a restart, in their order.
PAUSED = Request("<set_gpu_mode>", sent=True)
ABOUT_TO_STOP = Request("<quit/>")
TOLD_TO_STOP = Request("<quit/>", sent=True)
STOPPED = SystemCall("fchmod", "client_state.xml.retime-new")
ABOUT_TO_REPLACE = SystemCall("rename.*", "client_state.xml.retime-new")
ABOUT_TO_START = SystemCall("clone3?", second=True)  # the first looks for cards; no probe may run
STARTING = Request("<auth1/>", following="<quit/>")
STARTED = Request("<get_state/>", following="<quit/>")
RESUMING = Request("<resume_result>", following="<quit/>", sent=True)

# Those that leave the real client or its files in different states, with the journal's state.
RESTART = {
    "paused": (PAUSED, "parked"),
    "told to stop": (TOLD_TO_STOP, "stopping"),
    "about to replace": (ABOUT_TO_REPLACE, "stopping"),
    "starting": (STARTING, "stopping"),
    "resuming": (RESUMING, "started"),
}
