"""Open connections, and the commands that borrow them. Safe to use from many threads.

A command has its connection to itself, so a host's MaxSessions never matters. A jump host's
connection is shared by everything behind it.
"""

import resource
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

import msgspec

from clusterctl.errors import ClusterctlError, Unreachable
from clusterctl.ssh.command import Command, Sink
from clusterctl.ssh.connection import (
    Connection,
    JumpFailed,
    NeedsTerminal,
    Session,
    Wire,
    see_through,
)
from clusterctl.ssh.dialer import Dialer, through
from clusterctl.ssh.known_hosts import HostKey
from clusterctl.ssh.route import Caller, Route
from clusterctl.ssh.trust import Trust

MAX_KEPT = 2560
"""Each takes about 100 kB."""
_LOGINS_AT_ONCE = 4
"""For one host. sshd starts to drop them at ten."""
_STALE_SECONDS = 3.0
"""How long a connection that has lain unused gets to show that its host is still there."""


@dataclass(eq=False)
class Held:
    connection: Connection
    route: Route
    via: "Held | None"
    shared: bool
    users: int = 1
    used: float = field(default_factory=time.monotonic)
    keep: float = 0
    retired: bool = False
    """Closed as soon as nothing uses it."""


class _Door:
    """Lets few logins at a time through to one host, and spares those who wait a dead one."""

    def __init__(self, width: int) -> None:
        self._room = threading.Semaphore(width)
        self._failure: tuple[float, Unreachable] | None = None

    @contextmanager
    def entered(self) -> Iterator[None]:
        arrived = time.monotonic()
        with self._room:
            if self._failure and self._failure[0] > arrived:
                raise type(self._failure[1])(*self._failure[1].args)
            try:
                yield
            except Unreachable as error:
                self._failure = (time.monotonic(), type(error)(*error.args))
                raise


