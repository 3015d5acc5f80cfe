"""What both transports offer, and the one way in which a command is seen through on either."""

import math
import threading
import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from typing import Protocol

from clusterctl.errors import Failed, OutcomeUnknown, TimedOut, Unreachable, reason
from clusterctl.ssh.command import Command, Sink, Stream
from clusterctl.ssh.trust import Trust

SMALL_INPUT = 4096
"""So little that writing it never blocks."""
KILLED = 255
"""The exit code of a command that a signal ended, as with ssh."""

_TICK = 0.5
_LINGER = 1.0
_ROUND_TRIP = 30.0
_BACKLOG_CHUNK = 2**14
_MAX_BACKLOG = 2**23


class NeedsOpenSsh(Unreachable):
    """paramiko cannot do what this host needs. Nothing was sent, and no key was mistrusted."""


class NeedsTerminal(Unreachable):
    """ssh might get in if it could ask a question. Nothing was sent."""


class Dropped(Unreachable):
    """The host hung up before the login, as a busy sshd does."""


class JumpFailed(Unreachable):
    """It is a jump host that could not be reached, so nothing behind it can be."""


class Wire(Protocol):
    """A socket, or a channel that acts like one."""

    def recv(self, size: int, /) -> bytes: ...
    def send(self, content: bytes, /) -> int: ...
    def sendall(self, content: bytes, /) -> None: ...
    def shutdown(self, how: int, /) -> None: ...
    def close(self) -> None: ...


class Session(Protocol):
    """A command that has been sent."""

    @property
    def exit_code(self) -> int | None: ...

    @property
    def ended(self) -> bool:
        """Whether all output has been read, and no exit code can follow any more."""

    def read(self, seconds: float) -> list[tuple[Stream, bytes]]:
        """Wait at most this long for anything to happen."""

    def write(self, content: bytes) -> None: ...
    def end_input(self) -> None: ...
    def close(self) -> None: ...


class Connection(Protocol):
    """A host that has been verified and logged in to."""

    name: str

    @property
    def alive(self) -> bool: ...

    def trusted(self, trust: Trust) -> bool:
        """Whether the files still vouch for the host."""

    def responds(self, seconds: float) -> bool:
        """Make a round trip."""

    def watch(self) -> None:
        """Called now and then while a command runs. Closes a connection that has gone silent."""

    def start(
        self, line: str, variables: Mapping[str, str], sending: Callable[[], None], seconds: float
    ) -> Session:
        """Raises Unreachable only if the command cannot have left."""

    def open_tcp(self, host: str, port: int, seconds: float) -> Wire: ...
    def close(self) -> None: ...


def see_through(
    connection: Connection, session: Session, command: Command, sink: Sink, tick: Callable[[], None]
) -> int:
    """Feed a command and pass its output on until it ends. `tick` may raise to give it up."""
    unreadable = _start_feeding(session, command)
    ticked = time.monotonic()
    deadline = ticked + (command.timeout or math.inf)
    while True:
        _pass_on(session, sink, max(0, min(deadline - time.monotonic(), _TICK)))
        if unreadable:
            raise Failed(f"cannot read its input: {reason(unreadable[0])}")
        if session.exit_code is not None or session.ended:
            break
        if (now := time.monotonic()) >= deadline:
            raise TimedOut(f"still running after {command.timeout:g}s")
        if now - ticked >= _TICK:
            ticked = now
            connection.watch()
            tick()
    _read_backlog(connection, session, sink)
    if session.exit_code is not None:
        return session.exit_code
    # A dying connection ends its commands before it admits that it is dead.
    if connection.alive and connection.responds(_ROUND_TRIP):
        return KILLED
    raise OutcomeUnknown("the connection was lost while the command ran")


def _pass_on(session: Session, sink: Sink, seconds: float) -> int:
    chunks = session.read(seconds)
    for stream, content in chunks:
        sink(stream, content)
    return sum(len(content) for _, content in chunks)


def _read_backlog(connection: Connection, session: Session, sink: Sink) -> None:
    """The exit code can overtake output, and a background process can hold that open for good.

    What the command left behind is bounded and comes in bulk. So the output is over once a round
    trip has shown that the network works, and only a trickle has come since.
    """
    total, network_works = 0, False
    while not session.ended and total < _MAX_BACKLOG:
        received, until = 0, time.monotonic() + _LINGER / 2
        while not session.ended and received < _BACKLOG_CHUNK:
            left = until - time.monotonic()
            received += _pass_on(session, sink, max(left, 0))
            if left <= 0:
                break
        total += received
        if session.ended or received >= _BACKLOG_CHUNK:
            network_works = False
        elif network_works:
            return
        elif not (network_works := connection.responds(_ROUND_TRIP)) and connection.alive:
            raise OutcomeUnknown("the command ended, but the rest of its output did not arrive")


def _start_feeding(session: Session, command: Command) -> list[Exception]:
    """Returns a list that gets the error, should the input turn out to be unreadable."""
    unreadable: list[Exception] = []

    def feed(chunks: Iterable[bytes]) -> None:
        try:
            for chunk in chunks:
                try:
                    session.write(chunk)
                except OSError:
                    return
        except Exception as error:
            unreadable.append(error)
        else:
            with suppress(OSError):
                session.end_input()

    stdin = command.stdin
    chunks = filter(None, [stdin] if isinstance(stdin, bytes) else stdin)
    if isinstance(stdin, bytes) and len(stdin) <= SMALL_INPUT:
        feed(chunks)
    else:
        threading.Thread(target=feed, args=(chunks,), daemon=True).start()
    return unreadable
