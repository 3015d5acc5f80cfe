"""The byte streams that connections run over."""

import os
import socket
import subprocess
import tempfile
import threading
import time
from contextlib import suppress

from clusterctl.errors import Unreachable, reason
from clusterctl.output.text import decoded
from clusterctl.ssh.connection import Wire
from clusterctl.ssh.route import Caller, Route

_FAMILIES = {"inet": socket.AF_INET, "inet6": socket.AF_INET6}
_CHUNK = 2**16


def tcp(route: Route, seconds: float) -> socket.socket:
    family = _FAMILIES.get(route.option("addressfamily"), socket.AF_UNSPEC)
    try:
        addresses = socket.getaddrinfo(
            route.hostname.encode(), route.port, family, socket.SOCK_STREAM
        )
    except OSError as error:
        raise Unreachable(f"cannot resolve {route.hostname}: {reason(error)}") from None
    for family, kind, _, _, address in addresses:
        wire = socket.socket(family, kind)
        try:
            wire.settimeout(seconds / len(addresses))
            wire.connect(address)
        except OSError as error:
            wire.close()
            why = reason(error)
            continue
        wire.settimeout(None)
        wire.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return wire
    raise Unreachable(f"cannot connect to port {route.port}: {why}")


class Proxy(socket.socket):
    """The standard input and output of a ProxyCommand."""

    def __init__(self, route: Route, caller: Caller) -> None:
        ours, theirs = socket.socketpair()
        super().__init__(fileno=ours.detach())
        shell = caller.variable("SHELL") or "/bin/sh"
        self._errors = tempfile.TemporaryFile()  # noqa: SIM115
        with theirs:
            self._process = subprocess.Popen(
                [shell, "-c", f"exec {route.expand(route.option('proxycommand'))}"],
                stdin=theirs.fileno(),
                stdout=theirs.fileno(),
                stderr=self._errors,
                env=caller.environment,
                cwd=caller.directory,
            )
        self.complaint = ""
        """The last line of its standard error, once it is closed."""
        self._closing = threading.Lock()

    def close(self) -> None:
        with self._closing:
            super().close()
            if not self._errors.closed:
                self._process.kill()
                self._process.wait()
                with self._errors:
                    said = decoded(os.pread(self._errors.fileno(), _CHUNK, 0))
                self.complaint = said.strip().rpartition("\n")[2]


class Buffered:
    """A wire for paramiko, which would make three system calls to read each packet."""

    def __init__(self, wire: Wire) -> None:
        self._wire = wire
        self._unread = b""
        self._offset = 0
        self._closed = False
        self.heard = time.monotonic()
        """When the other side last said anything."""

    def recv(self, size: int) -> bytes:
        if self._offset >= len(self._unread):
            self._unread, self._offset = self._wire.recv(_CHUNK), 0
            self.heard = time.monotonic()
        start, self._offset = self._offset, self._offset + size
        return self._unread[start : self._offset]

    def send(self, content: bytes) -> int:
        return self._wire.send(content)

    def settimeout(self, _: float) -> None:
        """Ignored: paramiko would wake ten times a second to see whether it has been closed."""

    def close(self) -> None:
        if not self._closed:
            self._closed = True
            hang_up(self._wire)


def hang_up(wire: Wire) -> None:
    """Close it, and wake whoever is blocked on it."""
    with suppress(OSError, EOFError):
        wire.shutdown(socket.SHUT_RDWR)
    with suppress(OSError, EOFError):
        wire.close()


def as_socket(wire: Wire) -> socket.socket:
    """A real socket, which TLS needs, joined to `wire`."""
    ours, theirs = socket.socketpair()

    def pump(source: Wire, target: Wire) -> None:
        with suppress(OSError, EOFError):
            while chunk := source.recv(_CHUNK):
                target.sendall(chunk)

    def outward() -> None:
        pump(ours, wire)
        hang_up(wire)
        hang_up(ours)

    def inward() -> None:
        pump(wire, ours)
        with suppress(OSError):
            ours.shutdown(socket.SHUT_WR)

    for direction in (outward, inward):
        threading.Thread(target=direction, daemon=True).start()
    return theirs
