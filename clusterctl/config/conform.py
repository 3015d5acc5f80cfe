"""Reads values as their schema means them: variables substituted, typed text kept."""

import re

from clusterctl.config.schema import Schema, child, types_of
from clusterctl.config.variables import VariableError, Variables
from clusterctl.value import Path, Value

_BOOLEANS = {"true": True, "false": False}


def conform(
    value: Value, schema: Schema, variables: Variables | None, problems: list[str], path: Path = ()
) -> Value:
    """`value` with its scalars made what `schema` expects. Overrides tables are left alone."""
    data = value.data
    if "x-verbatim" in schema:
        variables = None
    if isinstance(data, str):
        if "\0" in data:
            problems.append(value.problem(path, "holds a NUL, which no path or argument can"))
        if variables and "$" in data:
            return _substituted(value, schema, variables, problems, path)
    elif isinstance(data, dict):
        if "x-overrides" not in schema:
            return value.holding(
                {
                    key: conform(item, child(schema, key), variables, problems, (*path, key))
                    for key, item in data.items()
                }
            )
    elif isinstance(data, list):
        items = child(schema, 0)
        return value.holding(
            [conform(item, items, variables, problems, (*path, n)) for n, item in enumerate(data)]
        )
    elif data is not None and "x-text" in schema:
        return value.holding(value.typed)
    return value


def _substituted(
    value: Value, schema: Schema, variables: Variables, problems: list[str], path: Path
) -> Value:
    try:
        result = value.holding(coerced(variables.substitute(value.text()), schema))
        if result.data == value.data:
            return value
    except VariableError as error:
        problems.append(value.problem(path, str(error)))
        result = value.holding(value.data)
    result.written = value.text()
    return result


def coerced(text: str, schema: Schema) -> str | bool | int | float:
    """Text from the environment as a number or a boolean, where the schema wants one."""
    wanted = types_of(schema)
    if "x-text" in schema:
        return text
    if "boolean" in wanted and text.lower() in _BOOLEANS:
        return _BOOLEANS[text.lower()]
    if {"integer", "number"} & set(wanted) and re.fullmatch(r"[-+]?[0-9]{1,18}", text):
        return int(text)
    if "number" in wanted and re.fullmatch(r"[-+]?[0-9]*\.[0-9]+", text):
        return float(text)
    return text
