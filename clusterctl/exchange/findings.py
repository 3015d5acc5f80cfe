"""What a reader finds in a foreign file, held to the rules of an inventory."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from clusterctl import nodeset
from clusterctl.config.documents import Document
from clusterctl.errors import ConfigError, UsageError
from clusterctl.nodes.entries import build_inventory
from clusterctl.nodes.identifiers import mac_address
from clusterctl.nodes.inventory import Inventory
from clusterctl.value import Value

_SPELLINGS = {
    "rack": "rack|rack(name|id|no|number)|cabinet",
    "level": "level|r?u|(rack)?unit|racku|(rack|u)?position",
    "address": "ip(v4)?(addr|address)?|addr|address",
    "bmcAddress": "(bmc|ipmi|idrac|ilo)(ip)?(addr|address|host|hostname)?",
    "macs": "(macs?|mac(addr|address|addresses)|hwaddr|ether)[0-9]?",
    "cid": "cid|asset(tag|id|no|number)",
    "bootPath": "bootpath",
}
_FIELDS = re.compile("|".join(f"(?P<{field}>{words})" for field, words in _SPELLINGS.items()))
_SECRET = re.compile(
    r"pass(w|phrase|$|[^a-z])|pwd|secret|token|credential|community|vault|key($|[^a-z])"
    r"|(^|[^a-z])pw($|[^a-z])",
    re.IGNORECASE,
)
_NOTHING = ("", "-", "--", "n/a")
_MOST_PROBLEMS = 20


def squeezed(label: str) -> str:
    """What "BMC IP", bmc_ip and bmcIp have in common."""
    return re.sub(r"[\W_]+", "", label.lower())


def field_called(label: str) -> str | None:
    """The field of a node entry that a column or a variable stands for."""
    found = _FIELDS.fullmatch(squeezed(label))
    return found.lastgroup if found else None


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
        return key == "rack" or not (field_called(key) or _SECRET.search(key))

    def add(self, place: str, nodes: str, facts: Iterable[tuple[str, str]] = ()) -> list[str]:
        """Record facts about a node set, and return its names. Unknown labels are attributes."""
        nodes = nodes.lower().removesuffix(".")
        names = [nodeset.checked_host(name) for name in nodeset.expand(nodes)]
        fields: dict[str, Any] = {}
        attributes: dict[str, str] = {}
        for label, text in facts:
            field = field_called(label)
            if not text or (field and text.lower() in _NOTHING):
                continue
            if field is None and _SECRET.search(label):
                self.leave_out(label, "they may be secrets")
            elif field is None:
                attributes[label] = text
            elif field == "macs":
                fields[field] = list(dict.fromkeys([*fields.get(field, ()), *_macs(text)]))
            elif field in fields:
                raise UsageError(f'"{fields[field]}" and "{text}" are both given as the {field}')
            else:
                fields[field] = _level(text) if field == "level" else text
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


def _level(text: str) -> str:
    """A spreadsheet may write 3 as 3.0, and a broken formula as #REF!."""
    text = unicodedata.normalize("NFKC", text)
    if not any(map(str.isdigit, text)) or text.startswith("#"):
        raise UsageError(f'"{text}" is not a height in a rack')
    number = re.fullmatch(r"[0-9]+([.,][0-9]+)?([eE]\+0[0-2])?", text)
    return text if not number or text.isdigit() else f"{float(text.replace(',', '.')):g}"


def _macs(text: str) -> list[str]:
    """One cell may hold several addresses, or one with spaces between its digits."""
    found = []
    for part in filter(None, map(str.strip, re.split(r"[,;/|\n]", text))):
        words = part.split()
        whole = mac_address(":".join(words)) or mac_address("".join(words).replace("-", ""))
        found += [whole] if whole else [mac_address(word) or word for word in words]
    return found
