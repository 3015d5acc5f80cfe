"""For commands that do one thing on each node over SSH."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from clusterctl.context import Context
from clusterctl.runs.fanout import Attempt
from clusterctl.runs.outcome import View
from clusterctl.runs.plan import Work
from clusterctl.ssh.command import Destination

if TYPE_CHECKING:
    from clusterctl.runs.run import Run


def work_on_nodes(
    ctx: Context,
    nodes: Sequence[str],
    user: str | None,
    step: Callable[[Destination, Attempt], object],
    view: View,
    notes: Sequence[str] = (),
) -> Work:
    destinations = {node: ctx.ssh.node(node, user) for node in nodes}

    def on_one(attempt: Attempt) -> None:
        step(destinations[attempt.node], attempt)

    def act(run: "Run") -> None:
        run.each(nodes, on_one, limit=ctx.settings.fanout.max)

    return Work(act, view, notes)