def _capacity() -> int:
    """Each connection takes a descriptor and a thread, and must leave enough for the work."""
    limits = (
        resource.getrlimit(kind)[0] for kind in (resource.RLIMIT_NOFILE, resource.RLIMIT_NPROC)
    )
    return min([MAX_KEPT, *(limit // 4 for limit in limits if limit > 0)])


class Pool:
    def __init__(self, *, prompts: bool) -> None:
        self._trust = Trust()
        self._dialer = Dialer(self._trust, prompts=prompts)
        self._held: defaultdict[str, list[Held]] = defaultdict(list)
        self._count = 0
        self._capacity = _capacity()
        self._doors: dict[tuple[str, bool], _Door] = {}
        self._lock = threading.Lock()

    def execute(
        self,
        route: Route,
        caller: Caller,
        command: Command,
        variables: Mapping[str, str],
        sink: Sink,
        sending: Callable[[], None],
        tick: Callable[[], None] = lambda: None,
    ) -> int:
        held, session = self._start(
            route, caller, lambda c, seconds: c.start(command.line, variables, sending, seconds)
        )
        try:
            return see_through(held.connection, session, command, sink, tick)
        except BaseException:
            held.retired = True
            held.connection.close()
            raise
        finally:
            session.close()
            self._release(held)

    def _start(
        self, route: Route, caller: Caller, start: Callable[[Connection, float], Session]
    ) -> tuple[Held, Session]:
        if held := self._reuse(route, shared=False):
            # Its host may have rebooted. Unreachable means that the command has not left.
            with suppress(Unreachable), self._retiring_on_error(held):
                return held, start(held.connection, min(route.timeout, _STALE_SECONDS))
        with self._door(route, shared=False).entered():
            held = self._connect(route, caller, shared=False)
        with self._retiring_on_error(held):
            return held, start(held.connection, route.timeout)

    @contextmanager
    def _retiring_on_error(self, held: Held) -> Iterator[None]:
        try:
            yield
        except BaseException:
            held.retired = True
            self._release(held)
            raise

    def open_tcp(self, route: Route, caller: Caller, host: str, port: int, seconds: float) -> Wire:
        """A stream from the host of `route`, whose connection then stays until `close`."""
        return through(self._shared(route, caller).connection, route, host, port, seconds)

    def offered_keys(self, route: Route, caller: Caller) -> list[HostKey]:
        jumps: list[Held] = []
        try:
            return self._dialer.offered_keys(route, caller, self._jump(route, caller, jumps))
        finally:
            for jump in jumps:
                self._release(jump)

    def _door(self, route: Route, *, shared: bool) -> _Door:
        return self._doors.setdefault((route.key, shared), _Door(1 if shared else _LOGINS_AT_ONCE))

    def _connect(self, route: Route, caller: Caller, *, shared: bool) -> Held:
        jumps: list[Held] = []
        jump = self._jump(route, caller, jumps)
        try:
            if route.via:
                # First, so that a slow login there, or a question, is not on this host's time.
                jump(route.transport == "openssh")
            connection = self._dialer.connect(route, caller, jump, time.monotonic() + route.timeout)
            held = Held(connection, route, jumps.pop() if jumps else None, shared, keep=route.keep)
        finally:
            for unused in jumps:
                self._release(unused)
        with self._lock:
            self._held[route.key].append(held)
            self._count += 1
        return held

    def _jump(
        self, route: Route, caller: Caller, taken: list[Held]
    ) -> Callable[[bool], Connection]:
        def jump(by_ssh: bool) -> Connection:
            via = route.via
            assert via
            if by_ssh and via.transport != "openssh" and not _held_by_ssh(taken):
                via = msgspec.structs.replace(via, transport="openssh", key=f"{via.key}+ssh")
            try:
                taken.append(self._shared(via, caller))
            except Unreachable as error:
                kind = NeedsTerminal if isinstance(error, NeedsTerminal) else JumpFailed
                raise kind(f"the jump host {via.host}: {error}") from None
            return taken[-1].connection

        return jump

    def _shared(self, route: Route, caller: Caller) -> Held:
        with self._door(route, shared=True).entered():
            if held := self._reuse(route, shared=True):
                if time.monotonic() - held.used < _STALE_SECONDS:
                    return held
                if held.connection.responds(min(route.timeout, _STALE_SECONDS)):
                    held.used = time.monotonic()
                    return held
                held.retired = True
                self._release(held)
            return self._connect(route, caller, shared=True)

    def _reuse(self, route: Route, *, shared: bool) -> Held | None:
        while True:
            with self._lock:
                free = (h for h in self._held.get(route.key, ()) if shared or not h.users)
                held = next((h for h in free if h.shared == shared and not h.retired), None)
                if held is None:
                    return None
                held.users += 1
                held.keep = route.keep
            if self._sound(held) and held.connection.alive:
                return held
            held.retired = True
            self._release(held)

    def _sound(self, held: Held) -> bool:
        """Whether the files still vouch for its host, and for each jump host on the way."""
        try:
            return held.connection.trusted(self._trust) and (not held.via or self._sound(held.via))
        except ClusterctlError:
            return False

    def _release(self, held: Held) -> None:
        with self._lock:
            held.users -= 1
            # A shared connection counts as used when it has been seen to work.
            held.used = held.used if held.shared else time.monotonic()
            # When full, the newest goes: dropping the oldest would leave a repeated run nothing.
            unwanted = not held.shared and (not held.keep or self._count > self._capacity)
            if held.users or not (held.retired or unwanted):
                return
            self._count -= 1
            self._held[held.route.key].remove(held)
            if not self._held[held.route.key]:
                del self._held[held.route.key]
                self._doors.pop((held.route.key, held.shared), None)
        held.connection.close()
        if held.via:
            self._release(held.via)

    def connections(self) -> list[Held]:
        with self._lock:
            return [held for each in self._held.values() for held in each if not held.retired]

    def retire(self, held: Held) -> None:
        """Close it now or, if commands are using it, once they have ended."""
        with self._lock:
            if held.retired or held not in self._held.get(held.route.key, ()):
                return
            held.retired = True
            held.users += 1
        self._release(held)

    def sweep(self) -> None:
        """Close what has been unused for too long, or is no longer trusted."""
        now = time.monotonic()
        connections = self.connections()
        changed = self._trust.changed()
        for held in connections:
            expired = not held.users and now - held.used > held.keep
            # Asking each ssh whether it is alive would keep an idle keeper busy.
            dead = held.connection.name == "paramiko" and not held.connection.alive
            if expired or dead or (changed and not self._sound(held)):
                self.retire(held)

    def close(self) -> None:
        with self._lock:
            connections = [held for each in self._held.values() for held in each]
        for held in reversed(connections):
            held.connection.close()
        self._dialer.close()


def _held_by_ssh(taken: list[Held]) -> bool:
    return bool(taken) and taken[0].connection.name == "openssh"
