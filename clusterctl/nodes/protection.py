"""Which machines a change must not touch."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property

from clusterctl import nodeset
from clusterctl.errors import ClusterctlError
from clusterctl.nodes.groups import Groups
from clusterctl.nodes.machines import Machines, short_name
from clusterctl.nodes.selection import Selector
from clusterctl.value import Value


class Protection:
    def __init__(
        self,
        machines: Machines,
        groups: Groups,
        settings: Value,
        known_elsewhere: Callable[[str], bool],
    ) -> None:
        self._machines = machines
        self._groups = groups
        self._entries = [entry.text() for entry in settings.at("safety", "protectedHosts").items]
        self._roles = settings.at("hosts").entries.values()
        self._known_elsewhere = known_elsewhere

    def unknown(self, nodes: Sequence[str]) -> list[str]:
        if not self._machines.inventory.nodes:
            return []
        return [node for node in nodes if not self._machines.knows(node)]

    def protected(self, nodes: Sequence[str], *, with_roles: bool) -> tuple[list[str], list[str]]:
        guarded = list(self._role_hosts) if with_roles else []
        objections = list(self._shared_bmcs(nodes)) if with_roles else []
        for entry in self._entries:
            names, mistakes = self.resolve(entry)
            guarded += names
            objections += (
                f'safety.protectedHosts: "{entry}" does not resolve: {why}' for why in mistakes[:1]
            )
        if not guarded:
            return [], objections
        return self._among(nodes, guarded), objections

    def resolve(self, entry: str) -> tuple[list[str], list[str]]:
        """As much of an entry as resolves, for an emergency to spare, and why the rest does not."""
        mistakes: list[str] = []
        selector = Selector(self._machines, self._groups, mistakes)
        try:
            names = selector.select(entry)
        except ClusterctlError as error:
            return [], [str(error)]
        return names, mistakes or [
            f'no inventory and no role has a machine "{operand}"'
            for _, operand in nodeset.terms(entry)
            if self._is_mistyped(selector.select(operand))
        ]

    def _is_mistyped(self, names: Sequence[str]) -> bool:
        """An operand that names nothing of the site's protects nothing."""
        if not names or len(self.unknown(names)) < len(names):
            return False
        return not (self._among(names, self._role_hosts) or any(map(self._known_elsewhere, names)))

    def _among(self, nodes: Sequence[str], guarded: Sequence[str]) -> list[str]:
        """The nodes that may be one of the `guarded` machines.

        Where no naming rule ties n1 to n1.example.org, the resolver's search list still may.
        """
        machines = self._machines
        outside = (name for name in guarded if not machines.knows(name))
        shortened = filter(nodeset.is_host, map(short_name, outside))
        meant = (*guarded, *(each for name in shortened for each in machines.candidates(name)))
        identities = set[str]().union(*map(machines.identities, meant))
        hosts = set(map(machines.host, guarded))
        return [
            node
            for node in nodes
            if identities & machines.identities(node)
            or (not machines.knows(node) and short_name(node) in hosts)
        ]

    @cached_property
    def _role_hosts(self) -> list[str]:
        hosts = filter(nodeset.is_host, (host for role in self._roles for host in _hosts_of(role)))
        return [name for host in hosts for name in self._machines.candidates(host)]

    def _shared_bmcs(self, nodes: Iterable[str]) -> Iterator[str]:
        """A copied bmcAddress, or a rule without {name}, would switch another machine."""
        machines = self._machines
        for bmc in dict.fromkeys(filter(None, map(machines.bmc, filter(machines.knows, nodes)))):
            if len(found := machines.candidates(bmc)) > 1:
                owners = [name for name in found if bmc in machines.identities(name)]
                if len(owners) > 1:
                    yield f"the BMC {bmc} belongs to several nodes: {nodeset.fold(owners)}"


def _hosts_of(role: Value) -> list[str]:
    options = role.at("options").entries
    return [role.text("host"), *(options[k].text() for k in options if k.lower() == "hostname")]
