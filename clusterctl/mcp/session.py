"""The context that one request of an assistant runs in."""

from typing import Any

from clusterctl.context import Context
from clusterctl.errors import Refused
from clusterctl.nodeset import fold
from clusterctl.output.report import Report
from clusterctl.runs.console import Console

_MOST_ROWS = 500


class Transcript(Console):
    """Keeps what a terminal would have shown."""

    def __init__(self) -> None:
        self.lines: list[str] = []

    def note(self, message: str) -> None:
        self.lines.append(message)

    warn = note

    def answer(self, report: Report) -> dict[str, Any]:
        data, notes = report.data, [*self.lines, *filter(None, [report.summary])]
        if isinstance(data, list) and len(data) > _MOST_ROWS:
            notes.append(f"These are the first {_MOST_ROWS} of {len(data)}. Ask for fewer.")
            data = data[:_MOST_ROWS]
        return {"result": data, "exitCode": int(report.exit_code), "notes": notes}


class InventoryOnly(Context):
    """Reaches only the inventory's machines, and takes no node set from the environment."""

    def expression(self, given: str | None) -> str | None:
        return given

    def select(self, given: str | None, *, default_all: bool = False) -> list[str]:
        nodes = super().select(given, default_all=default_all)
        if unknown := [node for node in nodes if not self.machines.knows(node)]:
            raise Refused(f"not in the inventory: {fold(unknown)}")
        return nodes
