"""What a reader finds in a foreign file, held to the rules of an inventory."""

import re
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from clusterctl import nodeset
from clusterctl.config.documents import Document
from clusterctl.errors import ConfigError, UsageError
from clusterctl.exchange.labels import NOTHING, field_called, field_value, macs_in, may_be_secret
from clusterctl.nodes.entries import build_inventory
from clusterctl.nodes.inventory import Inventory
from clusterctl.value import Value

UNREADABLE = "\N{REPLACEMENT CHARACTER}"
_MOST_PROBLEMS = 20


class Findings:
    def __init__(self) -> None:
        self.groups: dict[str, dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
        """By source, the default one first: the groups that attributes cannot hold."""
        self.attribute_sources: list[str] = []
        """The attributes that the file used as sources of groups."""
        self.notes: list[str] = []
        self.problems: list[str] = []
        self._left_out: dict[str, dict[str, None]] = defaultdict(dict)
        self._entries: list[Value] = []
        self._known: dict[tuple[str, str], tuple[object, str]] = {}

    @contextmanager
    def reading(self, place: str) -> Iterator[None]:
        """A mistake in the block is recorded for `place`, and reading goes on."""
        try:
            yield
        except UsageError as error:
            self.problems.append(f"{place}: {error}")

    def leave_out(self, what: str, why: str) -> None:
        self._left_out[why][what] = None

    @staticmethod
    def can_hold(key: str) -> bool:
        """Whether facts with this label become an attribute of the same name."""
        return key == "rack" or not (field_called(key) or may_be_secret(key))

    def add(
        self,
        place: str,
        nodes: str,
        facts: Iterable[tuple[str, str]] = (),
        plain: Container[str] = (),
    ) -> list[str]:
        """Record facts about a node set, and return its names.

        Unknown labels are attributes, as are those in `plain`.
        """
        nodes = nodes.lower().removesuffix(".")
        names = [nodeset.checked_host(name) for name in nodeset.expand(nodes)]
        fields: dict[str, Any] = {}
        attributes: dict[str, str] = {}
        for label, text in facts:
            field = None if label in plain else field_called(label)
            if not text or (field and text.lower() in NOTHING):
                continue
            if field is None and may_be_secret(label, text):
                self.leave_out(label, "they may be secrets")
            elif UNREADABLE in label + text:
                raise UsageError(f"{label} is not UTF-8 text; save the file as UTF-8")
            elif field is None:
                attributes[label] = text
            elif field == "macs":
                fields[field] = list(dict.fromkeys([*fields.get(field, ()), *macs_in(text)]))
            elif fields.setdefault(field, value := field_value(field, text)) != value:
                raise UsageError(f'"{fields[field]}" and "{text}" are both given as the {field}')
        self._refuse_contradiction(place, names, fields | attributes)
        self._entries.append(Value.of({"nodes": nodes, "attributes": attributes, **fields}, place))
        return names

    def _refuse_contradiction(self, place: str, names: list[str], facts: dict[str, Any]) -> None:
        for name in names:
            for key, value in facts.items():
                first, where = self._known.setdefault((name, key), (value, place))
                if first != value:
                    raise UsageError(f"the {key} of {name} is {value}, but {first} at {where}")

    def all_notes(self) -> list[str]:
        left_out = (f"Left out, as {why}: {', '.join(s)}" for why, s in self._left_out.items())
        return [*dict.fromkeys(self.notes), *left_out]

    def inventory(self, file: str) -> Inventory:
        body = Value({"spec": Value({"nodes": Value(self._entries)})})
        problems = list(self.problems)
        if any(UNREADABLE in name for groups in self.groups.values() for name in groups):
            problems.append(f"{file}: a group's name is not UTF-8 text; save the file as UTF-8")
        try:
            inventory = build_inventory([Document("NodeInventory", "", body)])
        except ConfigError as error:
            # The entries are ours, so their numbers would mean nothing to the reader.
            problems += [re.sub(r"spec\.nodes\[\d+\]\.", "", p, count=1) for p in error.problems]
        if more := problems[_MOST_PROBLEMS:]:
            problems[_MOST_PROBLEMS:] = [f"{file}: and {len(more)} more mistakes"]
        if problems or not inventory.nodes:
            raise ConfigError(*problems or [f"{file}: names no node"])
        return inventory
