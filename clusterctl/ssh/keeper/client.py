"""Has the keeper run commands."""

import os
import socket
import struct
import threading
from collections import deque
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import suppress
from pathlib import Path

import msgspec

from clusterctl import errors
from clusterctl.errors import OutcomeUnknown, Unreachable, reason
from clusterctl.ssh.command import Command, Sink
from clusterctl.ssh.connection import SMALL_INPUT, JumpFailed, NeedsTerminal
from clusterctl.ssh.keeper import address
from clusterctl.ssh.keeper.messages import Kept, Kind, Line, Lost, Run
from clusterctl.ssh.route import Caller, Route

_QUIET_SECONDS = 5
"""After so long without a word, the keeper is asked whether it still works."""
_PING_SECONDS = 15
_MAX_LOSSES = 3
_CHUNK = 2**18
_ERRORS: dict[str, type[errors.ClusterctlError]] = {
    kind.__name__: kind
    for kind in (
        errors.ConfigError,
        errors.Failed,
        errors.TimedOut,
        OutcomeUnknown,
        JumpFailed,
        NeedsTerminal,
    )
}


class NotKept(Exception):
    """The keeper cannot be used, and nothing was sent."""


class Keeper:
    def __init__(self) -> None:
        self._path = address.socket_path()
        self._free: deque[Line] = deque()
        self._losses = 0
        self._starting = threading.Lock()

    def close(self) -> None:
        while self._free:
            self._free.pop().wire.close()

    def execute(
        self,
        route: Route,
        caller: Caller,
        command: Command,
        variables: Mapping[str, str],
        sink: Sink,
        sending: Callable[[], None],
    ) -> int:
        stdin = command.stdin
        inline = stdin if isinstance(stdin, bytes) and len(stdin) <= SMALL_INPUT else None
        passed = [(os.fsencode(name), os.fsencode(text)) for name, text in variables.items()]
        request = Run(route, caller, os.fsencode(command.line), inline, command.timeout, passed)
        line, sent, reusable = self._line(), False, False
        try:
            line.send_value(Kind.RUN, request)
            kind, body = self._receive(line)
            if kind == Kind.READY:
                sending()
                line.send(Kind.GO)
                sent = True
                if inline is None:
                    chunks = _pieces(stdin) if isinstance(stdin, bytes) else stdin
                    threading.Thread(target=_feed, args=(line, chunks), daemon=True).start()
                kind, body = self._follow(line, sink)
            reusable = inline is not None
        except Lost:
            self._losses += 1
            if sent:
                raise OutcomeUnknown("the process that kept its connection has ended") from None
            raise NotKept("it has ended") from None
        finally:
            self._put_back(line, reusable)
        if kind == Kind.EXIT:
            return int.from_bytes(body)
        name, message = msgspec.msgpack.decode(body)
        raise _ERRORS.get(name, Unreachable)(message)

    def _follow(self, line: Line, sink: Sink) -> tuple[int, bytes]:
        while True:
            kind, body = self._receive(line)
            if kind not in (Kind.STDOUT, Kind.STDERR):
                return kind, body
            sink("stdout" if kind == Kind.STDOUT else "stderr", body)

    def _line(self) -> Line:
        if self._losses >= _MAX_LOSSES:
            raise NotKept("it keeps ending")
        with suppress(IndexError):
            return self._free.pop()
        try:
            with self._starting:
                return _timed(address.connect_or_start(self._path), _QUIET_SECONDS)
        except OSError as error:
            self._losses = _MAX_LOSSES
            raise NotKept(reason(error)) from None

    def _put_back(self, line: Line, reusable: bool) -> None:
        if reusable:
            self._free.append(line)
            return
        with line.wire, suppress(OSError):
            line.wire.shutdown(socket.SHUT_RDWR)

    def _receive(self, line: Line) -> tuple[int, bytes]:
        while True:
            with suppress(BlockingIOError):
                return line.receive()
            # Without its socket file, as after a logout, it still finishes what it has begun.
            with suppress(OSError):
                _ask(self._path, Kind.PING)


def kept_connections(hosts: Collection[str] | None, *, close: bool = False) -> list[Kept]:
    """Those to or through `hosts`, or all. One that is in use closes when its command ends."""
    kept: list[Kept] = []
    for path in address.all_socket_paths():
        try:
            answer = _ask(path, Kind.CLOSE if close else Kind.LIST, hosts and list(hosts))
        except (FileNotFoundError, ConnectionRefusedError):
            continue
        except Lost:
            if not path.exists():
                continue
            raise errors.Failed(f"the process behind {path} does not answer") from None
        kept += msgspec.msgpack.decode(answer, type=list[Kept])
    return kept


def _ask(path: Path, kind: Kind, value: object = None) -> bytes:
    with address.connect(path) as wire:
        line = _timed(wire, _PING_SECONDS)
        line.send_value(kind, value)
        try:
            return line.receive()[1]
        except BlockingIOError:
            raise Lost from None


def _timed(wire: socket.socket, seconds: int) -> Line:
    # Unlike settimeout, this leaves writes alone and costs no system call for each read.
    wire.setsockopt(socket.SOL_SOCKET, socket.SO_RCVTIMEO, struct.pack("ll", seconds, 0))
    return Line(wire)


def _pieces(content: bytes) -> Iterable[bytes]:
    return (content[at : at + _CHUNK] for at in range(0, len(content), _CHUNK))


def _feed(line: Line, chunks: Iterable[bytes]) -> None:
    with suppress(Lost):
        try:
            for chunk in filter(None, chunks):
                line.send(Kind.INPUT, chunk)
        except Exception as error:
            line.send(Kind.ERROR, reason(error).encode(errors="replace"))
        else:
            line.send(Kind.INPUT)
