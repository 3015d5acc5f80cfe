"""The JSON Schemas that ship with the package, and ways to walk them."""

from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

import msgspec

from clusterctl.value import Path as ValuePath
from clusterctl.value import Value

Schema = dict[str, Any]

KINDS = ("Config", "Site", "Cluster", "NodeInventory", "Workstation", "Secret")
MERGED = "Merged"
DIRECTORY = Path(__file__).with_name("schemas")


def file_name(kind: str) -> str:
    return f"{kind.lower()}.json"


@cache
def schema_of(kind: str) -> Schema:
    return msgspec.json.decode((DIRECTORY / file_name(kind)).read_bytes(), type=Schema)


def child(schema: Schema, step: str | int) -> Schema:
    """The schema of one entry or item. It is empty where anything goes, or nothing does."""
    if isinstance(step, int):
        return schema.get("items") or {}
    return schema.get("properties", {}).get(step) or schema.get("additionalProperties") or {}


def types_of(schema: Schema) -> list[str]:
    named = schema.get("type", [])
    return [named] if isinstance(named, str) else named


def marked(
    value: Value, schema: Schema, keyword: str, path: ValuePath = ()
) -> Iterator[tuple[ValuePath, Value, Any]]:
    """Every value whose schema has `keyword`, with its path and the keyword's argument."""
    if keyword in schema:
        yield path, value, schema[keyword]
    elif schema:
        for step, item in value.children():
            yield from marked(item, child(schema, step), keyword, (*path, step))


def defaults(schema: Schema) -> Any:
    """What a schema's fields hold when nobody sets them."""
    if "default" in schema:
        return schema["default"]
    found = {key: defaults(field) for key, field in schema.get("properties", {}).items()}
    return {key: default for key, default in found.items() if default is not None} or None
