"""The options of the `job` commands, as the top layer of a job's settings."""

import os
import re
from collections.abc import Mapping, Sequence

from clusterctl.config.conform import coerced
from clusterctl.config.layers import COMMAND_LINE
from clusterctl.config.model.jobs import VARIABLE
from clusterctl.config.schema import Schema, child
from clusterctl.errors import UsageError, suggestion
from clusterctl.value import Value

_DOCKER_PULL = {"always": "Always", "missing": "IfNotPresent", "never": "Never"}


def given(data: object, flag: str) -> Value:
    assert isinstance(data, str | int | float | list | dict)
    return Value(data, flag, layer=COMMAND_LINE)


def checked(text: str, flag: str, schema: Schema) -> Value:
    """By the rule that the setting has in a file. jsonschema would take too long to import."""
    if flag == "--pull":
        text = _DOCKER_PULL.get(text, text)
    if "enum" in schema and text not in schema["enum"]:
        choices = schema["enum"]
        raise UsageError(f"{flag} must be {' or '.join(choices)}{suggestion(text, choices)}")
    if not re.search(schema.get("pattern", "."), text, re.DOTALL):
        raise UsageError(f'{flag} must be {schema.get("x-expected", "some text")}, not "{text}"')
    return given(coerced(text, schema), flag)


def table(texts: Mapping[str, str | None], schema: Schema) -> dict[str, Value]:
    """The flags that were given, each of which has the name of its setting."""
    return {
        key: checked(text, f"--{key}", child(schema, key))
        for key, text in texts.items()
        if text is not None
    }


def modules(names: Sequence[str], schema: Schema) -> Value:
    rule = child(child(schema, "modules"), 0)
    return given([checked(name, "--module", rule) for name in names], "--module")


def variables(assignments: Sequence[str]) -> Value:
    """`KEY=VALUE` is taken as it is. `KEY` alone takes this shell's value, as with docker."""
    found = {}
    for assignment in assignments:
        name, equals, text = assignment.partition("=")
        if not re.fullmatch(VARIABLE, name):
            raise UsageError(f'-e takes KEY=VALUE, and "{name}" is not a variable name')
        if not equals and name not in os.environ:
            raise UsageError(f"-e {name}: the variable is not set here; write -e {name}=VALUE")
        found[name] = given(text if equals else os.environ[name], "-e")
        found[name].written = None if equals else f"${{{name}}}"
    return given(found, "-e")
