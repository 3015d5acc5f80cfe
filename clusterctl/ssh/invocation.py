"""What `exec` hands to a node's shell: a command or a script, and the time limit around it."""

import codecs
import os
import shlex
import time
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from clusterctl.errors import TimedOut, UsageError, reason
from clusterctl.ssh.command import Command, Destination, Execute, Sending, Sink

MAX_LINE_BYTES = 100_000
"""Linux takes 128 KiB in one argument, and the node's shell gets the whole line as one."""

# Without --, text that begins with a dash would be an option, and the next word the command.
_LOGIN_SHELL = ("sh", "-c", 'exec "${SHELL:-sh}" -c -- "$@"', "sh")
# The script comes on descriptor 3, so the node needs no room on a disk, and input stays free.
_INTERPRETER = ("sh", "-c", '{ printf %s "$0" | "$@" 3<&0 <&4 4<&-; } 4<&0')
_KILL_AFTER = 2
_GRACE = 3
_TIMEOUT_CODES = (124, 137, 255)


def script_text(given: str) -> str:
    """TEXT, or the content of @FILE as an editor on any system may have saved it."""
    text = given
    if given.startswith("@"):
        try:
            with Path(given[1:]).expanduser().open("rb") as stream:
                content = stream.read(MAX_LINE_BYTES + 1)
        except OSError as error:
            raise UsageError(f"cannot read the script {given[1:]}: {reason(error)}") from None
        _check_size(content)
        text = os.fsdecode(content.removeprefix(codecs.BOM_UTF8))
        # Elsewhere in a file that does not end its lines so, a carriage return is meant.
        if text.count("\r\n") == text.count("\n"):
            text = text.replace("\r\n" if "\n" in text else "\r", "\n")
    if "\0" in text:
        raise UsageError("the script is not UTF-8 text: it has NUL bytes, as UTF-16 does")
    if not text.strip():
        raise UsageError("the script is empty")
    return text


def script_argv(text: str, arguments: Sequence[str]) -> list[str]:
    """Runs a script with the interpreter of its `#!` line, or else with the login shell."""
    interpreter = text[2:].partition("\n")[0].strip().split(maxsplit=1)
    if text.startswith("#!") and interpreter:
        return [*_INTERPRETER, text, *interpreter, "/dev/fd/3", *arguments]
    return [*_LOGIN_SHELL, text, "script", *arguments]


def in_login_shell(argv: Sequence[str]) -> list[str]:
    """So that builtins and functions such as `module` still work under `timeout` and `sudo`."""
    return [*_LOGIN_SHELL, shlex.join(argv)]


def with_time_limit(argv: Sequence[str], seconds: float) -> list[str]:
    return ["timeout", "-k", str(_KILL_AFTER), f"{max(seconds, 0.001):.3f}", *argv]


def checked_line(argv: Sequence[str]) -> str:
    line = shlex.join(argv)
    _check_size(os.fsencode(line))
    return line


def _check_size(content: bytes) -> None:
    if len(content) > MAX_LINE_BYTES:
        raise UsageError(
            f"the command is longer than {MAX_LINE_BYTES:,} bytes;"
            " send it as input: clusterctl exec --stdin -- sh < FILE"
        )


def limited_on_node(execute: Execute) -> Execute:
    """For commands made by `with_time_limit`: the node ends them, and we wait for it to say so."""

    def limited(to: Destination, command: Command, sink: Sink, sending: Sending) -> int:
        if not (seconds := command.timeout):
            return execute(to, command, sink, sending)
        started = time.monotonic()

        def starting() -> None:
            nonlocal started
            sending()
            started = time.monotonic()

        try:
            code = execute(to, replace(command, timeout=seconds + _GRACE), sink, starting)
        except TimedOut:
            raise TimedOut(f"still running after {seconds:g}s") from None
        if code in _TIMEOUT_CODES and time.monotonic() - started >= seconds:
            raise TimedOut(f"ended after {seconds:g}s")
        return code

    return limited
