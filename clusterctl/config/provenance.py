"""Where each setting came from. Text from a variable is shown as written unless `reveal`."""

import re
from collections.abc import Iterator
from functools import reduce
from typing import Any

from clusterctl.config.resolved import Resolved
from clusterctl.config.schema import MERGED, child, schema_of, types_of
from clusterctl.errors import UsageError, suggestion
from clusterctl.value import MAX_DEPTH, Path, Value, dotted

Row = dict[str, Any]

_INDEX = re.compile(r"\[([0-9]{1,9})\]")


def sources(tree: Value, *, reveal: bool, path: Path = ()) -> list[Row]:
    return [{"path": dotted(at), **_origin(leaf, reveal)} for at, leaf in tree.leaves(path)]


def _origin(value: Value, reveal: bool) -> Row:
    return {
        "value": value.plain(as_written=not reveal),
        "layer": value.layer,
        "source": value.place or "built in",
    }


def explanation(resolved: Resolved, text: str, *, reveal: bool) -> Row:
    """The value that wins at a dotted path, and those that it overrode, nearest first."""
    path = _path(text, resolved.tree)
    winner = resolved.tree.get(*path)
    if winner is None:
        return {"path": dotted(path), "value": None, "layer": None, "source": None, "overrode": []}
    if winner.entries:
        fields = sources(winner, reveal=reveal, path=path)
        return {"path": dotted(path), **_origin(winner, reveal), "overrode": [], "fields": fields}
    written = [value for layer in resolved.layers if (value := layer.get(*path))]
    overrode = [_origin(value, reveal) for value in reversed(written[:-1])]
    return {"path": dotted(path), **_origin(winner, reveal), "overrode": overrode}


def _path(text: str, tree: Value) -> Path:
    words = _INDEX.sub(r".\1", text).split(".")
    if len(words) > MAX_DEPTH:
        raise UsageError(f"no setting is nested more than {MAX_DEPTH} levels deep")
    path: Path = ()
    while words:
        step, length = _step(words, tree.at(*path), path)
        path, words = (*path, step), words[length:]
    return path


def _step(words: list[str], here: Value, path: Path) -> tuple[str | int, int]:
    """The next key, and how many words it takes: nvidia.com/gpu is one key of two words."""
    for length in range(1, len(words) + 1):
        if (key := ".".join(words[:length])) in here.entries:
            return key, length
    word, schema = words[0], reduce(child, path, schema_of(MERGED))
    if "array" in types_of(schema) and word in map(str, range(len(here.items))):
        return int(word), 1
    if word in schema.get("properties", ()):
        return word, 1
    hint = suggestion(word, [*schema.get("properties", ()), *here.entries])
    raise UsageError(f'there is no setting "{dotted((*path, word))}"{hint}')


def differences(first: Resolved, second: Resolved, *, reveal: bool) -> Iterator[Row]:
    left, right = dict(_facts(first)), dict(_facts(second))
    for path in {**left, **right}:
        before, after = left.get(path, Value(None)), right.get(path, Value(None))
        if before.plain() != after.plain():
            yield {
                "path": dotted(path),
                "from": before.plain(as_written=not reveal),
                "to": after.plain(as_written=not reveal),
            }


def _facts(resolved: Resolved) -> Iterator[tuple[Path, Value]]:
    scope = resolved.scope
    yield ("site",), Value(scope.site.body.shown("metadata", "name") if scope.site else None)
    yield (
        ("cluster",),
        Value(scope.cluster.body.shown("metadata", "name") if scope.cluster else None),
    )
    yield ("inventories",), Value.of(scope.inventories)
    yield from ((path, leaf) for path, leaf in resolved.tree.leaves() if leaf.data != {})
