"""Starts the ssh that logs in and then holds a connection."""

import math
import os
import re
import subprocess
import tempfile
from collections.abc import Sequence

from clusterctl.errors import Unreachable, reason
from clusterctl.output.text import decoded
from clusterctl.ssh.connection import Dropped, NeedsTerminal
from clusterctl.ssh.known_hosts import HostKey, KnownHosts
from clusterctl.ssh.route import Caller, Route, SharedMaster
from clusterctl.ssh.routing import as_flags
from clusterctl.ssh.site_config import control_options, quoted_path

_ONLY_CONNECT = (
    "-N",
    "-T",
    "-oClearAllForwardings=yes",
    "-oPermitLocalCommand=no",
    "-oRemoteCommand=none",
    "-oForwardX11=no",
    "-oLogLevel=INFO",
)
_NO_PASSWORDS = ("-oPasswordAuthentication=no", "-oKbdInteractiveAuthentication=no")
_ORPHAN_SECONDS = 60
"""How long ssh outlives a connection's time, should nobody be left to close it."""
_COMPLAINTS = {
    "REVOKED HOST KEY": "its host key is revoked",
    "IDENTIFICATION HAS CHANGED": (
        "its host key has changed; if that is expected, run: clusterctl hostkey refresh"
    ),
    "you have requested strict": "its host key is not on file; see: clusterctl hostkey scan",
    "timed out during banner": "it accepts the connection, but does not answer",
}


def start(route: Route, caller: Caller, path: str, way: Sequence[str], *, asking: bool) -> None:
    """Returns once ssh has logged in and listens on `path`."""
    persist = str(math.ceil(route.keep) + _ORPHAN_SECONDS)
    if route.master and route.master.path == path and route.master.persist != "no":
        persist = route.master.persist
    flags = [*way, *as_flags(control_options(SharedMaster(path, persist)).items())]
    if asking:
        # Nobody can type a password for each of a thousand nodes.
        _run(route, caller, [*flags, *(_NO_PASSWORDS if route.is_node else ())], None)
    else:
        _run(route, caller, [*flags, "-oBatchMode=yes"], route.timeout * 3)


def offered_keys(route: Route, caller: Caller, way: Sequence[str]) -> list[HostKey]:
    """The key that ssh settles on. Nothing is offered to a host that nobody vouches for."""
    with tempfile.TemporaryDirectory() as directory:
        file = f"{directory}/known_hosts"
        flags = [
            *way,
            f"-oUserKnownHostsFile={quoted_path(file)}",
            "-oGlobalKnownHostsFile=/dev/null",
            "-oStrictHostKeyChecking=accept-new",
            "-oPreferredAuthentications=none",
            "-oControlPath=none",
            "-oBatchMode=yes",
        ]
        try:
            _run(route, caller, flags, route.timeout * 3)
        except Unreachable:
            if not os.path.exists(file):
                raise
        return list(dict.fromkeys(entry.key for entry in KnownHosts([file]).entries))


def _run(route: Route, caller: Caller, flags: Sequence[str], seconds: float | None) -> None:
    program, *arguments = route.client
    timeout = f"-oConnectTimeout={math.ceil(route.timeout)}"
    # A file, because the ssh that stays behind would hold a pipe open.
    with tempfile.TemporaryFile() as errors:
        try:
            code = subprocess.run(
                [program, *_ONLY_CONNECT, timeout, *flags, *arguments, "--", route.host],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=errors,
                env=caller.environment,
                cwd=caller.directory,
                timeout=seconds,
                check=False,
            ).returncode
        except subprocess.TimeoutExpired:
            raise Unreachable("the login took too long") from None
        except OSError as error:
            raise Unreachable(f"cannot run {program}: {reason(error)}") from None
        if code:
            errors.seek(0)
            raise _failure(decoded(errors.read()), route)


def _failure(said: str, route: Route) -> Unreachable:
    for sign, complaint in _COMPLAINTS.items():
        if sign in said:
            return Unreachable(complaint)
    last = said.strip().rpartition("\n")[2].removeprefix("ssh: ") or "ssh failed"
    if methods := re.search(r"Permission denied \((.*)\)", last):
        return NeedsTerminal(f"no key was accepted for {route.user} (it takes {methods[1]})")
    if re.search("Connection (closed|reset)", last):
        return Dropped("it closed the connection before the login")
    return Unreachable(last)
