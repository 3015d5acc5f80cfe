"""Turns the configuration files of hpc-runner and squarepeg into a `clusterctl-jobs.yaml`."""

import re
import tomllib
from typing import Any

from clusterctl.config import project, validation
from clusterctl.config.conform import coerced, conform
from clusterctl.config.schema import Schema, child, types_of
from clusterctl.errors import ConfigError
from clusterctl.jobs.resolver import with_octal_modes
from clusterctl.value import Path, Value


def from_hpc_runner(text: str, file: str) -> dict[str, Any]:
    try:
        table = tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise ConfigError(f"{file}: is not valid TOML: {error}") from None
    schema = project.jobs_schema()
    return _checked([((), _escaped(_respelled(_value(table, file), schema), schema))], schema)[0]


def from_squarepeg(text: str, file: str) -> dict[str, Any]:
    schema = child(child(project.jobs_schema(), "schedulers"), "kubernetes")
    document = with_octal_modes(project.parse(text.encode(), file))
    body = dict(document.entries)
    profiles = body.pop("profiles", Value({}))
    for path, value in ((), document), (("profiles",), profiles):
        if not isinstance(value.data, dict | None):
            raise ConfigError(value.problem(path, "must be a mapping"))
    tables: list[tuple[Path, Value]] = [((), document.holding(body))]
    tables += [(("profiles", name), table) for name, table in profiles.entries.items()]
    first, *rest = (
        {"schedulers": {"kubernetes": table}}
        for table in _checked([(path, _respelled(t, schema)) for path, t in tables], schema)
    )
    return first | ({"profiles": dict(zip(profiles.entries, rest, strict=True))} if rest else {})


def _value(data: object, file: str) -> Value:
    if isinstance(data, dict):
        return Value({key: _value(item, file) for key, item in data.items()}, file)
    if isinstance(data, list):
        return Value([_value(item, file) for item in data], file)
    if isinstance(data, int | float):
        return Value(data, file, typed=str(data).lower())
    # TOML reads an unquoted 01:00:00 as a time of day.
    return Value(str(data), file)


def _respelled(value: Value, schema: Schema) -> Value:
    """Field names in camelCase. Names that the user chose, and passthrough, stay as they are."""
    # squarepeg reads "300" and "false" as a number and a boolean where it wants one.
    if value.text() and "string" not in types_of(schema):
        return value.holding(coerced(value.text(), schema))
    if not value.entries or not schema:
        return value
    entries = {}
    for key, item in value.entries.items():
        camel = re.sub(r"_([a-z])", lambda found: found[1].upper(), key)
        ours = (
            camel if camel in schema.get("properties", ()) and camel not in value.entries else key
        )
        entries[ours] = _respelled(item, child(schema, ours))
    return value.holding(entries)


def _escaped(value: Value, schema: Schema) -> Value:
    """hpc-runner substitutes variables in the environment tables alone."""
    if "x-verbatim" in schema:
        return value
    if isinstance(value.data, dict):
        return value.holding({k: _escaped(v, child(schema, k)) for k, v in value.data.items()})
    if isinstance(value.data, list):
        return value.holding([_escaped(item, child(schema, 0)) for item in value.data])
    return value.holding(re.sub(r"\$(?=[${])", "$$", value.text())) if value.text() else value


def _checked(tables: list[tuple[Path, Value]], schema: Schema) -> list[dict[str, Any]]:
    problems: list[str] = []
    conformed = [(path, conform(table, schema, None, problems)) for path, table in tables]
    for path, table in conformed:
        problems += validation.mistakes(_without_variables(table, schema), schema, path=path)
    if problems:
        raise ConfigError(*problems)
    return [table.plain() for _, table in conformed]


def _without_variables(value: Value, schema: Schema) -> Value:
    """A value that comes from a variable can only be checked where the variable is set."""
    if not value.entries:
        return value
    known = schema.get("properties", ())
    return value.holding(
        {
            key: _without_variables(item, child(schema, key))
            for key, item in value.entries.items()
            if key not in known or "${" not in item.text().replace("$$", "")
        }
    )
