"""The address and the MACs with which a node boots."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from typing import TypeVar

from clusterctl.errors import Refused
from clusterctl.nodes.identifiers import mac_address
from clusterctl.nodes.machines import Machines
from clusterctl.nodeset import fold, ip_address
from clusterctl.provision.dhcp.declaration import Declaration

T = TypeVar("T")


class Gap(Refused):
    """Something is missing or ambiguous for one node. The message leaves out the node's name."""


def for_each(nodes: Iterable[str], find: Callable[[str], T]) -> dict[str, T]:
    """An answer for every node, or one error that names every gap."""
    found, gaps = {}, defaultdict(list)
    for node in nodes:
        try:
            found[node] = find(node)
        except Gap as gap:
            gaps[str(gap)].append(node)
    if gaps:
        raise Refused("\n".join(f"{fold(names)}: {why}" for why, names in gaps.items()))
    return found


class Addresses:
    """The inventory comes first. The DHCP server is asked only for what that leaves open."""

    def __init__(
        self, machines: Machines, declarations: Callable[[], Sequence[Declaration]] | None
    ) -> None:
        self._machines = machines
        self._declarations = declarations

    def address(self, node: str) -> str:
        if address := self._machines.node(node).address:
            return address
        declaration = self._only_declaration(node, "address")
        if len(declaration.addresses) != 1 or not ip_address(declaration.addresses[0]):
            found = ", ".join(declaration.addresses) or "none"
            raise Gap(f"{declaration.source} must give one IP address, and gives {found}")
        return self._unshared(declaration.addresses[0], node, declaration)

    def macs(self, node: str) -> tuple[str, ...]:
        if macs := self._machines.node(node).macs:
            return macs
        declaration = self._only_declaration(node, "macs")
        if not declaration.macs or not all(map(mac_address, declaration.macs)):
            raise Gap(f"{declaration.source} gives no Ethernet address")
        return tuple(self._unshared(mac, node, declaration) for mac in declaration.macs)

    def candidates(self, node: str) -> list[Declaration]:
        """The declarations that are named after the node or its host name."""
        names = dict.fromkeys((node, self._machines.host(node)))
        return [each for name in names for each in self._by_name.get(name, ())]

    def log_words(self, node: str) -> set[str]:
        """Whatever a log may call the node."""
        known, declared = self._machines.node(node), self.candidates(node)
        words = {node, known.address, *known.macs}
        return words.union(*(each.addresses + each.macs for each in declared)) - {""}

    def problems(self, node: str) -> Iterator[str]:
        """Why the server might not give this node its address."""
        known, declared = self._machines.node(node), self.candidates(node)
        if not declared:
            yield from self._undeclared(node)
        elif len(declared) > 1:
            yield f"declared more than once: {_sources(declared)}"
        for each in declared:
            if not each.addresses:
                yield "the declaration gives no address"
            elif known.address and known.address not in each.addresses:
                yield f"the inventory has the address {known.address}"
            if known.macs and each.macs and not set(known.macs) & set(each.macs):
                yield f"the inventory has the MAC {', '.join(known.macs)}"
            for value in each.addresses + each.macs:
                if clash := self._clash(value, node, each):
                    yield clash

    def _undeclared(self, node: str) -> Iterator[str]:
        yield "no declaration is named after it"
        known = self._machines.node(node)
        for value in (known.address, *known.macs):
            for each in self._by_value.get(value, ()):
                yield f'{value} is declared as "{each.name}" at {each.source}'

    def _only_declaration(self, node: str, field: str) -> Declaration:
        declared = self.candidates(node)
        if len(declared) > 1:
            raise Gap(f"DHCP declares it more than once: {_sources(declared)}")
        if not declared:
            dhcp = "DHCP has no host of its name" if self._declarations else "no services.dhcp.role"
            raise Gap(f"no {field} in the inventory, and {dhcp}")
        return declared[0]

    def _unshared(self, value: str, node: str, declaration: Declaration) -> str:
        """A copied address would send the reinstall to another machine."""
        if clash := self._clash(value, node, declaration):
            raise Gap(clash)
        return value

    def _clash(self, value: str, node: str, declaration: Declaration) -> str:
        if (owner := self._owners.get(value, node)) != node:
            return f"{declaration.source} gives it {value}, which the inventory gives to {owner}"
        own = (node, self._machines.host(node))
        for other in self._by_value[value]:
            # One card may be declared in several subnets, and one address for several cards.
            is_alias = _key(other).startswith((f"{node}-", f"{node}_"))
            if _key(other) not in own and not is_alias:
                return f'{value} is also declared for "{other.name}" at {other.source}'
        return ""

    @cached_property
    def _all(self) -> Sequence[Declaration]:
        return self._declarations() if self._declarations else ()

    @cached_property
    def _by_name(self) -> dict[str, list[Declaration]]:
        return self._index(lambda each: [_key(each)])

    @cached_property
    def _by_value(self) -> dict[str, list[Declaration]]:
        return self._index(lambda each: each.addresses + each.macs)

    def _index(self, keys: Callable[[Declaration], Iterable[str]]) -> dict[str, list[Declaration]]:
        found = defaultdict(list)
        for each in self._all:
            for key in keys(each):
                found[key].append(each)
        return dict(found)

    @cached_property
    def _owners(self) -> dict[str, str]:
        nodes = self._machines.inventory.nodes.values()
        return {value: n.name for n in nodes for value in (n.address, *n.macs) if value}


def _key(declaration: Declaration) -> str:
    return declaration.name.lower().removesuffix(".")


def _sources(declarations: Iterable[Declaration]) -> str:
    return ", ".join(each.source for each in declarations)
