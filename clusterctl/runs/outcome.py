"""What happened to each node, and the report that says so."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import msgspec

from clusterctl.errors import ExitCode, Status
from clusterctl.nodeset import fold
from clusterctl.output.report import Report, Row


class Outcome(msgspec.Struct, frozen=True):
    node: str
    status: Status
    error: str | None = None
    details: dict[str, Any] = msgspec.field(default_factory=dict)
    """The command's further keys."""

    @property
    def ok(self) -> bool:
        return self.status is Status.OK

    def row(self) -> Row:
        error = {} if self.ok else {"error": self.error}
        return {"node": self.node, "status": self.status.value, **self.details, **error}


View = Callable[[Sequence[Outcome]], Report]


def per_node(*columns: str) -> View:
    """One row a node, with these details between its status and its error."""

    def view(outcomes: Sequence[Outcome]) -> Report:
        return Report(
            [outcome.row() for outcome in outcomes],
            ("node", "status", *columns, "error"),
            summary=summary(outcomes),
            exit_code=exit_code(outcomes),
        )

    return view


def exit_code(outcomes: Iterable[Outcome]) -> ExitCode:
    return max((outcome.status.exit_code for outcome in outcomes), default=ExitCode.OK)


def summary(outcomes: Iterable[Outcome]) -> str:
    """A line for each status, with its count and its folded nodes."""
    nodes = defaultdict(list)
    for outcome in outcomes:
        nodes[outcome.status].append(outcome.node)
    return "\n".join(f"{s}: {len(nodes[s])} ({fold(nodes[s])})" for s in Status if s in nodes)
