"""The part of a site that an export writes out."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

from clusterctl.nodes.inventory import Node
from clusterctl.nodeset import fold, natural_order

HEADING = "# Written by clusterctl export. Change the inventory, not this file.\n"


class Group(NamedTuple):
    source: str
    name: str
    members: Sequence[str]


class Exported(NamedTuple):
    nodes: Sequence[Node]
    warn: Callable[[str], None]

    def having(self, what: str, has: Callable[[Node], object]) -> list[Node]:
        """The nodes that a format can describe. The others are named, never dropped silently."""
        if lacking := [node.name for node in self.nodes if not has(node)]:
            self.warn(f"Left out, for lack of {what}: {fold(lacking)}")
        return [node for node in self.nodes if has(node)]

    def spellings(self, words: Iterable[str], foreign: str) -> dict[str, str]:
        """Each word with `_` for the characters that a format does not allow.

        Two words that would become one are left out, because a merged group names other nodes.
        """
        meanings = defaultdict(list)
        for word in dict.fromkeys(words):
            meanings[re.sub(foreign, "_", word)].append(word)
        for spelled, found in meanings.items():
            if len(found) > 1:
                self.warn(f"Left out, as each would be written {spelled}: {', '.join(found)}")
        return {found[0]: spelled for spelled, found in meanings.items() if len(found) == 1}

    def attribute_keys(self) -> list[str]:
        return list(dict.fromkeys(key for node in self.nodes for key in node.attributes))

    def attribute_groups(self, keys: Mapping[str, str]) -> list[Group]:
        """`keys` gives the attribute of each source."""
        groups = []
        for source, key in keys.items():
            members = defaultdict(list)
            for node in self.nodes:
                members[node.attributes.get(key, "")].append(node.name)
            groups += [Group(source, v, members[v]) for v in natural_order(members) if v]
        return groups
