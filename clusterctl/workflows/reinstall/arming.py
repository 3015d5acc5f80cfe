"""Keeps track of the nodes that this process has armed, so that none is forgotten."""

import threading
from collections.abc import Callable, Collection, Sequence

from clusterctl.context import Context
from clusterctl.errors import ClusterctlError, Skipped
from clusterctl.nodeset import fold
from clusterctl.provision.boot.server import Change
from clusterctl.workflows.reinstall.account import command_line


class Arming:
    def __init__(
        self, ctx: Context, boot_path: str | None, on_withdrawn: Callable[[str], None]
    ) -> None:
        self._ctx = ctx
        self._server = ctx.provisioning.boot
        self._boot_path = boot_path
        self._on_withdrawn = on_withdrawn
        self._lock = threading.Lock()
        self._closed = False
        self.owed: set[str] = set()
        """The nodes that must be disarmed before this process ends."""
        self.changes: dict[str, Change] = {}

    def plan(self, nodes: Sequence[str]) -> None:
        choice = self._ctx.provisioning.rules.choice
        self.changes.update(self._server.plan_arming(nodes, lambda n: choice(n, self._boot_path)))

    def arm(self, nodes: Sequence[str]) -> None:
        with self._lock:
            if self._closed:
                raise Skipped("interrupted before it was armed")
            changes = [self.changes[node] for node in nodes]
            self._server.apply(changes, lambda: self.owed.update(nodes))

    def disarm(self, nodes: Collection[str]) -> set[str]:
        """Returns those that were armed until now."""
        if not nodes:
            return set()
        with self._lock:
            were_armed = self._server.disarm(list(nodes))
            self.owed.difference_update(nodes)
        return were_armed

    def settle(self, nodes: Collection[str]) -> None:
        """Disarm those that are owed it, or else say that they are still armed."""
        owed = self.owed.intersection(nodes)
        try:
            withdrawn = self.disarm(owed)
        except (ClusterctlError, KeyboardInterrupt) as error:
            self._ctx.console.warn(
                f"STILL ARMED: {fold(owed)} ({str(error) or 'interrupted'})\n"
                f"A network boot wipes them. Run: {command_line(self._ctx, 'boot unset', [*owed])}"
            )
            return
        for node in withdrawn:
            self._on_withdrawn(node)

    def close(self, started: Collection[str]) -> None:
        """Arm nobody any more, and settle everybody. `started` may be on their way."""
        with self._lock:
            self._closed = True
        early = self.owed.intersection(started)
        self.settle(set(self.owed))
        if early := early - self.owed:
            self._ctx.console.warn(
                f"Disarmed, so that no later boot wipes them: {fold(early)}\n"
                "Any that had not fetched its script yet comes back as it was."
            )
