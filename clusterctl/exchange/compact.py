"""Writes an inventory as few entries: equal nodes folded, and counting values as ranges."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from clusterctl.nodes.inventory import Inventory, Node
from clusterctl.nodeset import NodeSetError, expand_as_written, fold, natural_key

_ORDER = ("nodes", "attributes", "rack", "level", "address", "bmcAddress", "cid", "macs")
_SHORTEST_RANGE = 3

_Names = tuple[str, ...]


def inventory_spec(inventory: Inventory) -> dict[str, Any]:
    entries: dict[_Names, dict[str, Any]] = defaultdict(dict)
    for names, field, value in _fields(inventory):
        entries[names][field] = value
    for names, key, value in _attributes(inventory):
        entries[names].setdefault("attributes", {})[key] = value
    named = {name for names in entries for name in names}
    if bare := tuple(name for name in inventory.nodes if name not in named):
        entries[bare] = {}
    # Wide entries come first, so that the file reads from the general to the particular.
    ordered = sorted(entries, key=lambda names: (-len(names), natural_key(names[0])))
    return {"nodes": [_entry(names, entries[names]) for names in ordered]}


def _entry(names: _Names, fields: dict[str, Any]) -> dict[str, Any]:
    fields = fields | {"nodes": fold(names) if names[1:] else names[0]}
    return {key: fields[key] for key in _ORDER if key in fields} | fields


def _sharing(values: Mapping[str, str]) -> Iterator[tuple[_Names, str]]:
    """Each value with the nodes that have it."""
    names = defaultdict(list)
    for name, value in values.items():
        names[value].append(name)
    return ((tuple(found), value) for value, found in names.items() if value)


def _attributes(inventory: Inventory) -> Iterator[tuple[_Names, str, str]]:
    by_key: dict[str, dict[str, str]] = defaultdict(dict)
    for node in inventory.nodes.values():
        for key, value in node.attributes.items():
            by_key[key][node.name] = value
    for key in [key for key in by_key if key not in ("rack", "level")]:
        yield from ((names, key, value) for names, value in _sharing(by_key[key]))


def _fields(inventory: Inventory) -> Iterator[tuple[_Names, str, object]]:
    racks: dict[str, list[Node]] = defaultdict(list)
    for node in inventory.nodes.values():
        racks[node.rack].append(node)
        if node.cid:
            yield (node.name,), "cid", node.cid
        if node.macs:
            yield (node.name,), "macs", list(node.macs)
    for names, path in _sharing({n.name: n.boot_path for n in inventory.nodes.values()}):
        yield names, "bootPath", path
    for rack, nodes in racks.items():
        if rack:
            yield tuple(node.name for node in nodes), "rack", rack
        for field, values in (
            ("level", {node.name: node.level for node in nodes}),
            ("address", {node.name: node.address for node in nodes}),
            ("bmcAddress", {node.name: node.bmc_address for node in nodes}),
        ):
            yield from ((names, field, text) for names, text in _ranges(values))


def _ranges(values: Mapping[str, str]) -> Iterator[tuple[_Names, str]]:
    """A range is written in rising order, so only rising values can form one."""
    runs: list[list[str]] = []
    for name in filter(values.get, values):
        if runs and natural_key(values[runs[-1][-1]]) < natural_key(values[name]):
            runs[-1].append(name)
        else:
            runs.append([name])
    rest: dict[str, str] = {}
    for run in runs:
        is_long = len(run) >= _SHORTEST_RANGE or len(run) == len(values)
        if is_long and _as_range(run) and (text := _as_range([values[name] for name in run])):
            yield tuple(run), text
        else:
            rest |= {name: values[name] for name in run}
    yield from _sharing(rest)


def _as_range(values: Sequence[str]) -> str | None:
    """The values folded, if that keeps their order. Nodes and values are paired by it."""
    text = fold(values)
    try:
        return text if "[" in text and expand_as_written(text) == values else None
    except NodeSetError:
        return None
