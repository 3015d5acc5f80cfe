"""Works on many nodes at once, and accounts for each of them whatever happens."""

import threading
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Any

from clusterctl.errors import ClusterctlError, Skipped, Status, TargetError, reason
from clusterctl.runs.console import Console
from clusterctl.runs.outcome import Outcome

_PROGRESS_INTERVAL = 0.2
_NOT_SENT = "interrupted before anything was sent"


class Attempt:
    """The work on one node."""

    def __init__(self, node: str, stop: threading.Event, lock: threading.Lock) -> None:
        self.node = node
        self.details: dict[str, Any] = {}
        """What is known so far. It is reported however the attempt ends."""
        self.partial: Callable[[], dict[str, Any]] = dict
        """Details that are too costly to keep up to date, for an attempt that is cut short."""
        self.sent = False
        self.stop = stop
        """Set once the fan-out is interrupted."""
        self._lock = lock

    def sending(self) -> None:
        """Call just before a change leaves: it is what tells `unknown` from `skipped`."""
        with self._lock:
            if self.stop.is_set():
                raise Skipped(_NOT_SENT)
            self.sent = True

    def pause(self, seconds: float) -> None:
        if self.stop.wait(seconds):
            raise Skipped(_NOT_SENT)

    def ended(self, status: Status, error: str | None = None) -> Outcome:
        return Outcome(self.node, status, error, self.details | self.partial())

    def interrupted(self) -> Outcome:
        if self.sent:
            return self.ended(Status.UNKNOWN, "interrupted after it was sent")
        return self.ended(Status.SKIPPED, _NOT_SENT)


Step = Callable[[Attempt], None]
"""Succeeds by returning, and fails by raising a TargetError."""


def fan_out(
    nodes: Sequence[str],
    step: Step,
    *,
    limit: int,
    console: Console,
    on_outcome: Callable[[Outcome], None] = lambda _: None,
) -> list[Outcome]:
    """Run `step` for each node, and return the outcomes in the order of `nodes`.

    `on_outcome` is called in this thread, as they arrive. On Ctrl-C it is called for every node
    that is still open, and the KeyboardInterrupt goes on to the caller.
    """
    pool = Pool(step)
    outcomes: dict[str, Outcome] = {}
    try:
        pool.add(nodes, limit)
        while len(outcomes) < len(nodes):
            for outcome in pool.arrived(_PROGRESS_INTERVAL):
                on_outcome(outcome)
                outcomes[outcome.node] = outcome
            console.progress(len(outcomes), len(nodes), pool.running)
    except BaseException:
        known = pool.abandon()
        for node in nodes:
            if node not in outcomes:
                on_outcome(known.get(node) or Outcome(node, Status.SKIPPED, _NOT_SENT))
        console.progress(len(nodes), len(nodes), ())
        raise
    return [outcomes[node] for node in nodes]


class Pool:
    """Daemon threads, so that a host which hangs cannot hold up Ctrl-C."""

    def __init__(self, step: Step) -> None:
        self._step = step
        self._waiting = deque[str]()
        self._lock = threading.Lock()
        self._stop = threading.Event()
        self.running: dict[str, Attempt] = {}
        self._finished: dict[str, Outcome] = {}
        self._arrivals: SimpleQueue[Outcome] = SimpleQueue()

    def add(self, nodes: Sequence[str], threads: int) -> None:
        self._waiting.extend(nodes)
        for _ in range(min(threads, len(nodes))):
            threading.Thread(target=self._work, daemon=True).start()

    def arrived(self, seconds: float) -> list[Outcome]:
        """The outcomes since the last call. Waits up to `seconds` for the first."""
        with suppress(Empty):
            first = self._arrivals.get(timeout=seconds)
            return [first, *(self._arrivals.get() for _ in range(self._arrivals.qsize()))]
        return []

    def _work(self) -> None:
        while attempt := self._next():
            outcome = self._try(attempt)
            with self._lock:
                self._finished[attempt.node] = outcome
                del self.running[attempt.node]
            self._arrivals.put(outcome)

    def _next(self) -> Attempt | None:
        with self._lock:
            if self._stop.is_set() or not self._waiting:
                return None
            node = self._waiting.popleft()
            attempt = self.running[node] = Attempt(node, self._stop, self._lock)
            return attempt

    def _try(self, attempt: Attempt) -> Outcome:
        try:
            self._step(attempt)
        except TargetError as error:
            return attempt.ended(error.status, str(error))
        except Exception as error:
            # Whatever one node's answer provokes, the others must still be accounted for.
            known = isinstance(error, ClusterctlError | OSError)
            message = reason(error) if known else f"unexpected {type(error).__name__}: {error}"
            return attempt.ended(Status.UNKNOWN if attempt.sent else Status.FAILED, message)
        return attempt.ended(Status.OK)

    def abandon(self) -> dict[str, Outcome]:
        """Send nothing more. Returns what is known of the nodes that were started."""
        with self._lock:
            self._stop.set()
            return self._finished | {node: a.interrupted() for node, a in self.running.items()}
