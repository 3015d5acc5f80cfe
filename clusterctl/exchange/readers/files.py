"""Reads a foreign file, or has the format's own tool read it."""

import io
import json
import os
import subprocess
from collections.abc import Mapping, Sequence

from clusterctl.config.sources import MAX_FILE_BYTES
from clusterctl.errors import UsageError
from clusterctl.output.text import decoded


def read_text(file: str, encoding: str | None = None, *, errors: str = "strict") -> str:
    """The text of a file, or of standard input for "-", with plain line ends.

    Without an `encoding` it is Unicode. With errors="replace", a comment may be in any.
    """
    with open("/dev/stdin" if file == "-" else file, "rb") as stream:
        content = stream.read(MAX_FILE_BYTES + 1)
    if len(content) > MAX_FILE_BYTES:
        raise UsageError(f"{file}: is larger than {MAX_FILE_BYTES // 2**20} MiB; split it")
    try:
        encoding = encoding or json.detect_encoding(content)
        text = io.TextIOWrapper(io.BytesIO(content), encoding, errors).read()
    except LookupError:
        raise UsageError(f'there is no encoding "{encoding}"; Windows often uses cp1252') from None
    except UnicodeError:
        raise UsageError(f"{file}: is not {encoding} text; save it as UTF-8") from None
    if "\0" in text:
        raise UsageError(f'{file}: is not text; save a workbook as CSV (in Excel: "CSV UTF-8")')
    return text.removeprefix("\ufeff")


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
