"""Keeps track of the nodes that this process has armed, so that none is forgotten."""

import threading
from collections.abc import Callable, Collection, Sequence

from clusterctl.errors import ClusterctlError, Skipped
from clusterctl.nodeset import fold
from clusterctl.provision.boot.rules import Choice
from clusterctl.provision.boot.server import BootServer, Change
from clusterctl.runs.console import Console


class Arming:
    def __init__(self, server: BootServer, choose: Callable[[str], Choice]) -> None:
        self._server = server
        self._choose = choose
        self._lock = threading.Lock()
        self._closed = False
        self.owed: set[str] = set()
        """The nodes that must be disarmed before this process ends."""
        self.changes: dict[str, Change] = {}

    def plan(self, nodes: Sequence[str]) -> None:
        self.changes.update(self._server.plan_arming(nodes, self._choose))

    def arm(self, nodes: Sequence[str]) -> None:
        with self._lock:
            if self._closed:
                raise Skipped("interrupted before it was armed")
            changes = [self.changes[node] for node in nodes]
            self._server.apply(changes, lambda: self.owed.update(nodes))

    def disarm(self, nodes: Collection[str]) -> None:
        if nodes:
            with self._lock:
                self._server.disarm(list(nodes))
                self.owed.difference_update(nodes)

    def settle(self, nodes: Collection[str], console: Console) -> None:
        """Disarm those that are owed it, or else say that they are still armed."""
        owed = self.owed.intersection(nodes)
        try:
            self.disarm(owed)
        except (ClusterctlError, KeyboardInterrupt) as error:
            console.warn(
                f"STILL ARMED: {fold(owed)} ({str(error) or 'interrupted'})\n"
                f"A network boot wipes them. Run: clusterctl boot unset -n '{fold(owed)}'"
            )

    def close(self, console: Console, started: Collection[str]) -> None:
        """Arm nobody any more, and settle everybody. `started` may be on their way."""
        with self._lock:
            self._closed = True
        early = self.owed.intersection(started)
        self.settle(set(self.owed), console)
        if early := early - self.owed:
            console.warn(
                f"Disarmed, so that no later boot wipes them: {fold(early)}\n"
                "Any that had not fetched its script yet comes back as it was."
            )
