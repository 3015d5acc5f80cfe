"""What `job status`, `job logs` and `job cancel` do with jobs that exist."""

from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from clusterctl.errors import ExitCode, Failed, TargetError
from clusterctl.jobs.display import Display
from clusterctl.jobs.job import Handle, Progress, State
from clusterctl.jobs.records import Records
from clusterctl.jobs.schedulers.base import Scheduler
from clusterctl.jobs.watch import progress_of
from clusterctl.output.report import Report, Row
from clusterctl.runs.console import Console
from clusterctl.runs.plan import Work

Found = Iterable[tuple[Scheduler, list[Handle]]]

_COLUMNS = ("id", "scheduler", "state", "exitCode", "node", "reason")


def status(found: Found) -> Report:
    rows = [
        _row(job_id, scheduler, progress)
        for scheduler, handles in found
        for job_id, progress in progress_of(scheduler, handles).items()
    ]
    return _report(rows, any(row["state"] == State.UNKNOWN for row in rows))


def _row(job_id: str, scheduler: Scheduler, progress: Progress) -> Row:
    unknown = progress.state is State.UNKNOWN and f"{scheduler.name} does not know this job"
    values = (progress.exit_code, progress.node or None, unknown or progress.reason or None)
    return dict(zip(_COLUMNS, (job_id, scheduler.name, progress.state.value, *values), strict=True))


def _report(rows: Sequence[Row], failed: bool) -> Report:
    return Report(
        rows[0] if len(rows) == 1 else list(rows),
        _COLUMNS,
        names=[row["id"] for row in rows],
        exit_code=ExitCode.FAILED if failed else ExitCode.OK,
    )


def logs(scheduler: Scheduler, handle: Handle, console: Console) -> Report:
    display = Display(console, {})
    reader = scheduler.reader([handle], display.write)
    # Files can be read while their scheduler is down.
    progress = Progress(State.RUNNING) if handle.stdout else _known(scheduler, [handle])[handle.id]
    missing = reader.finish({handle.id: progress}).get(handle.id)
    kept, cut = display.close(handle.id)
    if missing and _known(scheduler, [handle])[handle.id].state in (State.PENDING, State.CANCELLED):
        missing = ""
        console.note(f"Job {handle.id} has not started.")
    if problem := missing or cut:
        console.warn(f"clusterctl: job {handle.id}: {problem}")
    code = ExitCode.FAILED if problem else ExitCode.OK
    return Report({"id": handle.id, **kept}, text=lambda: "", exit_code=code)


def _known(scheduler: Scheduler, handles: Sequence[Handle]) -> dict[str, Progress]:
    progress = progress_of(scheduler, handles)
    if unknown := [job_id for job_id, each in progress.items() if each.state is State.UNKNOWN]:
        raise Failed(f"{scheduler.name} has no job {', '.join(unknown)}")
    return progress


def cancellation(found: Found, records: Records) -> Work:
    """One id that is not known stops all of it."""
    groups = [(scheduler, handles, _known(scheduler, handles)) for scheduler, handles in found]

    def act(_: object) -> Report:
        rows, failed = [], False
        for scheduler, handles, before in groups:
            try:
                after = before | _cancel(scheduler, handles, before, records)
            except TargetError as error:
                if len(groups) == 1:
                    raise
                after = {job_id: replace(p, reason=str(error)) for job_id, p in before.items()}
                failed = True
            rows += [_row(job_id, scheduler, progress) for job_id, progress in after.items()]
        return _report(rows, failed)

    rows = [_row(i, scheduler, p) for scheduler, _, before in groups for i, p in before.items()]
    notes = [f"Job:     {row['id']} of {row['scheduler']}, {row['state']}" for row in rows]
    rehearsal = replace(_report(rows, False), summary="Dry run: nothing was cancelled.")
    return Work(act, notes=notes, rehearsal=rehearsal)


def _cancel(
    scheduler: Scheduler, handles: list[Handle], before: dict[str, Progress], records: Records
) -> dict[str, Progress]:
    active = [handle for handle in handles if before[handle.id].state.active]
    # This is also how a Pod that has ended is deleted.
    if targets := handles if scheduler.name == "kubernetes" else active:
        scheduler.cancel(targets)
    for handle in active:
        records.save(replace(handle, cancelled=True))
    return {h.id: Progress(State.CANCELLED, node=before[h.id].node) for h in active}
