"""`slurm node` and `slurm partition`."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING

from clusterctl.commands.node import node_set_report
from clusterctl.commands.parameters import Nodes
from clusterctl.context import Context
from clusterctl.errors import ExitCode, Failed, Refused, Status
from clusterctl.nodeset import fold
from clusterctl.output.report import Report, Row
from clusterctl.runs.outcome import Outcome, per_node
from clusterctl.runs.plan import Plan, Work
from clusterctl.slurm.controller import NOT_REPORTED, addressable
from clusterctl.slurm.partitions import partitions
from clusterctl.slurm.reasons import checked_reason
from clusterctl.slurm.state import NodeState, state_group

if TYPE_CHECKING:
    from clusterctl.runs.run import Run

_COLUMNS = ("node", "state", "jobs", "allocatedCpus", "cpus", "partitions", "reason", "error")


def list_nodes(ctx: Context, nodes: Nodes = None, *, state: str | None = None) -> Report:
    """List nodes with their state, load and reason. Default: all that Slurm has.

    Example: clusterctl slurm node list --state defect

    Args:
        state: Only these: idle, alloc, drain, draining, drained, down or defect.
    """
    states, missing = _look_up(ctx, nodes, state)
    rows = [
        _row(node, found) if found else Outcome(node, Status.FAILED, NOT_REPORTED).row()
        for node, found in states.items()
    ]
    code = ExitCode.FAILED if missing and state is None else ExitCode.OK
    return Report(rows, _COLUMNS, summary=_unreported(missing), exit_code=code)


def node_set(
    ctx: Context, state: str, /, *, nodes: Nodes = None, expand: bool = False, count: bool = False
) -> Report:
    """Print the nodes that are in a state, as a bare node set.

    Example: clusterctl slurm node nodeset idle --count

    Args:
        state: idle, alloc, drain, draining, drained, down or defect.
        expand: Print one name a line.
        count: Print how many there are.
    """
    states, missing = _look_up(ctx, nodes, state)
    if missing:
        ctx.console.note(_unreported(missing))
    return node_set_report(list(states), expand=expand, count=count)


def _look_up(
    ctx: Context, nodes: str | None, group: str | None
) -> tuple[Mapping[str, NodeState | None], list[str]]:
    """The nodes to show, and the selected ones that Slurm should report and does not."""
    belongs = None if group is None else state_group(group)
    selected = ctx.select_if_given(nodes)
    known = ctx.slurm.states()
    names = [n for n in selected or known if n in known or n not in ctx.slurm.exempt]
    shown = [n for n in names if not belongs or (n in known and belongs(known[n]))]
    return {node: known.get(node) for node in shown}, [n for n in names if n not in known]


def _unreported(missing: Sequence[str]) -> str:
    return f"Slurm does not report: {fold(missing)}" if missing else ""


def _row(node: str, state: NodeState) -> Row:
    return {
        "node": node,
        "status": Status.OK.value,
        "state": state.label,
        "jobs": state.jobs,
        "allocatedCpus": state.allocated_cpus,
        "cpus": state.cpus,
        "partitions": list(state.partitions),
        "reason": state.reason or None,
        "reasonBy": state.reason_by or None,
        "reasonSince": state.reason_since or None,
        "slurmNames": list(state.slurm_names),
    }


def drain(
    ctx: Context, reason: str, /, *, nodes: Nodes = None, replace_reason: bool = False
) -> Plan:
    """Close nodes to new jobs. Running jobs go on, and a node that has a reason keeps it.

    Example: clusterctl slurm node drain 'replace DIMM B2' -n exe0001

    Args:
        reason: Why, for whoever finds the node drained.
        replace_reason: Overwrite the reason of nodes that are already out of service.
    """
    selected = ctx.select(nodes)
    why = checked_reason(reason, ctx.machines, selected)

    def prepare(admitted: Sequence[str]) -> Work:
        states = _managed(ctx, admitted)
        others = {n: s for n, s in states.items() if s.has_own_reason and s.reason != why}
        notes = _reasons("Replacing" if replace_reason else "Keeping", others)
        if busy := [node for node, state in states.items() if state.busy]:
            notes.append(f"Jobs go on running on {fold(busy)}.")
        change = partial(ctx.slurm.drain, reason=why, replacing=lambda _: replace_reason)
        return _work(change, states, notes)

    return Plan(f"drain: {why}", selected, prepare)


def resume(ctx: Context, nodes: Nodes = None) -> Plan:
    """Return drained and down nodes to service.

    Example: clusterctl slurm node resume -n exe0001
    """

    def prepare(admitted: Sequence[str]) -> Work:
        states = _managed(ctx, admitted)
        out = {node: state for node, state in states.items() if state.out_of_service}
        # A node that is drained for a new reason while the question waits stays drained.
        previewed = {state.reason for state in out.values()}
        change = partial(ctx.slurm.resume, only=previewed.__contains__)
        return _work(change, states, _reasons("Clearing", out))

    return Plan("resume", ctx.select(nodes), prepare)


def _managed(ctx: Context, nodes: Sequence[str]) -> dict[str, NodeState]:
    """The states of all but the exempt nodes. One that Slurm cannot address stops the command."""
    known = ctx.slurm.states()
    states, refused = {}, defaultdict(list)
    for node in nodes:
        try:
            if node in known or node not in ctx.slurm.exempt:
                states[node] = addressable(known.get(node))
        except Failed as error:
            refused[str(error)].append(node)
    if refused:
        lines = [f"{fold(names)}: {why}" for why, names in refused.items()]
        raise Refused("\n".join([*lines, "Nothing was sent."]))
    return states


def _reasons(verb: str, states: Mapping[str, NodeState]) -> list[str]:
    alike = defaultdict(list)
    for node, state in states.items():
        alike[state.reason, state.reason_by].append(node)
    return [f"{verb} the reason of {fold(n)}: {why} (by {by})" for (why, by), n in alike.items()]


def _work(change: Callable[..., list[Outcome]], managed: Iterable[str], notes: list[str]) -> Work:
    nodes = list(managed)

    def act(run: "Run") -> None:
        def sending(sent: Sequence[str]) -> None:
            for node in sent:
                run.record(Outcome(node, Status.UNKNOWN, "sent, and not read back"))

        for node in set(run.nodes).difference(nodes):
            run.record(Outcome(node, Status.OK, details={"state": "exempt", "changed": False}))
        for outcome in change(nodes, sending=sending):
            run.record(outcome)

    return Work(act, per_node("state", "changed", "reason"), notes)


def list_partitions(ctx: Context) -> Report:
    """List the partitions, with how many of their nodes are allocated and idle.

    Example: clusterctl slurm partition
    """
    return Report(partitions(ctx.slurm.clients))
