"""Where rollouts stand."""

from collections import Counter
from collections.abc import Sequence

from clusterctl.nodeset import fold
from clusterctl.output.report import Report, Row
from clusterctl.output.table import folded_table
from clusterctl.output.times import local_time
from clusterctl.workflows.rollout import ledger
from clusterctl.workflows.rollout.order import Stage
from clusterctl.workflows.rollout.record import Record


def of_all(records: Sequence[Record]) -> Report:
    return Report(
        [_row(record) for record in records],
        ("id", "state", "started", "action", "nodes", "stages"),
        names=[record.order.id for record in records],
        summary="" if records else "There are no rollouts in this context.",
    )


def _row(record: Record) -> Row:
    order = record.order
    counts = Counter(progress.stage for progress in record.progress.values())
    return {
        "id": order.id,
        "state": _state(record),
        "started": local_time(order.started),
        "owner": order.owner,
        "action": order.action.description,
        "reason": order.reason,
        "nodes": fold(order.nodes),
        "stages": {stage.value: counts[stage] for stage in Stage if stage in counts},
    }


def of_one(record: Record) -> Report:
    rows = [
        {
            "node": node,
            "stage": progress.stage.value,
            "step": None if progress.stage is Stage.DONE else progress.step or None,
            "since": local_time(progress.since) if progress.since else None,
            "remark": progress.remark or None,
        }
        for node, progress in record.progress.items()
    ]
    order, state = record.order, _state(record)
    headline = f"Rollout {order.id} is {state}: {order.action.description} ({order.reason})"
    way_on = ledger.way_on(record) if state == "stopped" else ""
    return Report(
        rows,
        text=lambda: folded_table(rows, ("stage", "step", "remark")),
        summary=headline + way_on,
    )


def _state(record: Record) -> str:
    if not record.open_nodes():
        return "over"
    return "running" if record.is_running else "stopped"
