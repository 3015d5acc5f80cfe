"""Follows jobs to their end: shows their output, and says how each one went."""

import time
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from clusterctl.errors import ClusterctlError, Status
from clusterctl.jobs.display import Display
from clusterctl.jobs.job import Handle, Progress, State
from clusterctl.jobs.records import Records
from clusterctl.jobs.schedulers.base import Scheduler
from clusterctl.runs.console import Console
from clusterctl.runs.outcome import Outcome

_SILENCE_SECONDS = 300
"""How long a scheduler may be out of reach: long enough for its restart."""
_CANCEL_SECONDS = 15
_QUIET_SECONDS = 2
_LONGEST_READING_PAUSE = 1.0


class _Ending(NamedTuple):
    progress: Progress
    status: Status
    error: str | None


def progress_of(scheduler: Scheduler, handles: Sequence[Handle]) -> dict[str, Progress]:
    """For every one of them. Only our record tells a cancelled job from one that was killed."""
    known = scheduler.progress(handles)
    found = {}
    for handle in handles:
        progress = known.get(handle.id, Progress(State.UNKNOWN))
        if handle.cancelled and progress.state in (State.UNKNOWN, State.FAILED):
            progress = Progress(State.CANCELLED, node=progress.node)
        found[handle.id] = progress
    return found


class Watch:
    def __init__(
        self,
        scheduler: Scheduler,
        handles: Mapping[str, Handle],
        records: Records,
        console: Console,
        on_outcome: Callable[[Outcome], None],
        *,
        note: Callable[[str], None],
        start_timeout: float | None,
    ) -> None:
        """`handles` are by node. A job that is not pinned is under the empty name."""
        self._scheduler = scheduler
        self._records = records
        self._console = console
        self._on_outcome = on_outcome
        self._note = note
        self._start_timeout = start_timeout
        self._nodes = {handle.id: node for node, handle in handles.items()}
        self._open = {handle.id: handle for handle in handles.values()}
        self._progress = dict.fromkeys(self._open, Progress(State.PENDING))
        self._display = Display(console, self._nodes)
        self._reader = scheduler.reader(list(self._open.values()), self._display.write)
        self._began = time.monotonic()
        self._last_known = dict.fromkeys(self._open, self._began)
        self._started: set[str] = set()
        self._said: set[str] = set()
        self.shown: list[Handle] = []
        """The jobs that have ended, and whose output has been passed on in full."""

    def follow(self, seconds: float = float("inf")) -> None:
        began = answered = next_question = time.monotonic()
        while self._open and (now := time.monotonic()) < began + seconds:
            # A short job is noticed at once, and a long one costs the scheduler little.
            pause = min(0.02 + (now - began) / 10, self._scheduler.longest_pause)
            more = False
            try:
                if now >= next_question:
                    next_question = now + pause
                    self._ask()
                    answered = time.monotonic()
                more = self._reader.advance({each: self._progress[each] for each in self._open})
            except ClusterctlError as error:
                if now > answered + _SILENCE_SECONDS:
                    self._give_up(f"contact was lost ({error})")
                self._say(f"Still trying: {error}", self._console.warn)
            if self._open and not more:
                time.sleep(min(pause, _LONGEST_READING_PAUSE))

    def interrupt(self) -> None:
        """Cancel what is still open, and see it end. A second Ctrl-C stops the waiting."""
        why = "it was cancelled and has not ended yet"
        try:
            self._cancel(list(self._open))
            self.follow(_CANCEL_SECONDS)
        except ClusterctlError as error:
            why = f"it could not be cancelled ({error})"
        except KeyboardInterrupt:
            why = "the wait for its end was interrupted"
        self._give_up(why)

    def _cancel(self, ids: Sequence[str]) -> None:
        if ids:
            self._scheduler.cancel([self._open[job_id] for job_id in ids])
        for job_id in ids:
            self._open[job_id] = replace(self._open[job_id], cancelled=True)
            self._records.save(self._open[job_id])

    def _ask(self) -> None:
        self._progress = progress_of(self._scheduler, list(self._open.values()))
        now = time.monotonic()
        ended, hopeless = {}, {}
        for job_id, progress in self._progress.items():
            if progress.state is State.UNKNOWN:
                # `job cancel` may have taken it out of the queue.
                self._open[job_id] = self._records.latest(self._open[job_id])
                if now > self._last_known[job_id] + self._scheduler.accounting_delay:
                    ended[job_id] = _Ending(progress, Status.UNKNOWN, "the scheduler has lost it")
                continue
            self._last_known[job_id] = now
            if progress.state is State.RUNNING:
                self._started.add(job_id)
            elif not progress.waiting:
                ended[job_id] = _ending(progress)
            elif ending := self._why_not_wait(job_id, progress, now - self._began):
                hopeless[job_id] = ending
        self._cancel(list(hopeless))
        if ended or hopeless:
            self._end(ended | hopeless)

    def _why_not_wait(self, job_id: str, progress: Progress, waited: float) -> _Ending | None:
        because = f": {progress.reason}" if progress.reason else ""
        limit = None if job_id in self._started else self._start_timeout
        if progress.state is State.STUCK:
            status, why = Status.FAILED, "it cannot start"
        elif limit and waited > limit:
            status, why = Status.TIMEOUT, f"it did not start within {limit}s"
        else:
            if waited > _QUIET_SECONDS:
                self._say(f"Waiting to start{because}", self._note)
            return None
        return _Ending(Progress(State.CANCELLED), status, f"{why} and was withdrawn{because}")

    def _end(self, endings: Mapping[str, _Ending]) -> None:
        missing = self._reader.finish({job_id: each.progress for job_id, each in endings.items()})
        for job_id, (progress, status, error) in endings.items():
            kept, cut = self._display.close(job_id)
            if problem := missing.get(job_id) or cut:
                error = "; ".join(filter(None, (error, problem)))
                status = Status.FAILED if status is Status.OK else status
            elif status is not Status.UNKNOWN:
                self.shown.append(self._open[job_id])
            self._report(job_id, _Ending(progress, status, error), kept)

    def _give_up(self, why: str) -> None:
        for job_id in list(self._open):
            error = f"{why}; see: clusterctl job status {job_id}"
            kept, _ = self._display.close(job_id)
            self._report(job_id, _Ending(Progress(State.UNKNOWN), Status.UNKNOWN, error), kept)

    def _report(self, job_id: str, ending: _Ending, kept: dict[str, str]) -> None:
        last = ending.progress
        details = {"id": job_id, "scheduler": self._scheduler.name, "state": last.state.value}
        outcome = details | {"exitCode": last.exit_code} | kept
        self._on_outcome(Outcome(self._nodes[job_id], ending.status, ending.error, outcome))
        del self._open[job_id]

    def _say(self, message: str, say: Callable[[str], None]) -> None:
        if message not in self._said:
            self._said.add(message)
            say(message)


def _ending(progress: Progress) -> _Ending:
    if progress.state is State.COMPLETED:
        return _Ending(progress, Status.OK, None)
    if progress.state is State.TIMEOUT:
        return _Ending(progress, Status.TIMEOUT, progress.reason or "it ran into its time limit")
    what = f"exit {progress.exit_code}" if progress.exit_code else progress.state.value
    return _Ending(progress, Status.FAILED, what + f" ({progress.reason})" * bool(progress.reason))
