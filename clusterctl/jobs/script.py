"""The part of a job's script that is the same under every scheduler."""

import os
import re
import shlex
from collections.abc import Iterator, Sequence

from clusterctl.config.merge import options
from clusterctl.config.model.jobs import ScriptSettings
from clusterctl.errors import UsageError
from clusterctl.jobs.job import Job
from clusterctl.value import Value

_MODULE_FILES = (
    "/etc/profile.d/modules.sh /etc/profile.d/lmod.sh /etc/profile.d/z00_lmod.sh"
    ' "${MODULESHOME-/usr/share/Modules}/init/sh"'
)
# bash would pass on a value of its own, or none.
_SHELLS_OWN = re.compile(
    r"E?UID|PPID|GROUPS|S?RANDOM|LINENO|HISTCMD|FUNCNAME|DIRSTACK|EPOCH(SECONDS|REALTIME)|_"
    r"|SHELLOPTS|BASH(OPTS|PID|_VERSINFO)"
)
_HAS_MODULE = "command -v module >/dev/null"


def quoted(text: str) -> str:
    """One word for the shell, of which no line can pass for a directive.

    Grid Engine looks for directives on every line, and sbatch refuses a CR before a newline.
    """
    if "\0" in text:
        raise UsageError("a job's settings cannot hold a NUL character")
    return re.sub(r"[\r\n]", r"\g<0>''", shlex.quote(text))


def directive(prefix: str, words: Sequence[str]) -> str:
    return " ".join([prefix, *map(_directive_word, words)])


def _directive_word(word: str) -> str:
    if not re.search(r"""[\s"'#\\]""", word):
        return word
    if re.search(r'[\x00-\x1f"\\]', word):
        raise UsageError(f"a scheduler's option cannot hold a double quote or a backslash: {word}")
    return f'"{word}"'


def raw_options(*words: str) -> list[list[str]]:
    """Each option with its values, whether they were listed apart or written as `-l a=1`."""
    grouped = ([word.text() for word in option] for option in options(map(Value, words)))
    return [[*_split(first), *values] for first, *values in grouped]


def _split(first: str) -> list[str]:
    if not re.match(r"""-[^\s=]+(\s|=["'])""", first):
        return [first]
    try:
        return shlex.split(first)
    except ValueError:
        raise UsageError(f"the scheduler's option {first} lacks a closing quote") from None


def preparation(job: Job, own: ScriptSettings, start: str) -> Iterator[str]:
    """Modules, the directory, then variables, such as HOME. `start` is empty for the home."""
    settings = job.settings
    yield from _modules(job, own)
    yield f"cd {_directory(settings.workdir or '.', start)} || exit 1"
    if own.unset_vars:
        yield f"unset {' '.join(map(quoted, own.unset_vars))}"
    for name, text in settings.env_vars.items():
        if _SHELLS_OWN.fullmatch(name):
            raise UsageError(f"the shell sets {name} itself; write: -- env {name}=VALUE COMMAND")
        yield f"export {name}={quoted(text)}"
    # An empty element of a PATH would stand for the current directory.
    for name, text in settings.env_prepend.items():
        if text:
            yield f'export {name}={quoted(text)}"${{{name}:+:${name}}}"'
    for name, text in settings.env_append.items():
        if text:
            yield f'export {name}="${{{name}:+${name}:}}"{quoted(text)}'


def last_line(job: Job) -> str:
    # Through exec, the first word is a program and never the shell's own.
    return f"exec {' '.join(map(quoted, job.command))}"


def _directory(workdir: str, start: str) -> str:
    # Where a variable is shown as it was written, a relative directory starts with a dot.
    if re.match(r"~$|~/|\$\{", workdir):
        return _path(workdir)
    start = start or "~"
    return _path(start if workdir == "." else os.path.join(start, workdir))


def _path(text: str) -> str:
    """A leading ~ is the home on the node."""
    first, slash, rest = text.partition("/")
    return f'"$HOME"{slash}{rest and quoted(rest)}' if first == "~" else quoted(text)


def _modules(job: Job, own: ScriptSettings) -> Iterator[str]:
    settings = job.settings
    if not (settings.modules or settings.modules_path or own.purge_modules):
        return
    if own.module_init_script:
        yield f". {_path(own.module_init_script)} || exit 1"
    else:
        yield f"for _init in {_MODULE_FILES}; do"
        yield f'    {_HAS_MODULE} || ! [ -r "$_init" ] || . "$_init"'
        yield "done"
    quiet = " >/dev/null 2>&1" * own.silent_modules
    if own.purge_modules:
        yield f"{_HAS_MODULE} && module purge{quiet}"
    steps = [("use", path) for path in settings.modules_path]
    for verb, name in [*steps, *(("load", name) for name in settings.modules)]:
        complaint = quoted(f"clusterctl: cannot {verb} {name}")
        yield f"module {verb} {_path(name)}{quiet} || {{ echo {complaint} >&2; exit 1; }}"
