"""`@slurm:X`: the nodes of a partition, or those in a state."""

from collections.abc import Mapping, Sequence

from clusterctl.nodeset import NodeSetError
from clusterctl.slurm.state import STATE_GROUPS, NodeState


class SlurmGroups:
    def __init__(self, states: Mapping[str, NodeState]) -> None:
        self._states = states
        self._partitions = sorted({name for node in states.values() for name in node.partitions})

    def members(self, group: str) -> list[str] | None:
        kind, _, name = group.rpartition(":")
        is_partition = kind in ("", "partition") and name in self._partitions
        is_state = kind in ("", "state") and name in STATE_GROUPS
        if is_partition and is_state:
            choices = f"@slurm:partition:{name} or @slurm:state:{name}"
            raise NodeSetError(f"@slurm:{name} is both a partition and a state; write {choices}")
        if is_partition:
            return [node for node, state in self._states.items() if name in state.partitions]
        if is_state:
            return [node for node, state in self._states.items() if STATE_GROUPS[name](state)]
        return None

    def groups(self) -> Sequence[str]:
        partitions = (f"partition:{p}" if p in STATE_GROUPS else p for p in self._partitions)
        states = (f"state:{s}" if s in self._partitions else s for s in STATE_GROUPS)
        return [*partitions, *states]
