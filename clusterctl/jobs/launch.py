"""Submits one job, or one for each node, and follows them if asked to."""

import threading
from collections.abc import Callable, Sequence

from msgspec.structs import replace

from clusterctl.errors import ClusterctlError, ExitCode, Failed, Refused, Status, UsageError
from clusterctl.jobs.job import Handle, Job
from clusterctl.jobs.records import Records
from clusterctl.jobs.schedulers.base import Scheduler
from clusterctl.jobs.variables import Concealer
from clusterctl.jobs.watch import Watch
from clusterctl.nodeset import fold
from clusterctl.output.report import Report
from clusterctl.runs.console import Console
from clusterctl.runs.fanout import Attempt, fan_out
from clusterctl.runs.outcome import Outcome, per_node
from clusterctl.runs.run import Run

_UNPINNED = ""
_MOST_AT_ONCE = 8
"""Within what one SSH connection and a busy controller take."""


class Launch:
    def __init__(
        self,
        job: Job,
        scheduler: Scheduler,
        records: Records,
        canonical: Callable[[str], str],
        conceal: Concealer,
        *,
        keep: bool,
    ) -> None:
        own = job.schedulers.kubernetes if scheduler.name == "kubernetes" else None
        self._keep = keep or bool(own and not own.cleanup)
        self._quiet = bool(own and own.quiet)
        self._start_timeout = own.timeout if own else None
        self._job = job
        self._scheduler = scheduler
        self._records = records
        self._canonical = canonical
        self._conceal = conceal
        self._handles: dict[str, Handle] = {}
        self._in_flight: list[threading.Event] = []
        self._outcomes: dict[str, Outcome] = {}
        self._refusal: ClusterctlError | None = None

    def act(self, run: Run) -> Report | None:
        self._run = run
        names = self._scheduler_names(run.nodes) if run.nodes else {_UNPINNED: ""}
        interrupted = self._submit(names)
        if self._refusal and not run.nodes:
            raise self._refusal
        if self._job.followed and self._handles:
            interrupted = self._follow(interrupted)
        report = self.view([self._outcomes[node] for node in names])
        return replace(report, exit_code=ExitCode.INTERRUPTED) if interrupted else report

    def _scheduler_names(self, nodes: Sequence[str]) -> dict[str, str]:
        theirs = self._scheduler.nodes()
        known: dict[str, set[str]] = {}
        for name in theirs:
            known.setdefault(self._canonical(name.partition(".")[0]), set()).add(name)
        # A whole name decides. A first label counts only where it is unique.
        found = {node: names.pop() for node, names in known.items() if len(names) == 1}
        found |= {self._canonical(name): name for name in theirs}
        if unknown := [node for node in nodes if node not in found]:
            raise Refused(f"{self._scheduler.name} has no node {fold(unknown)}; nothing was sent")
        return {node: found[node] for node in nodes}

    def _submit(self, names: dict[str, str]) -> bool:
        """True if it was interrupted."""

        def step(attempt: Attempt) -> None:
            self._in_flight.append(done := threading.Event())
            try:
                attempt.sending()
                with self._conceal.errors():
                    handle = self._scheduler.submit(replace(self._job, node=names[attempt.node]))
                self._handles[attempt.node] = handle
                self._records.save(handle)
                attempt.details.update(id=handle.id, scheduler=handle.scheduler)
            except UsageError as error:
                self._refusal = error
                raise Failed(str(error)) from None
            finally:
                done.set()

        console = self._run.console if self._run.nodes else Console()
        try:
            fan_out(list(names), step, limit=_MOST_AT_ONCE, console=console, on_outcome=self._sent)
        except KeyboardInterrupt:
            # A job that is on its way must be named, or nobody could cancel it.
            for done in list(self._in_flight):
                done.wait()
            for node, handle in self._handles.items():
                details = {"id": handle.id, "scheduler": handle.scheduler}
                self._sent(Outcome(node, Status.OK, None, details))
            return True
        return False

    def _sent(self, outcome: Outcome) -> None:
        if outcome.ok and self._job.followed:
            why = f"job {outcome.details['id']} was submitted, and its end was not seen"
            outcome = replace(outcome, status=Status.UNKNOWN, error=why)
        self._record(outcome)

    def _record(self, outcome: Outcome) -> None:
        self._outcomes[outcome.node] = outcome
        if outcome.node != _UNPINNED:
            self._run.record(outcome)

    def _follow(self, interrupted: bool) -> bool:
        console = self._run.console
        note = console.debug if self._quiet else console.note
        watch = Watch(
            self._scheduler,
            self._handles,
            self._records,
            console,
            lambda ended: self._record(
                replace(ended, error=ended.error and self._conceal(ended.error))
            ),
            note=lambda message: note(self._conceal(message)),
            start_timeout=self._start_timeout,
        )
        try:
            if not interrupted:
                ids = fold([handle.id for handle in self._handles.values()])
                say = console.debug if self._scheduler.name == "local" else note
                say(f"Submitted to {self._scheduler.name}: {ids}")
                watch.follow()
        except KeyboardInterrupt:
            interrupted = True
        except OSError:
            # The terminal has gone or the disk is full, so the job's own files are the only copy.
            interrupted = self._keep = True
        if interrupted:
            watch.interrupt()
        if not self._keep:
            self._clean_up(watch.shown)
        elif kept := [handle.id for handle in watch.shown if not handle.cancelled]:
            note(f"Kept: {fold(kept)}")
        return interrupted

    def _clean_up(self, handles: Sequence[Handle]) -> None:
        try:
            self._scheduler.clean_up(handles)
        except ClusterctlError as error:
            self._run.console.warn(f"Could not clean up: {error}")
            return
        for handle in handles:
            if not handle.stdout or handle.stdout.path in handle.scratch:
                self._records.forget(handle)

    def view(self, outcomes: Sequence[Outcome]) -> Report:
        # The run knows nothing of a job without a node, when a second Ctrl-C ends it.
        unsent = Outcome(_UNPINNED, Status.UNKNOWN, "interrupted")
        first = outcomes[0] if outcomes else self._outcomes.get(_UNPINNED, unsent)
        if first.node != _UNPINNED:
            report = per_node("id", "exitCode")(outcomes)
            code = first.details.get("exitCode") if len(outcomes) == 1 else None
            return replace(report, exit_code=code or report.exit_code)
        job_id = first.details.get("id")
        code = first.details.get("exitCode")
        # A command that failed has said why itself.
        if not first.ok and first.error != f"exit {code}":
            subject = f"job {job_id}: " if job_id else ""
            self._run.console.warn(f"clusterctl: {subject}{first.error}")
        return Report(
            {key: value for key, value in first.row().items() if key != "node"},
            text=lambda: f"{job_id}\n" if job_id and not self._job.followed else "",
            names=[job_id] if job_id else [],
            exit_code=code or first.status.exit_code,
        )
