"""The one routine that lays a later value over an earlier one."""

import re
from collections.abc import Iterable, Sequence

from clusterctl.config.schema import Schema, child
from clusterctl.errors import ConfigError
from clusterctl.value import MAX_DEPTH, Value

RESET = "-"
BY_NAME: Schema = {"x-merge": "by-name"}
_OPTION = re.compile(r"-[^0-9]")


def merge(earlier: Value | None, later: Value, schema: Schema | None = None) -> Value:
    """Mappings merge key by key. Scalars replace, and so do lists unless `x-merge` says how.

    "union" keeps the items of both lists, and "options" does so for options with their values.
    "by-name" merges lists of named mappings, here and at any depth below.
    """
    schema = schema or {}
    rule = schema.get("x-merge")
    if earlier is None or type(earlier.data) is not type(later.data):
        return later
    if isinstance(later.data, dict):
        entries = dict(earlier.entries)
        for key, value in later.data.items():
            entries[key] = merge(entries.get(key), value, schema if rule else child(schema, key))
        return later.holding(entries)
    if rule is None or not isinstance(later.data, list):
        return later
    if rule == "by-name":
        return _by_name(earlier, later)
    return later.holding(_union(earlier.items, later.items, of_options=rule == "options"))


def _union(earlier: list[Value], later: list[Value], *, of_options: bool) -> list[Value]:
    # The reset mark stays, because a tool's list must still reset that of the defaults.
    if later and later[0].data == RESET:
        return later
    units = options if of_options else lambda items: [[item] for item in items]
    kept = {tuple(map(_identity, unit)): unit for unit in (*units(earlier), *units(later))}
    return [item for unit in kept.values() for item in unit]


def _identity(item: Value) -> str:
    return item.text("name") or repr(item.plain())


def options(words: Iterable[Value]) -> list[list[Value]]:
    """Each option with its values: the second -l of [-l, a, -l, b] is no duplicate."""
    found: list[list[Value]] = []
    for word in words:
        if not found or _OPTION.match(word.text()):
            found.append([])
        found[-1].append(word)
    return found


def _by_name(earlier: Value, later: Value) -> Value:
    if not (_all_named(earlier.items) and _all_named(later.items)):
        return later
    # A name may come twice in one list: a volume can be mounted at two paths.
    unmatched = {item.text("name"): index for index, item in enumerate(earlier.items)}
    items = list(earlier.items)
    for item in later.items:
        if (index := unmatched.pop(item.text("name"), None)) is None:
            items.append(item)
        else:
            items[index] = merge(items[index], item, BY_NAME)
    return later.holding(items)


def _all_named(items: Sequence[Value]) -> bool:
    return bool(items) and all(item.text("name") for item in items)


def nested(table: Value) -> Value:
    """An overrides table as a tree. Only the keys at its top are split at dots."""
    tree = table.holding({})
    for dotted_path, value in table.entries.items():
        if dotted_path.count(".") >= MAX_DEPTH:
            raise ConfigError(f"{value.key_place}: nested more than {MAX_DEPTH} levels deep")
        branch = value
        for key in reversed(dotted_path.split(".")):
            branch = Value({key: branch}, value.file, value.key_line, value.key_column)
        tree = merge(tree, branch)
    return tree
