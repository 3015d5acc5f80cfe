"""The command reference, from the same parts as --help."""

import re

from clusterctl.cli import help
from clusterctl.commands import catalog


def command_reference():
    parts = ["# Command reference", "Every command, with its options and an example."]
    parts += ["## Options of every command", _table(help.options("version", shared=True))]
    for name in sorted({*catalog.GROUPS, *catalog.COMMANDS}, key=str.split):
        paragraphs, examples = help.description(name)
        parts += [f"{'###' if ' ' in name else '##'} {name}", *map(_markdown, paragraphs)]
        if name in catalog.COMMANDS:
            parts += [f"Usage: `{help.usage(name)}`", _table(help.options(name, shared=False))]
            parts.append("\n".join(["```sh", *examples, "```"]))
    return "\n\n".join(filter(None, parts)) + "\n"


def _table(entries):
    rows = "".join(f"\n| `{label}` | {_markdown(text)} |" for label, text in entries)
    return rows and f"| Option | Meaning |\n| --- | --- |{rows}"


def _markdown(text):
    """Help is plain text, apart from `code`."""
    parts = text.split("`")
    parts[::2] = (re.sub(r"[*_|\[\]\\]", r"\\\g<0>", p).replace("<", "&lt;") for p in parts[::2])
    return "`".join(parts)
