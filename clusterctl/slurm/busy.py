"""Which nodes are not known to be free of jobs."""

from collections.abc import Callable, Collection, Sequence

from clusterctl.ssh.command import Completed

_JOBLESS = ("idle", "drained", "down", "fail", "maint", "reserved", "planned", "future")


def busy_nodes(
    nodes: Sequence[str], exempt: Collection[str], run: Callable[[Sequence[str]], Completed]
) -> dict[str, str]:
    asked = [node for node in nodes if node not in exempt]
    if not asked:
        return {}
    listing = run(["sinfo", "--all", "--noheader", "--Node", "--format=%N %T"]).checked("sinfo")
    states = dict(line.split() for line in listing.splitlines())
    return {
        node: f"Slurm reports {states[node]}" if node in states else "Slurm does not report it"
        for node in asked
        if states.get(node, "").rstrip("*~#!%$@^-+") not in _JOBLESS
    }
