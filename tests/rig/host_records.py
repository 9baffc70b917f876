"""How a project's server tells hosts apart: authenticate_user in BOINC's scheduler."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from xml.etree.ElementTree import Element

from .state import number, text

# A record with the same CPID is passed over if any of these differs.
OBVIOUS_DIFFERENCES = "p_ncpus", "p_vendor", "p_model", "os_name", "os_version"

# What marks a host that has detached and come back. None may be empty.
SAME_MACHINE = "domain_name", "ip_addr", "os_name", "p_model"


@dataclass
class HostRecord:
    id: int
    rpc_seqno: int = 0
    request: Element = field(default_factory=lambda: Element("none"))  # the latest
    tasks: set[str] = field(default_factory=set)  # those in progress
    has_asked_for_cpu_work: bool = False

    def fact(self, name: str) -> str:
        return text(self.request, f"host_info/{name}")

    @property
    def cards(self) -> tuple[int, str]:
        """All that a server learns of the NVIDIA cards: their count, and the best one's name."""
        return (int(number(self.request, "coprocs/coproc_cuda/count")),
                text(self.request, "coprocs/coproc_cuda/name"))

    @property
    def capability(self) -> int:
        """Of that card: 61 for 6.1."""
        return int(10 * number(self.request, "coprocs/coproc_cuda/major")
                   + number(self.request, "coprocs/coproc_cuda/minor"))


class HostRecords:
    """One user's hosts at one project. The first is the described host, with its tasks."""

    def __init__(self, tasks: Iterable[str]) -> None:
        self.records = [HostRecord(1, tasks=set(tasks))]
        self.abandoned: set[str] = set()
        self.aborted: set[str] = set()  # for being listed by a host that they were not sent to
        self.credited: set[str] = set()

    def identify(self, request: Element) -> tuple[HostRecord, bool]:
        """The request's record, and whether the reply must tell the client its id."""
        record = next((each for each in self.records if each.id == number(request, "hostid")), None)
        seqno = int(number(request, "rpc_seqno"))
        is_news = record is None or seqno < record.rpc_seqno
        if record is None or is_news:
            record = self._look_for(request, by_cpid=record is None)
        record.rpc_seqno = 0 if is_news else seqno
        record.request = request
        record.has_asked_for_cpu_work |= number(request, "cpu_req_secs") > 0
        return record, is_news

    def report(self, record: HostRecord, task: str, succeeded: bool) -> None:
        if succeeded and task in record.tasks:
            self.credited.add(task)
        record.tasks.discard(task)

    def to_abort(self, record: HostRecord) -> set[str]:
        listed = {text(other, "name") for other in record.request.iter("other_result")}
        strays = {task for other in self.records if other is not record
                  for task in other.tasks & listed}
        self.aborted |= strays
        return strays

    def _look_for(self, request: Element, by_cpid: bool) -> HostRecord:
        def has_same(record: HostRecord, facts: Iterable[str]) -> bool:
            return all(record.fact(fact) == text(request, f"host_info/{fact}") for fact in facts)

        is_alone = number(request, "allow_multiple_clients") != 1
        newest_first = self.records[::-1]
        found = [each for each in newest_first if by_cpid and has_same(each, ["host_cpid"])][:1]
        found = [each for each in found if has_same(each, OBVIOUS_DIFFERENCES)]
        if not found and is_alone:
            found = [each for each in newest_first if all(map(each.fact, SAME_MACHINE))
                     and has_same(each, [*SAME_MACHINE, "m_nbytes"])]
        if not found:
            self.records.append(HostRecord(len(self.records) + 1))
            return self.records[-1]
        if is_alone and request.find("other_results/other_result") is None:
            self.abandoned |= found[0].tasks
            found[0].tasks = set()
        return found[0]
