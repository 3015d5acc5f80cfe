"""Reads a foreign file, or has the format's own tool read it."""

import os
import subprocess
from collections.abc import Mapping, Sequence

from clusterctl.config.sources import MAX_FILE_BYTES
from clusterctl.errors import UsageError
from clusterctl.output.text import decoded


def read_text(file: str) -> str:
    """The text of a file, or of standard input for "-", with plain line ends."""
    try:
        with open("/dev/stdin" if file == "-" else file, encoding="utf-8-sig") as stream:
            text = stream.read(MAX_FILE_BYTES + 1)
    except UnicodeDecodeError:
        text = "\0"
    if "\0" in text:
        raise UsageError(f'{file}: is not UTF-8 text; save it as UTF-8 (in Excel: "CSV UTF-8")')
    if len(text) > MAX_FILE_BYTES:
        raise UsageError(f"{file}: is larger than {MAX_FILE_BYTES // 2**20} MiB; split it")
    return text


def ask_tool(
    argv: Sequence[str],
    file: str,
    *,
    package: str,
    stdin: str = "",
    variables: Mapping[str, str] | None = None,
) -> str:
    try:
        answer = subprocess.run(
            argv,
            input=stdin.encode(),
            capture_output=True,
            env={**os.environ, **(variables or {})},
            check=False,
        )
    except FileNotFoundError:
        raise UsageError(f"this format is read by {argv[0]}; install {package}") from None
    if answer.returncode:
        raise UsageError(f"{file}: {argv[0]} cannot read it:\n{decoded(answer.stderr).strip()}")
    return decoded(answer.stdout)
