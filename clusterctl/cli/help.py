"""What `--help` says. The manual's command reference is made from the same parts."""

import inspect
import re
import shutil
import textwrap
from collections.abc import Iterable
from typing import NamedTuple

from cyclopts import Argument

from clusterctl.cli.parser import app_of
from clusterctl.commands import catalog

_ABOUT = """Run an HPC cluster from a workstation.

Example: clusterctl demo --tour"""
_WIDEST = 100
_WIDEST_LABEL = 26


class Entry(NamedTuple):
    label: str
    text: str


def usage(name: str) -> str:
    if name not in catalog.COMMANDS:
        return " ".join(filter(None, ("clusterctl", name, "COMMAND [OPTIONS]")))
    parameters = catalog.parameters(name)
    words = [_operand(p) for p in parameters.values() if p.kind is not p.KEYWORD_ONLY]
    remote = ["-- COMMAND..."] * ("command" in parameters)
    return " ".join(("clusterctl", name, *words, "[OPTIONS]", *remote))


def _operand(parameter: inspect.Parameter) -> str:
    word = parameter.name.upper()
    if parameter.kind is parameter.VAR_POSITIONAL:
        return f"{word}..."
    return word if parameter.default is parameter.empty else f"[{word}]"


def description(name: str) -> tuple[list[str], list[str]]:
    """The paragraphs that describe a command or a group, and its examples."""
    text = inspect.getdoc(catalog.load(name)) if name in catalog.COMMANDS else None
    text = (text or catalog.GROUPS.get(name, _ABOUT)).partition("\nArgs:\n")[0]
    example = re.compile(r"^Example: (.*(?:\n +.*)*)", re.MULTILINE)
    paragraphs = (" ".join(part.split()) for part in example.sub("", text).split("\n\n"))
    return list(filter(None, paragraphs)), [" ".join(e.split()) for e in example.findall(text)]


def arguments(name: str, *, shared: bool) -> list[Argument]:
    """A command's own arguments, or those of every command."""
    found = app_of(name).assemble_argument_collection(parse_docstring=True)
    of_all = {id(child) for child in found[_shared_index(found) :]}
    return [a for a in found if a.show and not a.children and (id(a) in of_all) == shared]


def _shared_index(found: Iterable[Argument]) -> int:
    return [argument.field_info.name for argument in found].index("global_options")


def options(name: str, *, shared: bool) -> list[Entry]:
    entries = (Entry(_label(a), _explanation(a)) for a in arguments(name, shared=shared))
    return [entry for entry in entries if entry.text or entry.label.startswith("-")]


def _label(argument: Argument) -> str:
    flags = sorted((name for name in argument.names if name.startswith("-")), key=len)
    if argument.index is not None and "-n" not in flags:
        return str(argument.field_info.name).upper()
    if argument.is_flag():
        return ", ".join(flags)
    word = flags[-1].rpartition("-")[2].upper()
    by_type = {"Duration": "TIME", "Amount": "N|P%", "int": "N"}
    kind = next(
        (v for key, v in by_type.items() if re.search(rf"\b{key}\b", str(argument.hint))), word
    )
    return f"{', '.join(flags)} {argument.parameter.metavar or kind}"


def _explanation(argument: Argument) -> str:
    text = " ".join((argument.parameter.help or "").split())
    if (choices := argument.get_choices()) and not all(choice in text for choice in choices):
        text += f" One of: {', '.join(choices)}."
    default = argument.field_info.default
    if default and default is not argument.field_info.empty and "Default" not in text:
        text += f" Default: {default}."
    return text.strip()


def subcommands(name: str) -> list[Entry]:
    return [Entry(w, catalog.summary(f"{name} {w}".strip())) for w in catalog.children(name)]


def help_text(name: str) -> str:
    width = min(shutil.get_terminal_size().columns, _WIDEST)
    paragraphs, examples = description(name)
    parts = [f"Usage: {usage(name)}", *(textwrap.fill(text, width) for text in paragraphs)]
    parts.append("\n".join(f"Example: {example}" for example in examples))
    parts.append(_section("Commands", subcommands(name), width))
    if name in catalog.COMMANDS:
        parts.append(_section("Options", options(name, shared=False), width))
        parts.append(_section("Options of every command", options(name, shared=True), width))
    else:
        parts.append(f"More: {usage(name).replace('[OPTIONS]', '--help')}")
    return "\n\n".join(filter(None, parts)) + "\n"


def _section(title: str, entries: list[Entry], width: int) -> str:
    if not entries:
        return ""
    margin = min(max(len(entry.label) for entry in entries), _WIDEST_LABEL) + 4
    lines = [f"{title}:"]
    for label, text in entries:
        lines += textwrap.wrap(
            f"  {label}  ".ljust(margin) + text,
            max(width, margin + 20),
            subsequent_indent=" " * margin,
            break_on_hyphens=False,
        )
    return "\n".join(lines)
