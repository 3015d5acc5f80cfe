"""Reads, drains and resumes nodes. Each takes the same few round trips for any number of them."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property

from clusterctl.errors import (
    Failed,
    OutcomeUnknown,
    Refused,
    Skipped,
    Status,
    TargetError,
    TimedOut,
    UsageError,
)
from clusterctl.nodes.machines import Machines
from clusterctl.nodeset import NodeSetError, fold
from clusterctl.runs.outcome import Outcome
from clusterctl.slurm.accounting import Accounting
from clusterctl.slurm.clients import Argv, Clients, host_lists
from clusterctl.slurm.groups import SlurmGroups
from clusterctl.slurm.nodes import read_states
from clusterctl.slurm.privacy import why_jobs_are_hidden
from clusterctl.slurm.state import NodeState

NOT_REPORTED = "Slurm does not report it"
TO_SEE_JOBS = "log in to slurm.role as root, or as an operator or administrator of Slurm"

Sending = Callable[[Sequence[str]], None]
"""Told the nodes for which a change is about to leave."""

_Update = tuple[str, ...]
"""What `scontrol update` is to set on a node. Empty if the node is as it should be."""


class Slurm:
    def __init__(
        self, clients: Clients, machines: Machines, exempt: Callable[[], Collection[str]]
    ) -> None:
        self.clients = clients
        self.accounting = Accounting(clients)
        self._machines = machines
        self._load_exempt = exempt

    @cached_property
    def exempt(self) -> frozenset[str]:
        """The machines that Slurm does not manage."""
        return frozenset(self._load_exempt())

    def states(self) -> dict[str, NodeState]:
        """Every node that Slurm reports, by canonical name and in natural order. One round trip."""
        return read_states(self.clients, self._identify)

    def slurm_names(self, nodes: Sequence[str]) -> list[str]:
        """What Slurm calls these machines. One that it should know and does not is an error."""
        states = self.states()
        if missing := [node for node in nodes if node not in states and node not in self.exempt]:
            raise UsageError(f"{fold(missing)}: {NOT_REPORTED}, and slurm.exempt does not list it")
        return [name for node in nodes if node in states for name in states[node].slurm_names]

    def groups(self) -> SlurmGroups:
        return SlurmGroups(self.states())

    def _identify(self, *names: str) -> str:
        for name in names:
            with suppress(NodeSetError):
                if self._machines.knows(machine := self._machines.canonical(name)):
                    return machine
        return names[0].lower()

    @cached_property
    def hidden_jobs(self) -> str | None:
        """Why the login does not see every job."""
        return why_jobs_are_hidden(self.clients)

    def refuse_hidden_jobs(self) -> None:
        if self.hidden_jobs:
            advice = f"Nothing was sent. Either {TO_SEE_JOBS}, or pass --lose-jobs."
            raise Refused(f"{self.hidden_jobs}\n{advice}")

    def busy(self, nodes: Sequence[str]) -> dict[str, str]:
        """The nodes that are not known to be free of jobs, each with the reason."""
        asked = [node for node in nodes if node not in self.exempt]
        if not asked:
            return {}
        self.refuse_hidden_jobs()
        states = self.states()
        return {
            node: state.why_busy if state else f"{NOT_REPORTED}, and slurm.exempt does not list it"
            for node in asked
            if (state := states.get(node)) is None or state.busy
        }

    def drain(
        self,
        nodes: Sequence[str],
        reason: str,
        *,
        replacing: Callable[[str], bool] = lambda _: False,
        sending: Sending = lambda _: None,
    ) -> list[Outcome]:
        """Close nodes to new jobs. One that has a reason keeps it, unless `replacing` takes it.

        Each outcome has `changed`, and the `state` and `reason` that were read back.
        """

        def update(node: NodeState) -> _Update:
            wanted = node.reason if node.has_own_reason and not replacing(node.reason) else reason
            if node.drained and node.reason == wanted:
                return ()
            if node.waking_for_jobs:
                raise Failed("it is powering up for a job, which a drain would end; try again soon")
            # scontrol takes one pair of quotes off.
            return ("state=drain", f'reason="{wanted}"')

        return self._bring_about(nodes, update, sending)

    def resume(
        self,
        nodes: Sequence[str],
        *,
        only: Callable[[str], bool] = lambda _: True,
        sending: Sending = lambda _: None,
    ) -> list[Outcome]:
        """Return nodes to service. One whose reason `only` turns down is skipped."""

        def update(node: NodeState) -> _Update:
            if node.out_of_service and not only(node.reason):
                raise Skipped(f"left out of service for another reason: {node.reason}")
            return ("state=resume",) if node.out_of_service else ()

        return self._bring_about(nodes, update, sending)

    def expect_restart(self, nodes: Sequence[str], *, only: Callable[[str], bool]) -> None:
        """Set drained, idle nodes down, so that a resume has Slurm wait for their slurmd.

        Otherwise it would start jobs at once, and end them when slurmd reports the restart.
        """

        def update(node: NodeState) -> _Update:
            wanted = node.drained and not (node.down or node.busy) and only(node.reason)
            return ("state=down", f'reason="{node.reason}"') if wanted else ()

        self._bring_about(nodes, update, lambda _: None)

    def _bring_about(
        self, nodes: Sequence[str], update: Callable[[NodeState], _Update], sending: Sending
    ) -> list[Outcome]:
        """scontrol is not atomic, and fails for a node that is already so: read, act, read back."""
        before = self.states()
        outcomes, updates = {}, {}
        for node in nodes:
            try:
                if needed := update(addressable(before.get(node))):
                    updates[node] = needed
                outcomes[node] = _outcome(node, before[node], None, changed=False)
            except TargetError as error:
                outcomes[node] = _outcome(node, before.get(node), error, changed=False)
        if updates:
            sending(list(updates))
            failure = self.clients.change(*_commands(updates, before))
            outcomes |= {o.node: o for o in self._read_back(updates, update, failure)}
        return [outcomes[node] for node in nodes]

    def _read_back(
        self,
        nodes: Collection[str],
        update: Callable[[NodeState], _Update],
        failure: TargetError | None,
    ) -> Iterator[Outcome]:
        try:
            after = self.states()
        except TargetError as error:
            unknown = OutcomeUnknown(f"sent, and could not be read back: {error}")
            yield from (_outcome(node, None, unknown, changed=None) for node in nodes)
            return
        if isinstance(failure, TimedOut):
            failure = OutcomeUnknown(str(failure))
        for node in nodes:
            try:
                if update(addressable(after.get(node))):
                    raise failure or Failed("Slurm took the change, and does not show it")
                yield _outcome(node, after[node], None, changed=True)
            except TargetError as error:
                yield _outcome(node, after.get(node), error, changed=False)


def addressable(node: NodeState | None) -> NodeState:
    """Only a name that sinfo gave for one node is sent: scontrol expands ALL and NodeSet names."""
    if node is None:
        raise Failed(NOT_REPORTED)
    if len(node.slurm_names) > 1 or node.slurm_names[0].upper() == "ALL":
        raise Failed(f"Slurm reads it as several nodes: {fold(node.slurm_names)}")
    return node


def _commands(updates: Mapping[str, _Update], states: Mapping[str, NodeState]) -> Iterator[Argv]:
    names = defaultdict(list)
    for node, update in updates.items():
        names[update].append(states[node].slurm_names[0])
    for update, found in names.items():
        for hosts in host_lists(found):
            yield ["scontrol", "update", f"nodename={hosts}", *update]


def _outcome(
    node: str, state: NodeState | None, error: TargetError | None, *, changed: bool | None
) -> Outcome:
    details = {
        "state": state.label if state else None,
        "reason": (state and state.reason) or None,
        "changed": changed,
    }
    if error:
        return Outcome(node, error.status, str(error), details)
    return Outcome(node, Status.OK, None, details)
