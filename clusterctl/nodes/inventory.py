"""The machines that a context knows."""

import re
from collections import defaultdict
from collections.abc import Mapping

import msgspec

_PADDING = re.compile(r"0(?<![0-9]0)0*(?=[0-9])")


class Node(msgspec.Struct, array_like=True, gc=False):
    name: str
    attributes: dict[str, str] = msgspec.field(default_factory=dict)
    address: str = ""
    bmc_address: str = ""
    cid: str = ""
    macs: tuple[str, ...] = ()
    """In lower case, with colons."""
    boot_path: str = ""

    @property
    def rack(self) -> str:
        return self.attributes.get("rack", "")

    @property
    def level(self) -> str:
        return self.attributes.get("level", "")


class Inventory(msgspec.Struct):
    nodes: Mapping[str, Node]
    """By name, in natural order."""

    def by_attribute(self, key: str) -> dict[str, list[str]]:
        """The nodes that have each value of an attribute."""
        found = defaultdict(list)
        for node in self.nodes.values():
            if value := node.attributes.get(key):
                found[value].append(node.name)
        return dict(found)

    def attribute_keys(self) -> set[str]:
        return {key for node in self.nodes.values() for key in node.attributes}


def unpadded(name: str) -> str:
    """What exe1 and exe0001 have in common. Zeros count in a domain and in an IPv6 address."""
    if ":" in name:
        return name
    short, dot, domain = name.partition(".")
    return _PADDING.sub("", short) + dot + domain
