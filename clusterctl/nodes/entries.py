"""Applies NodeInventory entries in order, and holds them to the inventory's rules."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from clusterctl import nodeset
from clusterctl.config.documents import Document
from clusterctl.errors import ConfigError
from clusterctl.nodes.inventory import Inventory, Node, unpadded
from clusterctl.nodeset import NodeSetError
from clusterctl.value import Value

_MAC = re.compile(
    r"[0-9a-f]{12}|[0-9a-f]{1,2}([:-])(?:[0-9a-f]{1,2}\1){4}[0-9a-f]{1,2}"
    r"|[0-9a-f]{4}(?:\.[0-9a-f]{4}){2}"
)


class _Entry(NamedTuple):
    value: Value
    number: int

    def problem(self, field: str, message: str) -> str:
        return self.value.at(field).problem(("spec", "nodes", self.number, field), message)


class _FieldError(Exception):
    def __init__(self, field: str, message: str) -> None:
        self.field, self.message = field, message


def build_inventory(documents: Sequence[Document]) -> Inventory:
    builder = _Builder()
    for document in documents:
        defaults = document.spec.at("defaults", "attributes").plain() or {}
        for number, value in enumerate(document.spec.at("nodes").items):
            builder.apply(_Entry(value, number), defaults)
    if problems := [*builder.problems, *builder.shared_values()]:
        raise ConfigError(*problems)
    return Inventory({name: builder.nodes[name] for name in nodeset.natural_order(builder.nodes)})


def mac_address(text: str) -> str | None:
    """A 48-bit MAC address in lower case with colons, however it was written."""
    text = text.lower()
    if not _MAC.fullmatch(text):
        return None
    digits = "".join(part.zfill(2) for part in re.split("[:.-]", text))
    return bytes.fromhex(digits).hex(":")


class _Builder:
    def __init__(self) -> None:
        self.nodes: dict[str, Node] = {}
        self.problems: list[str] = []
        self._spellings: dict[str, tuple[str, _Entry]] = {}
        self._set_by: dict[tuple[str, str], _Entry] = {}

    def apply(self, entry: _Entry, defaults: dict[str, str]) -> None:
        try:
            nodes = [self._node(name, entry, defaults) for name in _names(entry.value)]
        except _FieldError as error:
            self.problems.append(entry.problem(error.field, error.message))
            return
        for field in entry.value.entries:
            try:
                _set_field(field, entry.value, nodes)
            except (_FieldError, NodeSetError) as error:
                message = error.message if isinstance(error, _FieldError) else str(error)
                self.problems.append(entry.problem(field, message))
            if field in ("address", "bmcAddress", "cid", "macs"):
                self._set_by.update(((node.name, field), entry) for node in nodes)

    def _node(self, name: str, entry: _Entry, defaults: dict[str, str]) -> Node:
        if node := self.nodes.get(name):
            node.attributes = defaults | node.attributes
            return node
        if not nodeset.is_host(name):
            raise _FieldError("nodes", f'"{name}" is not a host name')
        if name != (usual := name.lower().removesuffix(".")):
            raise _FieldError("nodes", f'write "{name}" as "{usual}"')
        spelling, first = self._spellings.setdefault(unpadded(name), (name, entry))
        if spelling != name:
            raise _FieldError(
                "nodes",
                f'"{name}" is the host that {first.value.place} calls "{spelling}";'
                f' write it as "{spelling}"',
            )
        if len(self.nodes) == nodeset.MAX_NAMES:
            raise _FieldError("nodes", f"an inventory holds at most {nodeset.MAX_NAMES:,} nodes")
        node = self.nodes[name] = Node(name, dict(defaults))
        return node

    def shared_values(self) -> Iterator[str]:
        """Judged on the result, so that a refinement which moves an address frees it."""
        owners: dict[tuple[str, str], tuple[str, str]] = {}
        for node in self.nodes.values():
            for space, field, value in _unique_values(node):
                owner = owners.setdefault((space, value), (node.name, field))
                if owner != (node.name, field):
                    other = self._set_by[owner].value.at(owner[1]).place
                    yield self._set_by[node.name, field].problem(
                        field,
                        f"{value} of {node.name} is also the {owner[1]} of {owner[0]} ({other})",
                    )


def _unique_values(node: Node) -> Iterator[tuple[str, str, str]]:
    if node.address:
        yield "address", "address", node.address
    if node.bmc_address:
        yield "address", "bmcAddress", node.bmc_address
    if node.cid:
        yield "cid", "cid", node.cid
    for mac in node.macs:
        yield "mac", "macs", mac


def _names(entry: Value) -> list[str]:
    try:
        names = nodeset.expand(entry.text("nodes"))
    except NodeSetError as error:
        raise _FieldError("nodes", str(error)) from None
    if not names:
        raise _FieldError("nodes", "names no node")
    return names


def _set_field(field: str, entry: Value, nodes: list[Node]) -> None:
    text = entry.text(field)
    match field:
        case "attributes":
            attributes = entry.at(field).plain()
            for node in nodes:
                node.attributes.update(attributes)
        case "rack" | "level":
            _set_position(field, entry, nodes)
        case "address":
            for node, address in _paired(field, text, nodes):
                node.address = address and _ip_address(address)
        case "bmcAddress":
            for node, address in _paired(field, text, nodes):
                node.bmc_address = address and _bmc_address(address)
        case "cid":
            _only(field, nodes).cid = text
        case "macs":
            _only(field, nodes).macs = tuple(_mac(item.text()) for item in entry.at(field).items)
        case "bootPath":
            for node in nodes:
                node.boot_path = text


def _set_position(field: str, entry: Value, nodes: list[Node]) -> None:
    text = entry.text(field)
    if (attribute := entry.get("attributes", field)) and attribute.data != text:
        raise _FieldError(field, f'is "{text}", but the attribute {field} is "{attribute.data}"')
    is_range = field == "level" and "[" in text
    for node, value in _paired(field, text, nodes) if is_range else ((n, text) for n in nodes):
        node.attributes[field] = value


def _paired(field: str, text: str, nodes: list[Node]) -> Iterator[tuple[Node, str]]:
    if "[" not in text:
        return zip([_only(field, nodes)], [text], strict=True)
    values = nodeset.expand(text)
    if len(values) != len(nodes):
        raise _FieldError(field, f"has {len(values)} values for {len(nodes)} nodes")
    return zip(nodes, values, strict=True)


def _only(field: str, nodes: list[Node]) -> Node:
    if len(nodes) != 1:
        raise _FieldError(field, f"describes one machine, but the entry names {len(nodes)} nodes")
    return nodes[0]


def _ip_address(text: str) -> str:
    if address := nodeset.ip_address(text):
        return address
    raise _FieldError("address", f'"{text}" is not an IP address without a prefix length or zone')


def _bmc_address(text: str) -> str:
    return nodeset.ip_address(text) or nodeset.checked_host(text).lower().removesuffix(".")


def _mac(text: str) -> str:
    if mac := mac_address(text):
        return mac
    raise _FieldError("macs", f'"{text}" is not a 48-bit MAC address')
