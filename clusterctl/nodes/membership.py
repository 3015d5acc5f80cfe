"""Which groups there are, and which of them a node is in."""

from collections.abc import Iterator, Sequence

from clusterctl.nodes.exec_groups import ExecGroups
from clusterctl.nodes.groups import Groups
from clusterctl.nodes.selection import Selector


class Membership:
    def __init__(
        self, groups: Groups, selector: Selector, *, remote: bool, only: str | None = None
    ) -> None:
        """Sources that run commands are asked only if `remote`."""
        self._groups = groups
        self._selector = selector
        self._sources = groups.source_names(remote=remote) if only is None else [only]

    def every_group(self) -> Iterator[tuple[str, set[str]]]:
        for source in self._sources:
            yield from self._groups_in(source)

    def _groups_in(self, source: str) -> Iterator[tuple[str, set[str]]]:
        for group in self._groups.source(source).groups():
            yield f"@{source}:{group}", self._selector.group(source, group)

    def of(self, nodes: Sequence[str]) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {node: [] for node in nodes}
        for name in self._sources:
            source = self._groups.source(name)
            if isinstance(source, ExecGroups) and source.can_reverse:
                for node in nodes:
                    found[node] += (f"@{name}:{group}" for group in source.groups_of(node))
                continue
            for group, members in self._groups_in(name):
                for node in members & found.keys():
                    found[node].append(group)
        return found
