"""Takes every plan through the gate, the dry run, the journal and its work."""

from collections.abc import Callable, Sequence

from clusterctl.errors import ClusterctlError, Status
from clusterctl.output.report import Report
from clusterctl.runs.console import Console
from clusterctl.runs.gate import Gate
from clusterctl.runs.journal import Journal, JournalError
from clusterctl.runs.outcome import Outcome
from clusterctl.runs.plan import Plan
from clusterctl.runs.run import Run


class Runner:
    def __init__(
        self, gate: Gate, console: Console, journal: Callable[[], Journal], command: str
    ) -> None:
        self._command = command
        self._gate = gate
        self._console = console
        self._journal = journal

    def run(self, plan: Plan) -> Report:
        gate = self._gate
        nodes, unresolved = gate.admit(plan)
        work = plan.prepare(nodes)
        notes = [*work.notes, *gate.check_jobs(plan, nodes)]
        if plan.ask or gate.consent.dry_run:
            gate.preview(plan, nodes, notes)
        if gate.consent.dry_run:
            return work.rehearsal or _dry_run(nodes)
        if plan.ask:
            gate.confirm(plan, len(nodes))
        entry = _Entry(self._console, self._command)
        entry.begin(self._journal, gate, plan, [*nodes, *unresolved])
        run = Run(nodes, self._console, busy=lambda n: gate.busy(plan, n), on_outcome=entry.record)
        run.skip(unresolved, "not in the inventory")
        try:
            report = run.perform(work)
        except ClusterctlError as error:
            entry.finish(error.exit_code)
            raise
        entry.finish(report.exit_code)
        return report


def _dry_run(nodes: Sequence[str]) -> Report:
    rows = [Outcome(node, Status.SKIPPED, "dry run").row() for node in nodes]
    return Report(rows, text=lambda: "", summary="Dry run: nothing was changed.")


class _Entry:
    """One run's place in the journal. Once work has started, a failing journal cannot stop it."""

    def __init__(self, console: Console, command: str) -> None:
        self._command = command
        self._console = console
        self._journal: Journal | None = None
        self._id = 0

    def begin(
        self, journal: Callable[[], Journal], gate: Gate, plan: Plan, nodes: Sequence[str]
    ) -> None:
        overrides = gate.consent.overrides() + ["--emergency"] * plan.emergency
        try:
            self._id = journal().begin(
                context=gate.context,
                command=self._command,
                action=plan.action,
                nodes=nodes,
                overrides=overrides,
            )
            self._journal = journal()
        except JournalError as error:
            if not (plan.daily or plan.emergency):
                raise JournalError(f"{error}; nothing was sent") from None
            self._give_up(error)

    def record(self, outcome: Outcome) -> None:
        self._write(lambda journal: journal.record(self._id, outcome))

    def finish(self, exit_code: int) -> None:
        self._write(lambda journal: journal.finish(self._id, exit_code))

    def _write(self, write: Callable[[Journal], None]) -> None:
        try:
            if self._journal:
                write(self._journal)
        except JournalError as error:
            self._give_up(error)

    def _give_up(self, error: JournalError) -> None:
        self._journal = None
        self._console.warn(f"Going on without a record: {error}")
