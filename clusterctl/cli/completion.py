"""`completion`, and the answers that its scripts ask for with `clusterctl __complete LINE`."""

import re
import shlex
from collections.abc import Iterable
from contextlib import closing, suppress
from itertools import pairwise
from pathlib import Path
from typing import Literal

from cyclopts import Argument

from clusterctl.cli.candidates import values
from clusterctl.cli.help import arguments
from clusterctl.cli.parser import find_command
from clusterctl.commands import catalog
from clusterctl.commands.marks import in_person
from clusterctl.context import Choices, Context
from clusterctl.errors import ClusterctlError
from clusterctl.output.report import Report
from clusterctl.runs.console import Console
from clusterctl.runs.plan import Consent

_FILES = ":files"
"""The answer that leaves a word to the shell's own completion."""
_FILE_PARAMETERS = re.compile(r"config|(?!profile).*(file|path|dir|directory|script)s?")
# The shell puts an answer on the command line as it is.
_INERT = re.compile(r"[\w@:.=/+-]*", re.ASCII)


@in_person
def completion(ctx: Context, shell: Literal["bash", "zsh", "fish"], /) -> Report:
    """Print the script that makes Tab complete commands, options, nodes, groups and settings.

    Example: source <(clusterctl completion bash)
    """
    script = Path(__file__).with_name("shells").joinpath(f"completion.{shell}").read_text()
    return Report({"content": script}, text=lambda: script)


def answer(line: str = "", replaced: str | None = None) -> str:
    """What can end `line`. `replaced` is the part of its last word that bash replaces."""
    with suppress(ClusterctlError, OSError, ValueError):
        _, *before, word = _words(line)
        found = _candidates(before, word)
        if found is None:
            return f"{_FILES}\n"
        endings = (c.removeprefix(word) for c in dict.fromkeys(found) if c.startswith(word))
        start = word if replaced is None else replaced
        return "".join(f"{start}{ending}\n" for ending in endings if _INERT.fullmatch(ending))
    return ""


def _words(line: str) -> list[str]:
    """The last word may be empty, or lack its closing quote."""
    for quote in ("", "'", '"'):
        with suppress(ValueError):
            *before, last = shlex.split(f"{line}_{quote}")
            return [*before, last[:-1]]
    return []


def _candidates(before: list[str], word: str) -> Iterable[str] | None:
    if "--" in before:
        return ()
    name, rest = find_command(before[1:] if before[:1] == ["help"] else before)
    command = name if name in catalog.COMMANDS else "version"
    known = [*arguments(command, shared=False), *arguments(command, shared=True)]
    flags = {flag: a for a in known for flag in a.names if flag.startswith("-")}
    flag, equals, value = word.partition("=") if word.startswith("--") else ("", "", word)
    if equals:
        found = _values(flags[flag], name, rest, value) if flag in flags else ()
        return None if found is None else (f"{flag}={each}" for each in found)
    if before and before[-1] in flags and not flags[before[-1]].is_flag():
        return _values(flags[before[-1]], name, rest, word)
    if word.startswith("-"):
        return [*(flag for flag in flags if flag.startswith("--")), "--help"]
    position = _operands(rest, flags)
    words = catalog.children(name) if position == 0 else []
    for argument in known:
        index = argument.index
        if index == position or (argument.is_var_positional() and position > (index or 0)):
            found = _values(argument, name, rest, word)
            return None if found is None else [*words, *found]
    return words


def _operands(tokens: list[str], flags: dict[str, Argument]) -> int:
    """How many of `tokens` are neither an option nor its value."""
    count, remaining = 0, iter(tokens)
    for token in remaining:
        if token in flags and not flags[token].is_flag():
            next(remaining, None)
        count += not token.startswith("-")
    return count


def _values(argument: Argument, name: str, typed: list[str], word: str) -> Iterable[str] | None:
    if choices := argument.get_choices():
        return choices
    if argument.hint is int:
        return ()
    with closing(Context(_choices(typed), Consent(), Console())) as ctx:
        found = list(values(ctx, name, argument.field_info.name, word))
    return None if not found and _FILE_PARAMETERS.fullmatch(argument.field_info.name) else found


def _choices(typed: list[str]) -> Choices:
    """The configuration that the options typed so far choose."""
    words = [part for word in typed for part in word.split("=", word.startswith("--"))]

    def given(option: str) -> list[str]:
        return [b for a, b in pairwise(words) if a == option and b]

    return Choices(
        config=given("--config"),
        default_config="--no-default-config" not in words,
        context=next(reversed(given("--context")), None),
    )
