"""Reads the examples out of the manual."""

import re
import shlex
from typing import NamedTuple

from tests.lab.programs import ROOT

PAGES = sorted([ROOT / "README.md", *(ROOT / "docs").rglob("*.md")])

_OPERATORS = "();<>|&\n"


class Example(NamedTuple):
    command: str
    shown: list[str]
    """The output that the page shows below it."""


def blocks(text, language):
    fence = rf"^( *)```{language}\n(.*?)^ *```$"
    found = re.findall(fence, text, re.MULTILINE | re.DOTALL)
    return [re.sub(rf"(?m)^{indent}", "", block) for indent, block in found]


def console_examples(text):
    for block in blocks(text, "console"):
        before, *parts = re.split(r"(?m)^\$ ", block.replace("\\\n", ""))
        assert not before.strip(), f"a console block starts with a `$ ` line:\n{block}"
        for part in parts:
            command, *shown = part.splitlines()
            yield Example(command, [line.strip() for line in shown if line.strip()])


def command_lines(script):
    """The arguments of each `clusterctl` in a shell script, as far as the text tells them."""
    script = re.sub(r"(?ms)<<-? ?'?(\w+)'?(.*?)\n.*?^\1$", r"\2", script.replace("\\\n", ""))
    script = re.sub(r"""(?m)((?:'[^'\n]*'|"[^"\n]*"))|(?:^|\s)#.*$""", r"\1", script)
    # A substitution is a command of its own, and one word of the command around it.
    for inner in re.findall(r"[$<]\((clusterctl [^()]*)\)", script):
        yield from command_lines(inner)
    script = re.sub(r"[$<]\([^()]*\)", "1", script)
    script = re.sub(r"\s\d(?=[<>])", " ", script)
    lexer = shlex.shlex(script, posix=True, punctuation_chars=_OPERATORS)
    lexer.whitespace, lexer.whitespace_split, lexer.commenters = " \t", True, ""
    words = []
    for token in [*lexer, "\n"]:
        if not token or token.strip(_OPERATORS):
            words.append(token)
            continue
        while words and re.fullmatch(r"\w+=.*|if|then|do|while|until|!|\$|sudo|watch", words[0]):
            del words[0]
        if words[:1] == ["clusterctl"]:
            yield words[1:]
        words = []
