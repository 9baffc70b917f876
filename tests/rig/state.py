"""Reads the client's state, from its file or from an RPC reply."""

import re
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

# The client escapes nothing in these, and no test reads them.
FREE_TEXT = re.compile(rb"<(command_line|stderr_out)>.*?</\1>", re.DOTALL)
BARE_AMPERSAND = re.compile(rb"&(?!#?\w+;)")


def parse_leniently(document: bytes) -> Element:
    document = BARE_AMPERSAND.sub(b"&amp;", FREE_TEXT.sub(b"", document))
    return ElementTree.fromstring(document.rstrip(b"\0").decode("latin-1"))


def text(parent: Element, path: str) -> str:
    return parent.findtext(path, "").strip()


def number(parent: Element, path: str) -> float:
    return float(text(parent, path) or 0)


class State:
    """The values that boinc-retime edits. Name the project where a name is in several."""

    def __init__(self, root: Element) -> None:
        self.root = root

    @property
    def client_version(self) -> tuple[int, int]:
        return (int(number(self.root, "core_client_major_version")),
                int(number(self.root, "core_client_minor_version")))

    def bound(self, task: str, project: str | None = None) -> float:
        return number(self._find("workunit", project, name=task), "rsc_fpops_bound")

    def flops(self, task: str, project: str | None = None) -> float:
        """The workunit's own figure if it has one, else that of the task's app version."""
        workunit = self._find("workunit", project, name=task)
        result = self._find("result", project, name=task)
        version = self._find("app_version", self._project_of(result),
                             app_name=text(workunit, "app_name"),
                             version_num=text(result, "version_num"),
                             plan_class=text(result, "plan_class"))
        return number(workunit, "flops") or number(version, "flops")

    def limit(self, task: str, project: str | None = None) -> float:
        """The bound over the flops, in seconds, before the client's rule for short limits."""
        return self.bound(task, project) / self.flops(task, project)

    def dcf(self, project: str) -> float:
        return number(self._find("project", project), "duration_correction_factor")

    def tasks(self) -> list[str]:
        return [text(result, "name") for result in self.root.findall("result")]

    def _owned_records(self) -> list[tuple[str, Element]]:
        owner, records = "", []
        for record in self.root:
            if record.tag == "project":
                owner = text(record, "project_name")
            records.append((owner, record))
        return records

    def _project_of(self, wanted: Element) -> str:
        return next(owner for owner, record in self._owned_records() if record is wanted)

    def _find(self, tag: str, project: str | None, **fields: str) -> Element:
        found = [
            record for owner, record in self._owned_records()
            if record.tag == tag and project in (None, owner)
            and all(text(record, name) == value for name, value in fields.items())
        ]
        if len(found) != 1:
            raise LookupError(f"{len(found)} <{tag}> records match {fields} in project {project}")
        return found[0]
