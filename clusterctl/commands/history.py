"""`history`: what was changed, by whom, and how it went."""

from typing import TYPE_CHECKING

from clusterctl.commands.marks import withholds
from clusterctl.commands.parameters import Nodes
from clusterctl.context import Context
from clusterctl.errors import UsageError
from clusterctl.output.report import Report, Row
from clusterctl.output.table import cell, folded_table
from clusterctl.output.times import iso_time

if TYPE_CHECKING:
    from collections.abc import Sequence

    from clusterctl.runs.history import PastRun
    from clusterctl.runs.outcome import Outcome


@withholds("action")
def list_runs(
    ctx: Context, nodes: Nodes = None, *, limit: int = 20, all_contexts: bool = False
) -> Report:
    """List the latest changes and commands, the newest last. With nodes, the runs on any of them.

    Example: clusterctl history -n exe0001

    Args:
        limit: How many runs to show.
        all_contexts: Show the runs of the other contexts too.
    """
    if limit < 1:
        raise UsageError("--limit must be at least 1")
    selected = ctx.select_if_given(nodes)
    among = None if selected is None else set(selected)
    runs = ctx.history.runs(None if all_contexts else ctx.name, selected, limit)
    rows = [_row(run) | {"outcomes": ctx.history.tally(run, among)} for run in runs]
    columns = ["id", "started", "user", "context", "state", "outcomes", "nodes", "action"]
    if not all_contexts:
        columns.remove("context")
    return Report(rows, columns, summary="" if rows else "No run is recorded.")


@withholds("action")
def show(ctx: Context, run: int | None = None, /) -> Report:
    """Show one run, with each node's outcome. Default: the last one of this shell.

    Example: clusterctl history show 12

    Args:
        run: The run's ID, as `history` lists it.
    """
    found = ctx.history.last(ctx.name) if run is None else ctx.history.run(run)
    facts, outcomes = _row(found), ctx.history.outcomes(found)
    return Report(
        facts | {"outcomes": [outcome.row() for outcome in outcomes]},
        text=lambda: _facts(facts) + _folded(outcomes),
        names=[outcome.node for outcome in outcomes],
    )


def _row(run: "PastRun") -> Row:
    return {
        "id": run.id,
        "started": iso_time(run.started),
        "seconds": run.finished and round(run.finished - run.started, 3),
        "user": run.user,
        "workstation": run.workstation,
        "context": run.context,
        "command": run.command,
        "action": run.action,
        "nodes": run.nodes,
        "count": run.count,
        "overrides": run.overrides,
        "state": run.state,
        "exitCode": run.exit_code,
    }


def _facts(facts: Row) -> str:
    names = {"id": "Run", "exitCode": "Exit code"}
    shown = {names.get(key, key.capitalize()): cell(value) for key, value in facts.items()}
    return "".join(f"{name + ':':13}{text}\n" for name, text in shown.items() if text)


def _folded(outcomes: "Sequence[Outcome]") -> str:
    rows = [each.row() for each in sorted(outcomes, key=lambda each: (each.ok, each.status))]
    return "\n" + folded_table(rows, ("status", "error")) if rows else ""
