"""The racks' power strips: their names, and logging in to them with a stored password."""

import re
import shlex
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from clusterctl.bmc.shell import Shell, launch_here
from clusterctl.config.model.bmc import Pdu
from clusterctl.errors import ConfigError, UsageError
from clusterctl.nodeset import is_host

_PLACEHOLDER = re.compile(r"%(0?[0-9]?)([sdv])")
# ssh also asks for key passphrases and for the passwords of jump hosts. Those go to the terminal.
_ASKPASS = """#!/bin/sh
case $1 in
{login}"'s password: " | "("{login}") "[Pp]assword*) exec cat {pipe} ;;
esac
exec </dev/tty
trap 'stty echo; echo >/dev/tty' EXIT
stty -echo; printf %s "$1" >/dev/tty; IFS= read -r answer && printf '%s\\n' "$answer"
"""


def host(settings: Pdu, row: str, rack: str) -> str:
    if len(_PLACEHOLDER.findall(settings.name_format)) != 2:
        raise ConfigError("bmc.pdu.nameFormat needs %s twice: for the row, and for the rack")
    values = iter((row, rack))
    name = _PLACEHOLDER.sub(lambda m: next(values).zfill(int(m[1] or 0)), settings.name_format)
    qualified = ".".join(filter(None, (name, settings.domain.strip(".")))).lower()
    if not (row and rack and is_host(qualified)):
        raise UsageError(f'row "{row}" and rack "{rack}" give "{qualified}", which is no host name')
    return qualified


@contextmanager
def askpass(login: str, password: str) -> Iterator[dict[str, str]]:
    """Variables with which ssh answers the password prompt of `user@host`, once."""
    with (
        closing(Shell(launch_here, "this machine")) as shell,
        tempfile.TemporaryDirectory() as directory,
    ):
        pipe = shell.offer(f"{password}\n")
        helper = Path(directory, "askpass")
        helper.write_text(_ASKPASS.format(login=shlex.quote(login), pipe=shlex.quote(pipe)))
        helper.chmod(0o700)
        yield {"SSH_ASKPASS": str(helper), "SSH_ASKPASS_REQUIRE": "force"}
