"""Which machines a change must not touch."""

from collections.abc import Callable, Iterable, Sequence

from clusterctl.errors import ClusterctlError
from clusterctl.nodes.machines import Machines
from clusterctl.nodes.selection import Selector
from clusterctl.nodeset import NodeSetError


class Protection:
    def __init__(
        self,
        machines: Machines,
        selector: Selector,
        entries: Sequence[str],
        role_hosts: Iterable[str],
        known_elsewhere: Callable[[str], bool],
    ) -> None:
        self._machines = machines
        self._selector = selector
        self._entries = entries
        self._role_hosts = [host.lower().removesuffix(".") for host in role_hosts]
        self._known_elsewhere = known_elsewhere

    def unknown(self, nodes: Sequence[str]) -> list[str]:
        if not self._machines.inventory.nodes:
            return []
        return [node for node in nodes if not self._machines.knows(node)]

    def protected(self, nodes: Sequence[str], *, with_roles: bool) -> tuple[list[str], list[str]]:
        guarded = self._role_identities() if with_roles else set()
        broken = []
        for entry in self._entries:
            try:
                guarded |= self._identities(self.resolve(entry))
            except ClusterctlError as error:
                broken.append(f'safety.protectedHosts: "{entry}" does not resolve: {error}')
        if not guarded:
            return [], broken
        return [node for node in nodes if guarded & self._machines.identities(node)], broken

    def resolve(self, entry: str) -> list[str]:
        """An entry that names nothing of the site's is a typing mistake that protects nothing."""
        names = self._selector.select(entry)
        if names and len(self.unknown(names)) == len(names):
            is_role = self._identities(names) & self._role_identities()
            if not is_role and not any(map(self._known_elsewhere, names)):
                raise NodeSetError("no inventory and no role has such a machine")
        return names

    def _role_identities(self) -> set[str]:
        """A role's host also counts under its short name, which no naming rule may explain."""
        short = [host.partition(".")[0] for host in self._role_hosts if host[0].isalpha()]
        return self._identities(map(self._machines.canonical, (*self._role_hosts, *short)))

    def _identities(self, names: Iterable[str]) -> set[str]:
        return set().union(*map(self._machines.identities, names))
