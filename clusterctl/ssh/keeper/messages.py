"""What a command and the keeper say to each other.

    RUN ->  <- READY  GO ->  INPUT... ->  <- STDOUT, STDERR...  <- EXIT or ERROR

Nothing leaves the keeper before GO, so until then a command can safely be run some other way.
"""

import socket
import struct
from enum import IntEnum
from typing import Any

import msgspec

from clusterctl.ssh.route import Caller, Route

FORMAT_VERSION = 1

_HEADER = struct.Struct(">BI")
_CHUNK = 2**16


class Kind(IntEnum):
    RUN = 1
    READY = 2
    GO = 3
    INPUT = 4
    """An empty one ends the input."""
    STDOUT = 5
    STDERR = 6
    EXIT = 7
    ERROR = 8
    LIST = 9
    CLOSE = 10
    PING = 11


class Run(msgspec.Struct, frozen=True, array_like=True):
    route: Route
    caller: Caller
    line: bytes
    stdin: bytes | None
    """None if it follows in INPUT messages."""
    timeout: float | None
    variables: list[tuple[bytes, bytes]]


class Kept(msgspec.Struct, frozen=True, rename="camel"):
    host: str
    user: str
    port: int
    via: str | None
    transport: str
    state: str
    idle_seconds: int
    pid: int


class Lost(Exception):
    """The other side is gone."""


class Line:
    """One end of a conversation."""

    def __init__(self, wire: socket.socket) -> None:
        self.wire = wire
        self._unread = bytearray()

    def send(self, kind: Kind, body: bytes = b"") -> None:
        try:
            self.wire.sendall(_HEADER.pack(kind, len(body)) + body)
        except OSError:
            raise Lost from None

    def send_value(self, kind: Kind, value: Any) -> None:
        self.send(kind, msgspec.msgpack.encode(value))

    def receive(self) -> tuple[int, bytes]:
        """Raises BlockingIOError after the socket's SO_RCVTIMEO, and can then be called again."""
        self._fill(_HEADER.size)
        kind, size = _HEADER.unpack_from(self._unread)
        end = _HEADER.size + size
        self._fill(end)
        body = bytes(memoryview(self._unread)[_HEADER.size : end])
        del self._unread[:end]
        return kind, body

    def _fill(self, size: int) -> None:
        while len(self._unread) < size:
            try:
                chunk = self.wire.recv(max(_CHUNK, size - len(self._unread)))
            except BlockingIOError:
                raise
            except OSError:
                raise Lost from None
            if not chunk:
                raise Lost
            self._unread += chunk
