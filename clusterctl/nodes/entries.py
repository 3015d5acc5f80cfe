"""Applies NodeInventory entries in order, and holds them to the inventory's rules."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from clusterctl import nodeset
from clusterctl.config.documents import Document
from clusterctl.errors import ConfigError
from clusterctl.nodes.identifiers import Identifiers
from clusterctl.nodes.inventory import Inventory, Node, unpadded
from clusterctl.nodeset import NodeSetError
from clusterctl.value import Value

_POSITIONS = ("rack", "level")


class _Entry(NamedTuple):
    value: Value
    number: int

    def place(self, field: str) -> str:
        return self.value.at(field).place

    def problem(self, field: str, message: str) -> str:
        return self.value.at(field).problem(("spec", "nodes", self.number, field), message)


def build_inventory(documents: Sequence[Document]) -> Inventory:
    _refuse_beyond_limit(documents)
    builder = _Builder()
    for document in documents:
        defaults = _texts(document.spec.at("defaults", "attributes"))
        for number, value in enumerate(document.spec.at("nodes").items):
            builder.apply(_Entry(value, number), defaults)
    if problems := [*builder.problems, *builder.identifiers.settle(builder.nodes.values())]:
        raise ConfigError(*problems)
    return Inventory({name: builder.nodes[name] for name in nodeset.natural_order(builder.nodes)})


def _refuse_beyond_limit(documents: Sequence[Document]) -> None:
    entries = (entry for document in documents for entry in document.spec.at("nodes").items)
    total = 0
    for expression, entry in {entry.text("nodes"): entry for entry in entries}.items():
        with suppress(NodeSetError):
            total += nodeset.most_names(expression)
        if total > nodeset.MAX_NAMES:
            message = f"the node sets of an inventory may hold at most {nodeset.MAX_NAMES:,} names"
            raise ConfigError(entry.at("nodes").problem(["spec", "nodes"], message))


def _texts(mapping: Value) -> dict[str, str]:
    return {key: value.data for key, value in mapping.entries.items() if type(value.data) is str}


class _Builder:
    """Passes over values of the wrong type: they are the schema's to report."""

    def __init__(self) -> None:
        self.nodes: dict[str, Node] = {}
        self.problems: list[str] = []
        self.identifiers = Identifiers()
        self._spellings: dict[str, tuple[str, _Entry]] = {}

    def apply(self, entry: _Entry, defaults: dict[str, str]) -> None:
        if not (expression := entry.value.text("nodes")):
            return
        try:
            nodes = [self._node(name, entry, defaults) for name in _names(expression)]
        except NodeSetError as error:
            self.problems.append(entry.problem("nodes", str(error)))
            return
        for field, value in entry.value.entries.items():
            try:
                self._set(field, value, entry, nodes)
            except NodeSetError as error:
                self.problems.append(entry.problem(field, str(error)))

    def _node(self, name: str, entry: _Entry, defaults: dict[str, str]) -> Node:
        if node := self.nodes.get(name):
            node.attributes = defaults | node.attributes
            return node
        if not nodeset.is_host(name):
            raise NodeSetError(f'"{name}" is not a host name')
        if name != (usual := name.lower().removesuffix(".")):
            raise NodeSetError(f'write "{name}" as "{usual}"')
        spelling, first = self._spellings.setdefault(unpadded(name), (name, entry))
        if spelling != name:
            raise NodeSetError(
                f'"{name}" is the host that {first.place("nodes")} calls "{spelling}";'
                f' write it as "{spelling}"'
            )
        node = self.nodes[name] = Node(name, dict(defaults))
        return node

    def _set(self, field: str, value: Value, entry: _Entry, nodes: list[Node]) -> None:
        text = value.data
        if field == "attributes":
            _set_attributes(_texts(value), nodes)
        elif field == "macs":
            macs = tuple(item.data for item in value.items if isinstance(item.data, str))
            self.identifiers.assign(_only(nodes), field, macs, entry)
        elif not isinstance(text, str):
            return
        elif field in _POSITIONS:
            if (attribute := entry.value.get("attributes", field)) and attribute.data != text:
                raise NodeSetError(f'is "{text}", but the attribute {field} is "{attribute.data}"')
            _set_attributes({field: text}, nodes)
        elif field in ("address", "bmcAddress"):
            for node, address in _paired(text, nodes):
                self.identifiers.assign(node, field, address, entry)
        elif field == "cid":
            self.identifiers.assign(_only(nodes), field, text, entry)
        elif field == "bootPath":
            for node in nodes:
                node.boot_path = text


def _names(expression: str) -> list[str]:
    if not (names := nodeset.expand_as_written(expression)):
        raise NodeSetError("names no node")
    return list(dict.fromkeys(names))


def _set_attributes(attributes: dict[str, str], nodes: list[Node]) -> None:
    for node in nodes:
        node.attributes.update(attributes)
    if "[" in (levels := attributes.get("level", "")):
        for node, level in _paired(levels, nodes):
            node.attributes["level"] = level


def _paired(text: str, nodes: list[Node]) -> Iterator[tuple[Node, str]]:
    if "[" not in text:
        return zip([_only(nodes)], [text], strict=True)
    count, values = nodeset.most_names(text), []
    if count == len(nodes) or len(nodeset.bounded_terms(text)) > 1:
        count = len(values := nodeset.expand_as_written(text))
    if count != len(nodes):
        raise NodeSetError(f"has {count} values for {len(nodes)} nodes")
    return zip(nodes, values, strict=True)


def _only(nodes: list[Node]) -> Node:
    if len(nodes) != 1:
        raise NodeSetError(f"describes one machine, but the entry names {len(nodes)} nodes")
    return nodes[0]
