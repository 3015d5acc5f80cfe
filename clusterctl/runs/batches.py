"""Rolls a change out batch by batch, and stops it when too many nodes have failed."""

import re
import threading
from collections.abc import Iterator, Sequence
from fractions import Fraction

from clusterctl.errors import Skipped, UsageError
from clusterctl.output.text import counted
from clusterctl.runs.fanout import Attempt, Step


class Amount(str):
    """A number of nodes, as `N` or `P%`. Prints as it was written."""

    __slots__ = ()

    def __new__(cls, text: str) -> "Amount":
        found = re.fullmatch(r"[0-9]{1,9}|([0-9]{1,3}(?:\.[0-9]{1,9})?)%", text)
        if not found or float(found[1] or 0) > 100:
            raise ValueError("must be a number of nodes or a percentage, such as 8 or 10%")
        return super().__new__(cls, text)

    @property
    def zero(self) -> bool:
        return not float(self.removesuffix("%"))

    def of(self, total: int) -> int:
        """Rounded down, so never more than was asked for."""
        return int(Fraction(self[:-1]) * total / 100) if self.endswith("%") else int(self)

    def as_batch(self, total: int) -> int:
        if self.zero:
            raise UsageError("a batch needs at least one node")
        return max(1, self.of(total))


def split(nodes: Sequence[str], size: Amount | None, canary: int = 0) -> list[Sequence[str]]:
    """The canaries first, then batches of `size`, which have at least one node."""
    if canary < 0:
        raise UsageError("--canary takes a number of nodes")
    step = size.as_batch(len(nodes)) if size else max(1, len(nodes))
    batches = [nodes[:canary], *(nodes[at : at + step] for at in range(canary, len(nodes), step))]
    return [batch for batch in batches if batch]


class Batches:
    """The batches of one run, and the one failure budget that they share.

    A failed canary always stops the run. With a batch size and no budget, so does any failure.
    """

    def __init__(
        self,
        nodes: Sequence[str],
        size: Amount | None = None,
        canary: int = 0,
        max_failures: Amount | None = None,
    ) -> None:
        self._batches = split(nodes, size, canary)
        self._canaries = frozenset(nodes[:canary])
        self._total = len(nodes)
        unstated = 0 if size else len(nodes)
        self._allowed = max_failures.of(len(nodes)) if max_failures else unstated
        self._failed: set[str] = set()
        self._lock = threading.Lock()
        self.why_stopped = ""

    def __iter__(self) -> Iterator[Sequence[str]]:
        return (batch for batch in self._batches if not self.why_stopped)

    def __len__(self) -> int:
        return len(self._batches)

    def notes(self) -> list[str]:
        """For the preview."""
        notes = []
        if len(self) > 1:
            first = f"{counted(len(self._canaries), 'canary host')}, then " * bool(self._canaries)
            notes.append(f"Batches: {first}{max(map(len, self._batches[bool(first) :]))} at a time")
        if self._allowed < self._total:
            notes.append(f"Stops:   at failure number {self._allowed + 1}")
        return notes

    def count_failure(self, node: str) -> None:
        with self._lock:
            self._failed.add(node)
            if self.why_stopped:
                return
            if node in self._canaries:
                self.why_stopped = f"the canary {node} failed"
            elif len(self._failed) > self._allowed:
                self.why_stopped = f"too many failures (--max-failures is {self._allowed})"

    def guarded(self, step: Step) -> Step:
        """`step`, counting its failures, and starting no node once the run has stopped."""

        def guarded_step(attempt: Attempt) -> None:
            if self.why_stopped:
                raise Skipped(self.why_stopped)
            try:
                step(attempt)
            except Skipped:
                raise
            except Exception:
                self.count_failure(attempt.node)
                raise

        return guarded_step
