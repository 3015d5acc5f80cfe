"""What a rollout does to one node, as steps that can be entered again after a kill."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

from clusterctl.runs.fanout import Attempt
from clusterctl.workflows.rollout.record import Record

_LONGEST_PAUSE = 30


def pause_after(waited: float, least: float) -> float:
    """Tries thin out, because a site may block a source whose logins keep failing."""
    return max(least, min(waited / 10, _LONGEST_PAUSE))


class Turn:
    """One node's turn in one step."""

    def __init__(self, record: Record, attempt: Attempt) -> None:
        self._record = record
        self.attempt = attempt
        self.node = attempt.node
        self.rollout_id = record.order.id

    @property
    def memo(self) -> Mapping[str, str]:
        """What this step remembered, in this process or in one that was killed."""
        return self._record.progress[self.node].memo

    def remember(self, **facts: str) -> None:
        """On disk when it returns. Call it before anything that must not happen twice."""
        if facts:
            self._record.update([self.node], memo={**self.memo, **facts})

    def forget(self) -> None:
        """The step provably did not start, so it may be tried afresh."""
        self._record.update([self.node], memo={})

    def sending(self, **facts: str) -> None:
        """Call just before a change leaves that must never be sent twice."""
        self.attempt.sending()
        self.remember(**facts)

    def tries(self, seconds: float, *, apart: float) -> Iterator[None]:
        """One try at once, then more until the time is up."""
        deadline = time.monotonic() + seconds
        yield
        while (left := deadline - time.monotonic()) > 0:
            self.attempt.pause(min(pause_after(seconds - left, apart), left))
            yield


class Step(NamedTuple):
    name: str
    run: Callable[[Turn], None]
    """Raises Failed for a final no. Any other TargetError leaves the step open to a resume."""
    needs_login: bool = True
    """False for a step that also works on a node which does not answer."""
    notes: Sequence[str] = ()
    """Further lines of the preview."""
