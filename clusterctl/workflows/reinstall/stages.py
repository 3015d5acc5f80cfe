"""What a reinstall does to one node. `provision` and `rollout` differ only in how they pace it."""

import os
import time
from collections.abc import Sequence
from contextlib import suppress

from msgspec.structs import replace

from clusterctl.context import Context
from clusterctl.errors import ConfigError, Failed, TargetError, TimedOut
from clusterctl.provision import node_secrets
from clusterctl.provision.boot.fetches import Mark, end_of_log, fetched_since
from clusterctl.provision.cinc import Solo
from clusterctl.runs.fanout import Attempt
from clusterctl.ssh.known_hosts import HostKey
from clusterctl.workflows.reinstall.arming import Arming
from clusterctl.workflows.reinstall.freshness import Inspector, Sighting
from clusterctl.workflows.reinstall.records import Record, Records, Stage
from clusterctl.workflows.reinstall.together import Together


class NotReinstalled(Failed):
    """The node runs what it ran before, and is disarmed."""


class Stages:
    def __init__(self, ctx: Context, boot_path: str | None, keep_host_keys: bool) -> None:
        self._ctx = ctx
        self._settings = ctx.settings.services.reinstall
        self._keep_host_keys = keep_host_keys
        self._inspector = Inspector(ctx.ssh, self._settings, ctx.settings.fanout.max)
        self._host_keys = ctx.host_keys()
        self._secrets: dict[str, list[node_secrets.SecretFile]] = {}
        self._cinc = ctx.provisioning.cinc
        self._solo: Solo | None = None
        self.server = ctx.provisioning.boot
        self.records = Records(ctx.name)
        self.arming = Arming(ctx, boot_path, self._withdrawn)
        self._earlier: dict[str, Record | None] = {}
        self._disarm = Together(self.arming.disarm)
        self._has_fetched = Together(self._fetched)
        self._new_keys: dict[str, Sequence[HostKey]] = {}
        self._trust = Together(self._record_keys)

    def resolve(self, nodes: Sequence[str], *, configures: bool) -> None:
        """Refuse now whatever could only fail once a disk is wiped."""
        ctx, cinc, identity = self._ctx, self._ctx.settings.services.cinc, self._settings.identity
        if identity and not os.access(identity, os.R_OK):
            raise ConfigError(f"services.reinstall.identity: {identity} cannot be read")
        for node in nodes:
            self.records.get(node)  # Refuses one that is damaged.
        destinations = [self._inspector.destination(node) for node in nodes]
        if not self._keep_host_keys:
            self._host_keys.check(destinations)
        if configures:
            select = ctx.selector.select
            self._secrets = node_secrets.decrypt_for(nodes, cinc.secrets, ctx.secrets, select)
            self._solo = Solo(cinc.url, cinc.run_list or None).checked() if cinc.url else None

    def mark(self, nodes: Sequence[str]) -> Mark | None:
        """The end of the boot server's log, if that matters for any of these nodes."""
        watched = any(self.arming.changes[node].persistent for node in nodes)
        return end_of_log(self.server) if watched else None

    def begin(self, node: str, stage: Stage, mark: Mark | None) -> None:
        change = self.arming.changes[node]
        facts = (change.after[0].boot_path, change.persistent, self._keep_host_keys, mark)
        self._earlier[node] = self.records.get(node)
        self.records.put(node, Record(stage, time.time(), *facts))

    def take_back(self, node: str) -> None:
        """It was not reset after all, so an earlier reinstall of it can still be finished."""
        if earlier := self._earlier.get(node):
            self.records.put(node, earlier)
        elif node in self._earlier:
            self.records.drop(node)

    def started(self, nodes: Sequence[str]) -> None:
        """These nodes are on their way, and a link that removes itself may stay."""
        self.arming.owed -= {node for node in nodes if not self.arming.changes[node].persistent}
        if nodes and not self._keep_host_keys:
            self._host_keys.forget(map(self._inspector.destination, nodes))

    def follow(self, attempt: Attempt, *, until_disarmed: bool = False) -> None:
        """Wait for the new installation and trust it. However that ends, disarm the node."""
        node, record = attempt.node, self._record(attempt.node)
        if not record.stage.is_open:
            return
        deadline = time.monotonic() + self._settings.timeout.seconds
        armed, pause = record.persistent, self._settings.poll_interval.seconds
        while True:
            # Reading the log must not queue behind the logins to nodes that are silent.
            seen = self._inspector.look(node, record, pause if armed and record.mark else None)
            if seen.kind == "new installation":
                break
            if self._is_back_as_it_was(record, seen):
                self._disarm_finally(node)
                self._withdrawn(node)
                raise NotReinstalled(f"disarmed, since its old system answers: {seen.detail}")
            armed = armed and not self._disarm_early(attempt, record, seen)
            if until_disarmed and not armed:
                return
            if time.monotonic() > deadline:
                if self._disarm_finally(node):
                    self._withdrawn(node)
                waited = self._settings.timeout
                raise TimedOut(f"disarmed, with no new installation after {waited}: {seen.detail}")
            attempt.pause(pause)
        self._disarm_finally(node)
        if seen.keys:
            self._new_keys[node] = seen.keys
            self._trust(node)
        self.records.put(node, replace(record, stage=Stage.INSTALLED))

    def _is_back_as_it_was(self, record: Record, seen: Sighting) -> bool:
        """A reset may take a while to land. Once it must have, waiting is of no use."""
        landed = time.time() - record.started > self._ctx.settings.bmc.power_timeout.seconds
        return seen.proven and landed and record.stage is not Stage.ARMED

    def _disarm_early(self, attempt: Attempt, record: Record, seen: Sighting) -> bool:
        """A node that boots from the network first would otherwise install itself for ever."""
        # A boot server that is silent for a moment is asked again in the next round.
        with suppress(TargetError):
            if seen.kind == "installer" or (record.mark and self._has_fetched(attempt.node)):
                # A TFTP server logs a request before it opens the file.
                attempt.pause(min(self._settings.poll_interval.seconds, 2))
                self._disarm(attempt.node)
                return True
        return False

    def _disarm_finally(self, node: str) -> bool:
        """Whether it was armed until now."""
        self.arming.owed.add(node)
        return self._disarm(node)

    def _withdrawn(self, node: str) -> None:
        if (record := self.records.get(node)) and record.stage.is_open:
            self.records.put(node, replace(record, stage=Stage.DISARMED))

    def _record_keys(self, nodes: Sequence[str]) -> None:
        """Each call rewrites the whole file."""
        self._host_keys.record({self._inspector.destination(n): self._new_keys[n] for n in nodes})

    def _fetched(self, nodes: Sequence[str]) -> set[str]:
        marks = {node: mark for node in nodes if (mark := self._record(node).mark)}
        return fetched_since(self.server, marks)

    def push_secrets(self, attempt: Attempt) -> None:
        to = self._inspector.destination(attempt.node)
        node_secrets.push(self._ctx.ssh, to, self._secrets[attempt.node], attempt)

    def run_cinc(self, attempt: Attempt) -> None:
        """From the site's archive, or else from the one that the installer gave the node."""
        node, to = attempt.node, self._inspector.destination(attempt.node)
        if self._solo:
            self._cinc.configure(to, self._solo, attempt)
        if (solo := self._cinc.read(to)).url:
            self._cinc.run(to, solo, attempt)
        self.records.put(node, replace(self._record(node), stage=Stage.DONE))

    def _record(self, node: str) -> Record:
        if not (record := self.records.get(node)):
            raise Failed("the record of its reinstall is gone")
        return record
