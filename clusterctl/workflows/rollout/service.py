"""Takes a rollout's nodes out of Slurm's service, and returns them.

The drain reason is the mark of ownership: a node is resumed only while it carries ours.
"""

import re
import threading
import time
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from clusterctl.errors import Status, TargetError
from clusterctl.output.text import one_line
from clusterctl.runs.outcome import Outcome
from clusterctl.slurm.controller import Slurm
from clusterctl.slurm.state import NodeState
from clusterctl.workflows.rollout.order import Order

# Newer versions of Slurm append what they notice about a node to its reason.
_SEEN_IN_A_RESTART = "( : (Not responding|Node unexpectedly rebooted))*"
_ANY_HOLD = re.compile(r"rollout r[0-9a-f]+ by \S+: ")
_LONGEST_CAUSE = 200


class Service:
    def __init__(self, slurm: Slurm | None, order: Order, *, lose_jobs: bool) -> None:
        self._slurm = slurm
        self._order = order
        self._lose_jobs = lose_jobs
        self._signature = f"rollout {order.id} by {order.owner}"
        self._hold = f"{self._signature}: {order.reason}"
        self._states: Mapping[str, NodeState] = {}
        self._looked = float("-inf")
        self._lock = threading.Lock()

    def look(self) -> None:
        """Read Slurm afresh. Threads that ask at the same time share one answer."""
        asked = time.monotonic()
        with self._lock:
            if self._slurm and self._looked < asked:
                started = time.monotonic()
                self._states = self._slurm.states()
                self._looked = started

    def _state(self, node: str) -> NodeState | None:
        return self._states.get(node) if self._slurm and node not in self._slurm.exempt else None

    def is_unaccounted(self, node: str) -> bool:
        """Whether it should be in Slurm and is not, so that nothing is known about its jobs."""
        if not self._slurm or self._lose_jobs:
            return False
        return node not in self._states and node not in self._slurm.exempt

    def refuse_hidden_jobs(self) -> None:
        if self._slurm and not self._lose_jobs:
            self._slurm.refuse_hidden_jobs()

    def jobs(self, node: str) -> int:
        state = self._state(node)
        return max(state.jobs, state.busy) if state else 0

    def is_open(self, node: str) -> bool:
        """Whether Slurm may start jobs on it."""
        state = self._state(node)
        return bool(state and not state.drained)

    def is_free(self, node: str) -> bool:
        """Whether it has no job, and can get none."""
        has_jobs = self.jobs(node) and not self._lose_jobs
        return not (has_jobs or self.is_open(node) or self.is_unaccounted(node))

    def is_silent(self, node: str) -> bool:
        state = self._state(node)
        return bool(state and "not_responding" in state.flags)

    def is_waking(self, node: str) -> bool:
        state = self._state(node)
        return bool(state and state.waking_for_jobs)

    def is_rejected(self, node: str) -> bool:
        """Whether it came back with less than slurm.conf says, such as a GPU without its driver."""
        state = self._state(node)
        return bool(state and "invalid_reg" in state.flags and not self._order.pace.include_drained)

    def is_held(self, node: str) -> bool:
        state = self._state(node)
        return bool(state and state.out_of_service and self._is_ours(state.reason))

    def taken_by_others(self, node: str) -> str | None:
        """Its state and reason, if it is out of service and not through this rollout."""
        state = self._state(node)
        if not state or not state.out_of_service or self._is_ours(state.reason):
            return None
        return f"{state.label}: {state.reason}" if state.reason else state.label

    def in_other_rollout(self, node: str) -> bool:
        state = self._state(node)
        return bool(state and self.taken_by_others(node) and _ANY_HOLD.match(state.reason))

    def must_leave(self, node: str) -> str | None:
        """Why this rollout may not have the node."""
        if self._order.pace.include_drained and not self.in_other_rollout(node):
            return None
        return self.taken_by_others(node)

    def leaving(self, nodes: Iterable[str]) -> dict[str, list[str]]:
        """Those that this rollout may not have, by the cause."""
        by_cause = defaultdict(list)
        for node in nodes:
            if why := self.must_leave(node):
                by_cause[why].append(node)
        return by_cause

    def _is_ours(self, reason: str) -> bool:
        return bool(re.fullmatch(re.escape(self._hold) + _SEEN_IN_A_RESTART, reason))

    def close(self, nodes: Sequence[str]) -> list[Outcome]:
        """Drain. Returns the outcomes of those that Slurm refused."""
        theirs = [node for node in nodes if self.taken_by_others(node)]
        ours = [node for node in nodes if not self.taken_by_others(node)]
        stays = f"{self._signature} (stays drained): {self._order.reason}"
        return self._drain(ours, self._hold) + self._drain(theirs, stays)

    def keep_closed(self, node: str, cause: str) -> None:
        self._drain([node], f"{self._signature} (failed): {one_line(cause)[:_LONGEST_CAUSE]}")

    def _drain(self, nodes: Sequence[str], reason: str) -> list[Outcome]:
        managed = [node for node in nodes if self._state(node)]
        if not (self._slurm and managed):
            return []
        return _refusals(self._slurm.drain(managed, reason, replacing=self._is_ours))

    def reopen(self, nodes: Sequence[str], *, restarted: bool = False) -> list[Outcome]:
        """Resume those that are ours. Returns the outcomes of those that Slurm refused."""
        held = [node for node in nodes if self.is_held(node)]
        if not (self._slurm and held):
            return []
        if restarted:
            self._slurm.expect_restart(held, only=self._is_ours)
        return _refusals(self._slurm.resume(held, only=self._is_ours))


class SlurmSilent(TargetError):
    """What Slurm made of a change is not known. Drains and resumes are safe to ask for again."""

    status = Status.UNREACHABLE


def _refusals(outcomes: Sequence[Outcome]) -> list[Outcome]:
    for outcome in outcomes:
        if outcome.status in (Status.UNKNOWN, Status.UNREACHABLE):
            raise SlurmSilent(outcome.error)
    return [outcome for outcome in outcomes if outcome.status is Status.FAILED]
