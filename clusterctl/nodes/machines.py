"""Which machine a name means, and all the names that a machine has."""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import TYPE_CHECKING

from clusterctl.nodes.inventory import Inventory, Node, unpadded
from clusterctl.nodeset import NodeSetError, checked_host, fold, ip_address

if TYPE_CHECKING:
    from clusterctl.nodes.naming import Names


class Machines:
    def __init__(self, inventory: Inventory, names: Callable[[], "Names"]) -> None:
        self.inventory = inventory
        self._load_names = names

    @cached_property
    def _names(self) -> "Names":
        return self._load_names()

    def knows(self, name: str) -> bool:
        return name in self.inventory.nodes

    def node(self, name: str) -> Node:
        """What is known about a canonical name, which may be nothing but the name."""
        return self.inventory.nodes.get(name) or Node(name)

    def canonical(self, name: str) -> str:
        """The inventory's name for the machine, or else `name` in lower case."""
        if name in self.inventory.nodes:
            return name
        found = self.candidates(name)
        if len(found) > 1:
            raise NodeSetError(f'"{name}" could mean any of {fold(found)}; use the node\'s name')
        return found[0]

    def candidates(self, name: str) -> list[str]:
        """Every machine that goes by `name`. A node's own name wins over another's alias."""
        name = checked_host(name).lower().removesuffix(".")
        if ":" in name:
            name = ip_address(name) or name
        if not self.inventory.nodes:
            return [name]
        key = unpadded(name)
        if own := self._by_own_name.get(key):
            return [own]
        return self._by_other_name.get(key, [name])

    def host(self, name: str) -> str:
        """A name that is already qualified, or is an address, is used as it is."""
        return name if _is_qualified(name) else self._names.host(name)

    def bmc(self, name: str) -> str | None:
        if address := self.node(name).bmc_address:
            return address
        if not _is_qualified(name):
            return self._names.bmc(name)
        # The BMC of n1 is not the BMC of n1.elsewhere.example.
        short = short_name(name)
        is_ours = short != name and (self.knows(name) or self._names.host(short) == name)
        bmc = self._names.bmc(short) if is_ours else None
        return None if bmc == name else bmc

    def identities(self, name: str) -> set[str]:
        """Two names mean one machine if they share any of these."""
        return set(filter(None, (name, self.host(name), self.bmc(name), self.node(name).address)))

    @cached_property
    def _by_own_name(self) -> dict[str, str]:
        return {unpadded(name): name for name in self.inventory.nodes}

    @cached_property
    def _by_other_name(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for node in self.inventory.nodes.values():
            for alias in self._aliases(node):
                found.setdefault(alias, []).append(node.name)
        return found

    def _aliases(self, node: Node) -> set[str]:
        derived = (node.name, self.bmc(node.name))
        if not _is_qualified(node.name):
            derived = self._names.both(node.name)
        aliases = {node.address}
        for name in map(unpadded, filter(None, (*derived, node.bmc_address))):
            aliases.update((name, short_name(name)))
        return aliases - {""}

    def clashes(self) -> Iterator[str]:
        """Names that would take a command to another machine than the one that was meant."""
        owners: dict[str, tuple[str, str]] = {}
        told: set[str] = set()
        for name, node in self.inventory.nodes.items():
            reached_by = {"address": node.address, "host": self.host(name), "BMC": self.bmc(name)}
            for what, target in reached_by.items():
                if not target:
                    continue
                other, its = owners.setdefault(target, (name, what))
                if other != name and target not in told:
                    told.add(target)
                    yield f'"{target}" is the {its} of {other} and the {what} of {name}'


def short_name(name: str) -> str:
    """A host name without its domain. An address stays whole."""
    short = name.partition(".")[0]
    return name if short.isdigit() or ":" in name else short


def _is_qualified(name: str) -> bool:
    return "." in name or ":" in name
