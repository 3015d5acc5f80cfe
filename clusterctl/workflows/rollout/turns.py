"""The part of a rollout that runs in one node's own thread."""

from collections.abc import Sequence
from contextlib import suppress

from clusterctl.errors import Failed, OutcomeUnknown, Skipped, TargetError, TimedOut, Unreachable
from clusterctl.runs.fanout import Attempt
from clusterctl.workflows.rollout.claim import Claims
from clusterctl.workflows.rollout.record import Record
from clusterctl.workflows.rollout.service import Service
from clusterctl.workflows.rollout.steps import Step, Turn

POLL_SECONDS = 2
_BROKEN = (Unreachable, Failed, TimedOut, OutcomeUnknown)


class Turns:
    def __init__(
        self, record: Record, steps: Sequence[Step], service: Service, claims: Claims
    ) -> None:
        self._record = record
        self._steps = steps
        self._service = service
        self._claims = claims

    def claim(self, attempt: Attempt) -> None:
        # A node that hangs, or whose disk is full or read-only, can still be reinstalled.
        with suppress(*(() if self._steps[0].needs_login else _BROKEN)):
            self._claims.take(attempt.node)

    def act(self, attempt: Attempt) -> None:
        """Take the node through its steps, from the one that it has reached."""
        node, turn = attempt.node, Turn(self._record, attempt)
        names = [step.name for step in self._steps]
        reached = self._record.progress[node].step
        for step in self._steps[names.index(reached) if reached else 0 :]:
            self._await_free(turn)
            if step.name != reached:
                self._record.update([node], step=step.name, memo={})
            try:
                step.run(turn)
            except Failed:
                self._claims.release(node)
                raise
        self._claims.release(node)

    def _await_free(self, turn: Turn) -> None:
        """Somebody may have resumed it between two steps, and a job may have started since."""
        while not self._is_free(turn):
            if self._service.is_unaccounted(turn.node):
                raise Skipped("Slurm no longer reports it")
            turn.attempt.pause(POLL_SECONDS)

    def _is_free(self, turn: Turn) -> bool:
        for _ in turn.tries(self._record.order.action.patience, apart=POLL_SECONDS):
            try:
                self._service.look()
                refused = self._service.is_open(turn.node) and self._service.close([turn.node])
            except TargetError as error:
                silence = error
                continue
            if refused:
                raise Skipped(f"it cannot be drained: {refused[0].error}")
            return self._service.is_free(turn.node)
        raise Unreachable(f"Slurm could not be asked: {silence}")
