"""The partitions, hidden ones included."""

from clusterctl.output.report import Row
from clusterctl.slurm.clients import Clients, tallies

_FIELDS = ("%P", "%a", "%l", "%F", "%C", "%N")


def partitions(clients: Clients) -> list[Row]:
    argv = ["sinfo", "--all", "--noheader", "--noconvert", f"--format={clients.format(*_FIELDS)}"]
    return [_row(*record) for record in clients.records(clients.read(argv)[0], len(_FIELDS))]


def _row(name: str, state: str, limit: str, node_states: str, cpu_states: str, nodes: str) -> Row:
    allocated, idle, other, count = tallies(node_states)
    allocated_cpus, _, _, cpus = tallies(cpu_states)
    return {
        "name": name.removesuffix("*"),
        "default": name.endswith("*"),
        "state": state,
        "timeLimit": limit,
        "count": count,
        "allocated": allocated,
        "idle": idle,
        "other": other,
        "cpus": cpus,
        "allocatedCpus": allocated_cpus,
        "nodes": nodes,
    }
