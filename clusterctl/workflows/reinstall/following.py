"""Follows the nodes of `provision reinstall` and `provision wait`, each in a thread."""

import threading
import time
from collections.abc import Sequence

from clusterctl.errors import Status
from clusterctl.nodeset import fold
from clusterctl.runs.fanout import Attempt, Pool
from clusterctl.runs.outcome import Outcome
from clusterctl.runs.run import Run
from clusterctl.workflows.reinstall.stages import Stages


class Following:
    def __init__(self, stages: Stages, run: Run, *, to_the_end: bool, limit: int) -> None:
        """Without `to_the_end`, a node is followed only until it is disarmed."""
        self._stages = stages
        self._run = run
        self._to_the_end = to_the_end
        self._configuring = threading.Semaphore(limit)
        self._pool = Pool(self._step)
        self._open: set[str] = set()
        self.started: list[str] = []

    def add(self, started: Sequence[str], followed: Sequence[str]) -> None:
        self.started += started
        self._open.update(followed)
        self._pool.add(followed, len(followed))

    def _step(self, attempt: Attempt) -> None:
        self._stages.follow(attempt, until_disarmed=not self._to_the_end)
        if self._to_the_end:
            self._run.console.note(f"{time.strftime('%H:%M:%S')} {attempt.node}: installed")
            with self._configuring:
                self._stages.push_secrets(attempt)
                self._stages.run_cinc(attempt)

    def await_all(self) -> None:
        if self._open:
            self._run.console.note(f"Waiting for {fold(self._open)}.")
        while self._open:
            total = len(self.started)
            self._run.console.progress(total - len(self._open), total, self._open)
            for outcome in self._pool.arrived(0.2):
                self._run.record(outcome)
                self._open.remove(outcome.node)

    def stop(self) -> None:
        known = self._pool.abandon()
        self._run.console.progress(0, 0, ())
        for node in self._open:
            if node in known and known[node].status is not Status.SKIPPED:
                self._run.record(known[node])
            else:
                self._run.record(Outcome(node, Status.UNKNOWN, "it was not followed to the end"))
