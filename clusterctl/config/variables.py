"""Substitutes `${VAR}`, `${VAR:-default}` and `$$`."""

import re
from collections.abc import Mapping

# A default may hold braces in pairs, as in ${HOST:-{name}.example.org}.
_REFERENCE = re.compile(r"\$\$|\$\{(?:\{[^{}]*+\}|[^}])*+\}|\$\{[^}]*\}?")
_WELL_FORMED = re.compile(r"\$\{([A-Za-z_][A-Za-z0-9_]*)(?::-(.*))?\}", re.DOTALL)


class VariableError(Exception):
    """A reference is malformed, or names a variable that is not set."""


class Variables:
    """The environment, with a record of which variables were looked at."""

    def __init__(self, environment: Mapping[str, str]) -> None:
        self._environment = environment
        self.used: set[str] = set()

    def substitute(self, text: str) -> str:
        return _REFERENCE.sub(self._replacement, text)

    def _replacement(self, found: re.Match[str]) -> str:
        if found[0] == "$$":
            return "$"
        reference = _WELL_FORMED.fullmatch(found[0])
        if reference is None:
            raise VariableError(
                f"{found[0]} is not a variable reference;"
                " write ${NAME}, ${NAME:-default}, or $$ for a dollar sign"
            )
        name, default = reference.groups()
        self.used.add(name)
        value = self._environment.get(name)
        if default is not None:
            return value or default
        if value is None:
            raise VariableError(
                f"the variable {name} is not set; set it, or write ${{{name}:-default}}"
            )
        return value
