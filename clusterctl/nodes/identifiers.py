"""The values that belong to one machine alone: its addresses, its asset number and its MACs."""

import re
from collections.abc import Iterable, Iterator
from typing import Protocol

from clusterctl import nodeset
from clusterctl.nodes.inventory import Node
from clusterctl.nodeset import NodeSetError

_MAC = re.compile(
    r"[0-9a-f]{12}|[0-9a-f]{1,2}([:-])(?:[0-9a-f]{1,2}\1){4}[0-9a-f]{1,2}"
    r"|[0-9a-f]{4}(?:\.[0-9a-f]{4}){2}"
)
_ATTRIBUTES = {"address": "address", "bmcAddress": "bmc_address", "cid": "cid", "macs": "macs"}


class Entry(Protocol):
    def place(self, field: str) -> str: ...

    def problem(self, field: str, message: str) -> str: ...


def mac_address(text: str) -> str | None:
    """A 48-bit MAC address in lower case with colons, however it was written."""
    text = text.lower()
    if not _MAC.fullmatch(text):
        return None
    digits = "".join(part.zfill(2) for part in re.split("[:.-]", text))
    return bytes.fromhex(digits).hex(":")


class Identifiers:
    """Judges what the inventory ends up with, so that moving an address away frees it."""

    def __init__(self) -> None:
        self._set_by: dict[tuple[str, str], Entry] = {}
        self._owners: dict[tuple[str, str], tuple[str, str]] = {}

    def assign(self, node: Node, field: str, value: str | tuple[str, ...], entry: Entry) -> None:
        setattr(node, _ATTRIBUTES[field], value)
        self._set_by[node.name, field] = entry

    def settle(self, nodes: Iterable[Node]) -> Iterator[str]:
        """Give each value its usual spelling. A mistake that a range repeats is told once."""
        told: set[tuple[int, str, str]] = set()
        for node in nodes:
            for field, attribute in _ATTRIBUTES.items():
                if getattr(node, attribute) and (mistake := self._mistake(node, field)):
                    entry, (message, other_place) = self._set_by[node.name, field], mistake
                    if (id(entry), field, other_place) not in told:
                        told.add((id(entry), field, other_place))
                        yield entry.problem(field, message)

    def _mistake(self, node: Node, field: str) -> tuple[str, str] | None:
        try:
            space, values = _respell(node, field)
        except NodeSetError as error:
            return str(error), ""
        own = (node.name, field)
        owners = [(value, self._owners.setdefault((space, value), own)) for value in values]
        for value, (name, its_field) in owners:
            if (name, its_field) != own:
                place = self._set_by[name, its_field].place(its_field)
                return f"{value} of {node.name} is also the {its_field} of {name} ({place})", place
        return None


def _respell(node: Node, field: str) -> tuple[str, Iterable[str]]:
    """The space in which the field's values must be unique, and the values."""
    match field:
        case "address":
            node.address = _ip_address(node.address)
            return "address", (node.address,)
        case "bmcAddress":
            host = nodeset.ip_address(node.bmc_address) or nodeset.checked_host(node.bmc_address)
            node.bmc_address = host.lower().removesuffix(".")
            return "address", (node.bmc_address,)
        case "macs":
            node.macs = tuple(dict.fromkeys(map(_mac, node.macs)))
            return field, node.macs
    return field, (node.cid,)


def _ip_address(text: str) -> str:
    if address := nodeset.ip_address(text):
        return address
    raise NodeSetError(f'"{text}" is not an IP address without a prefix length or zone')


def _mac(text: str) -> str:
    if mac := mac_address(text):
        return mac
    raise NodeSetError(f'"{text}" is not a 48-bit MAC address')
