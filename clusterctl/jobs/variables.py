"""The workstation's variables in a job's settings. Their values may be secrets."""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from clusterctl.config.model.jobs import VARIABLE
from clusterctl.config.variables import VariableError, Variables
from clusterctl.errors import ClusterctlError, ConfigError
from clusterctl.value import Value

_REFERENCE = re.compile(rf"\$\$|\$\{{[^}}]*\}}?|\$({VARIABLE})")
_NAME = re.compile(rf"\$\{{?({VARIABLE})")
_SHORTEST_SECRET = 6
"""A shorter value would be found in words and numbers that have nothing to do with it."""


def expanded(
    value: Value, path: tuple[str, str], environment: Mapping[str, str], *, bare: bool
) -> Value:
    """An entry of an environment table. With `bare`, `$VAR` counts as `${VAR}`."""
    table, name = path
    if not re.fullmatch(VARIABLE, name):
        raise ConfigError(f'{value.key_place}: {table}: "{name}" is not a variable name')
    text = value.text()
    if "$" not in text or value.file == "-e":
        return value
    braced = _REFERENCE.sub(lambda found: f"${{{found[1]}}}" if found[1] else found[0], text)
    variables = Variables(environment)
    try:
        result = value.holding(variables.substitute(braced if bare else text))
    except VariableError as error:
        raise ConfigError(value.problem(path, str(error))) from None
    result.written = text if variables.used else None
    return result


class Concealer:
    """Takes the values of variables out of messages: a scheduler quotes what it refuses."""

    def __init__(self, *settings: Value) -> None:
        self.names = sorted({name for value in settings for name in _names_in(value)})
        values = {os.environ.get(name, ""): f"${{{name}}}" for name in self.names}
        self._written = {text: ref for text, ref in values.items() if len(text) >= _SHORTEST_SECRET}
        longest_first = sorted(self._written, key=len, reverse=True)
        self._pattern = re.compile("|".join(map(re.escape, longest_first)) or "(?!)")

    def __call__(self, message: str) -> str:
        return self._pattern.sub(lambda found: self._written[found[0]], message)

    @contextmanager
    def errors(self) -> Iterator[None]:
        try:
            yield
        except ClusterctlError as error:
            error.args = (self(str(error)),)
            raise


def _names_in(value: Value) -> Iterator[str]:
    yield from _NAME.findall(value.written or "")
    for _, child in value.children():
        yield from _names_in(child)
