"""Checks values against a JSON Schema, and words what is wrong for the person who wrote them."""

from collections.abc import Iterator

from jsonschema import Draft202012Validator, ValidationError, validators

from clusterctl.config.schema import Schema, types_of
from clusterctl.errors import suggestion
from clusterctl.value import Path, Value, located

_TYPE_NAMES = {
    "object": "a mapping",
    "array": "a list",
    "string": "text",
    "integer": "a whole number",
    "number": "a number",
    "boolean": "true or false",
}
# 4.0 is an integer to JSON Schema, and not to the typed model.
_Validator = validators.extend(  # type: ignore[no-untyped-call]
    Draft202012Validator,
    type_checker=Draft202012Validator.TYPE_CHECKER.redefine(
        "integer", lambda _, instance: type(instance) is int
    ),
)


def mistakes(value: Value, schema: Schema, *, partial: bool = False, path: Path = ()) -> list[str]:
    """Where `value` breaks `schema`. A `partial` value may leave required keys to other layers."""
    found: list[str] = []
    for error in _Validator(schema).iter_errors(value.plain()):
        inside_list = any(isinstance(step, int) for step in error.absolute_path)
        if error.validator != "required" or not partial or inside_list:
            culprit = value.at(*error.absolute_path)
            found += _worded(error, culprit, (*path, *error.absolute_path))
    return found


def _worded(error: ValidationError, value: Value, path: Path) -> Iterator[str]:
    """No message repeats the value: it may be a password in the wrong place."""
    schema = error.schema
    assert isinstance(schema, dict)
    if error.validator == "additionalProperties":
        yield from _unknown_keys(value, list(schema["properties"]), path)
    elif error.validator == "required":
        for key in schema["required"]:
            if key not in value.entries:
                yield located(value.key_place, path, f'"{key}" is required')
    elif not value.is_unresolved:
        place = value.key_place if value.typed == "" else value.place
        yield located(place, path, _expectation(str(error.validator), schema, value))


def _unknown_keys(value: Value, known: list[str], path: Path) -> Iterator[str]:
    for key, item in value.entries.items():
        if key not in known:
            hint = suggestion(key, known) or f"; the fields here are {', '.join(known)}"
            if key == "sops" and not path:
                hint = "; keep Secrets in a file of their own, and encrypt only that"
            yield located(item.key_place, (*path, key), f"unknown field{hint}")


def _expectation(keyword: str, schema: Schema, value: Value) -> str:
    if "enum" in schema:
        return f"must be {' or '.join(schema['enum'])}{suggestion(value.text(), schema['enum'])}"
    if "x-expected" in schema:
        return f"must be {schema['x-expected']}"
    match keyword:
        case "type":
            wanted = ["string"] if "x-text" in schema else types_of(schema)
            names = " or ".join(_TYPE_NAMES[name] for name in wanted)
            return f"must be {names}, not {_kind(value)}{_quoting_hint(wanted, value)}"
        case "minimum":
            return f"must be at least {schema['minimum']}"
        case "maximum":
            return f"must be at most {schema['maximum']}"
        case "minLength" | "minItems":
            return "must not be empty"
    return f"breaks the schema's rule {keyword}: {schema[keyword]}"


def _kind(value: Value) -> str:
    match value.data:
        case None:
            return "null"
        case dict():
            return "a mapping"
        case list():
            return "a list"
        case str():
            return "text"
        case bool():
            return "a boolean"
    return "a number"


def _quoting_hint(wanted: list[str], value: Value) -> str:
    if value.typed == "":
        return "; give it a value, or remove the line"
    return "; put it in quotes" if "string" in wanted and value.data is not None else ""
