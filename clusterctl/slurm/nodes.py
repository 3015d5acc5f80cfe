"""The state of every node, by the name of its machine."""

from collections import Counter
from collections.abc import Callable, Iterable
from functools import cache

from msgspec.structs import replace

from clusterctl import nodeset
from clusterctl.errors import Failed
from clusterctl.slurm.clients import Clients, tallies
from clusterctl.slurm.state import NodeState, split_state

Identify = Callable[[str, str, str], str]
"""The machine that has this Slurm name, host name and address."""

_FIELDS = (
    "NodeList", "NodeHost", "NodeAddr", "PartitionName", "StateComplete", "CPUsState",
    "User", "TimeStamp", "Reason",
)  # fmt: skip


def read_states(clients: Clients, identify: Identify) -> dict[str, NodeState]:
    # Jobs come second: one that is suspended between the two answers still shows in either.
    nodes, jobs = clients.read(
        ["sinfo", "--all", "--noheader", "--Node", f"--Format={clients.long_format(*_FIELDS)}"],
        ["squeue", "--all", "--noheader", f"--format={clients.format('%N')}"],
    )
    job_counts = _count_jobs(hosts for (hosts,) in clients.records(jobs, 1))
    return _by_machine(clients.records(nodes, len(_FIELDS)), job_counts, identify)


def _count_jobs(host_lists: Iterable[str]) -> Counter[str]:
    counts = Counter[str]()
    for hosts, jobs in Counter(host_lists).items():
        for name in expand_hosts(hosts):
            counts[name] += jobs
    return counts


def expand_hosts(hosts: str) -> list[str]:
    try:
        operands = nodeset.terms(hosts) if hosts else ()
        return [name for _, operand in operands for name in nodeset.expand_operand(operand)]
    except nodeset.NodeSetError as error:
        raise Failed(f"Slurm's list of nodes cannot be read: {error}") from None


def _by_machine(
    records: Iterable[tuple[str, ...]], job_counts: Counter[str], identify: Identify
) -> dict[str, NodeState]:
    by_name: dict[str, NodeState] = {}
    machines: dict[str, list[NodeState]] = {}
    for name, host, address, partition, *fields in records:
        if name not in by_name:
            by_name[name] = _node(name, job_counts[name], *fields)
            machines.setdefault(identify(name, host, address), []).append(by_name[name])
        by_name[name].partitions += (partition,)
    return {machine: _joined(machines[machine]) for machine in nodeset.natural_order(machines)}


def _node(name: str, jobs: int, *fields: str) -> NodeState:
    complete_state, cpu_states, user, since, reason = fields
    state, flags, allocated, cpus = _load(complete_state, cpu_states)
    if since == "Unknown":
        user, since, reason = "", "", "" if reason == "none" else reason
    return NodeState((name,), state, flags, reason, user, since, (), cpus, allocated, jobs)


@cache
def _load(complete_state: str, cpu_states: str) -> tuple[str, tuple[str, ...], int, int]:
    state, flags = split_state(complete_state)
    allocated, _, _, cpus = tallies(cpu_states)
    # sinfo calls a node allocated once its free CPUs are drained.
    return "mixed" if state == "allocated" and allocated < cpus else state, flags, allocated, cpus


def _joined(parts: list[NodeState]) -> NodeState:
    """A machine that is several of Slurm's nodes is as busy as the busiest."""
    if len(parts) == 1:
        return parts[0]
    return replace(
        max(parts, key=lambda part: (part.busy, part.defect)),
        slurm_names=tuple(part.slurm_names[0] for part in parts),
        partitions=tuple(dict.fromkeys(name for part in parts for name in part.partitions)),
        cpus=sum(part.cpus for part in parts),
        allocated_cpus=sum(part.allocated_cpus for part in parts),
        jobs=sum(part.jobs for part in parts),
    )
