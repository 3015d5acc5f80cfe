"""Writes each move of a node to the record, the journal and the screen."""

import time
from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from clusterctl.errors import Status
from clusterctl.nodeset import fold
from clusterctl.output.report import Report
from clusterctl.runs.outcome import Outcome, exit_code, per_node
from clusterctl.runs.run import Run
from clusterctl.workflows.rollout.order import HELD, Progress, Stage
from clusterctl.workflows.rollout.record import Record

_ANNOUNCED = (Stage.DRAINING, Stage.ACTING, Stage.STALLED)


class Ledger:
    def __init__(self, record: Record, run: Run) -> None:
        self._record = record
        self._run = run
        self._admitted = set(run.nodes)
        self.aside: set[str] = set()
        """Nodes that could not be taken in this run. Nothing was done to them."""

    def at(self, *stages: Stage) -> list[str]:
        nodes = self._record.at(*stages)
        return [node for node in nodes if node in self._admitted and node not in self.aside]

    def seconds_in_stage(self, node: str) -> float:
        return time.time() - self._record.progress[node].since

    def move(
        self, nodes: Sequence[str], stage: Stage, status: Status | None = None, remark: str = ""
    ) -> None:
        self._record.move(nodes, stage, status=status, remark=remark)
        if stage.is_final or stage is Stage.STALLED:
            for node in nodes:
                self._run.record(outcome(node, self._record.progress[node]))
        if nodes and (stage.is_final or stage in _ANNOUNCED):
            self._announce(nodes, f"{stage}: {remark}" if remark else stage)

    def leave_out(self, by_cause: Mapping[str, Sequence[str]]) -> None:
        pending = set(self.at(Stage.PENDING))
        for why, nodes in by_cause.items():
            self.move([n for n in nodes if n in pending], Stage.LEFT_OUT, Status.SKIPPED, why)

    def set_aside(self, node: str, status: Status, remark: str) -> None:
        self.aside.add(node)
        self._record.update([node], status=status, remark=remark)
        self._run.record(outcome(node, self._record.progress[node]))
        self._announce([node], f"{status}: {remark}")

    def _announce(self, nodes: Sequence[str], news: str) -> None:
        self._run.console.note(f"{time.strftime('%H:%M:%S')} {fold(nodes)}: {news}")

    def show_progress(self) -> None:
        total = len(self._record.progress)
        done = total - len(self._record.open_nodes())
        self._run.console.progress(done, total, self.at(Stage.DRAINING, Stage.ACTING))


def outcome(node: str, progress: Progress) -> Outcome:
    stage = progress.stage
    details = {"stage": stage.value, "step": (stage is not Stage.DONE and progress.step) or None}
    if stage is Stage.DONE:
        return Outcome(node, Status.OK, None, details | {"remark": progress.remark or None})
    if progress.status and progress.remark:
        return Outcome(node, progress.status, progress.remark, details)
    if stage is Stage.RESUMING:
        return Outcome(node, Status.UNKNOWN, "done, and not yet back in service", details)
    if progress.step:
        return Outcome(node, Status.UNKNOWN, f"stopped during its {progress.step}", details)
    return Outcome(node, Status.SKIPPED, "the rollout stopped before its turn", details)


def report(record: Record, outcomes: Sequence[Outcome], *no_failure: Stage) -> Report:
    """A node that was left out is no failure."""
    table = per_node("stage", "remark")(outcomes)
    excused = set(record.at(Stage.LEFT_OUT, *no_failure))
    code = exit_code(each for each in outcomes if each.node not in excused)
    return replace(table, exit_code=code, summary=table.summary + way_on(record))


def way_on(record: Record) -> str:
    if not record.open_nodes():
        return ""
    spent = len(record.at(Stage.FAILED))
    allow = f" --max-failures {spent}" if spent else ""
    held = fold(record.at(*HELD)) if record.order.drains else ""
    return (f"\nStill held out of service: {held}" if held else "") + (
        f"\nTo carry on: {record.order.program} rollout resume {record.order.id}{allow}"
        f"\nTo end it:   {record.order.program} rollout abort {record.order.id}"
    )
