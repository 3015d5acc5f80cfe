"""A context's inventory, from the cache where the documents are unchanged."""

from collections.abc import Iterator, Mapping, Sequence

import msgspec
from msgspec import msgpack

from clusterctl import storage
from clusterctl.config.configuration import Configuration, digest
from clusterctl.config.sealing import sealed, unsealed
from clusterctl.nodes.inventory import Inventory, Node

_NODE = msgpack.Decoder(Node)


class _Stored(msgspec.Struct, array_like=True):
    """Most commands need a few nodes and one attribute, so each is decoded when it is used."""

    nodes: dict[str, msgspec.Raw]
    attributes: dict[str, msgspec.Raw]


class _StoredNodes(Mapping[str, Node]):
    def __init__(self, nodes: dict[str, msgspec.Raw]) -> None:
        self._nodes = nodes

    def __getitem__(self, name: str) -> Node:
        return _NODE.decode(self._nodes[name])

    def __contains__(self, name: object) -> bool:
        return name in self._nodes

    def __iter__(self) -> Iterator[str]:
        return iter(self._nodes)

    def __len__(self) -> int:
        return len(self._nodes)


class _StoredInventory(Inventory):
    attributes: dict[str, msgspec.Raw]

    def by_attribute(self, key: str) -> dict[str, list[str]]:
        if key not in self.attributes:
            return {}
        return msgpack.decode(self.attributes[key], type=dict[str, list[str]])

    def attribute_keys(self) -> set[str]:
        return set(self.attributes)


def load_inventory(configuration: Configuration, names: Sequence[str]) -> Inventory:
    if not names:
        return Inventory({})
    chosen = digest(name.encode(errors="replace") for name in (configuration.cache_name, *names))
    cache_name = f"inventory-{chosen.hex()}"
    variables = configuration.inventory_variables
    if content := unsealed(storage.read_cache(cache_name, configuration.cache_key), variables):
        stored = msgpack.decode(content, type=_Stored)
        return _StoredInventory(_StoredNodes(stored.nodes), stored.attributes)
    from clusterctl.nodes.entries import build_inventory

    inventory = build_inventory(configuration.inventories(names))
    if not configuration.problems:
        content = sealed(_encoded(inventory), variables)
        storage.write_cache(cache_name, configuration.cache_key, content)
    return inventory


def _encoded(inventory: Inventory) -> bytes:
    index: dict[str, dict[str, list[str]]] = {}
    for node in inventory.nodes.values():
        for key, value in node.attributes.items():
            by_value = index.setdefault(key, {})
            if value:
                by_value.setdefault(value, []).append(node.name)
    return msgpack.encode((inventory.nodes, index))
