"""The keeper itself. It is handed a listening socket, and serves until it holds nothing."""

import gc
import os
import select
import signal
import socket
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import suppress

import msgspec

from clusterctl.errors import ClusterctlError
from clusterctl.ssh.command import Command, Stream
from clusterctl.ssh.keeper.messages import Kept, Kind, Line, Lost, Run
from clusterctl.ssh.pool import Held, Pool
from clusterctl.ssh.trust import stamp
from clusterctl.ssh.wires import hang_up

_SWEEP_SECONDS = 2.0
_RUN = msgspec.msgpack.Decoder(Run)


class Server:
    def __init__(self, listener: socket.socket, path: str) -> None:
        self._listener = listener
        self._path = path
        self._stamp = stamp([path])
        self._pool = Pool(prompts=False)
        self._callers: set[Line] = set()

    def serve(self) -> None:
        threading.Thread(target=self._accept, daemon=True).start()
        try:
            self._sweep_while_needed()
        finally:
            if self._reachable:
                os.unlink(self._path)
            self._pool.close()

    def _sweep_while_needed(self) -> None:
        while True:
            time.sleep(_SWEEP_SECONDS)
            self._pool.sweep()
            if not self._callers and not (self._reachable and self._pool.connections()):
                return

    @property
    def _reachable(self) -> bool:
        return self._stamp == stamp([self._path]) != ((),)

    def _accept(self) -> None:
        while True:
            line = None
            try:
                line = Line(self._listener.accept()[0])
                self._callers.add(line)
                threading.Thread(target=self._converse, args=(line,), daemon=True).start()
            except (OSError, RuntimeError):
                # Out of descriptors or threads. The caller does the work itself.
                if line:
                    self._end(line)
                time.sleep(0.1)

    def _end(self, line: Line) -> None:
        hang_up(line.wire)
        self._callers.discard(line)

    def _converse(self, line: Line) -> None:
        try:
            with suppress(Lost):
                while self._answer(line, *line.receive()):
                    pass
        finally:
            self._end(line)

    def _answer(self, line: Line, kind: int, body: bytes) -> bool:
        """Returns whether the line can take another request."""
        if kind == Kind.RUN:
            request = _RUN.decode(body)
            self._run(line, request)
            return request.stdin is not None
        if kind == Kind.PING:
            line.send(Kind.PING)
            return False
        self._pool.sweep()
        hosts = msgspec.msgpack.decode(body, type=set[str] | None)
        chosen = [h for h in self._pool.connections() if hosts is None or _touches(h, hosts)]
        rows = list(map(_described, chosen))
        for held in chosen if kind == Kind.CLOSE else ():
            self._pool.retire(held)
        line.send_value(Kind.LIST, rows)
        return False

    def _run(self, line: Line, request: Run) -> None:
        cleared = False

        def sending() -> None:
            nonlocal cleared
            if not cleared:
                line.send(Kind.READY)
                cleared = line.receive()[0] == Kind.GO
            if not cleared:
                raise Lost

        def sink(stream: Stream, content: bytes) -> None:
            line.send(Kind.STDOUT if stream == "stdout" else Kind.STDERR, content)

        stdin = _input(line) if request.stdin is None else request.stdin
        command = Command(os.fsdecode(request.line), stdin, request.timeout)
        variables = {os.fsdecode(name): os.fsdecode(text) for name, text in request.variables}
        try:
            code = self._pool.execute(
                request.route,
                request.caller,
                command,
                variables,
                sink,
                sending,
                lambda: _check(line),
            )
        except ClusterctlError as error:
            message = str(error).encode(errors="backslashreplace").decode()
            line.send_value(Kind.ERROR, (type(error).__name__, message))
        else:
            line.send(Kind.EXIT, code.to_bytes(4))


def _input(line: Line) -> Iterator[bytes]:
    while True:
        kind, body = line.receive()
        if kind != Kind.INPUT:
            raise OSError(body.decode())
        if not body:
            return
        yield body


def _check(line: Line) -> None:
    """Nobody waits for a command whose caller has gone."""
    poller = select.poll()
    poller.register(line.wire, select.POLLHUP)
    if poller.poll(0):
        raise Lost


def _touches(held: Held, hosts: set[str]) -> bool:
    return held.route.host in hosts or (held.via is not None and _touches(held.via, hosts))


def _described(held: Held) -> Kept:
    route = held.route
    return Kept(
        host=route.host,
        user=route.user,
        port=route.port,
        via=route.via.host if route.via else None,
        transport=held.connection.name,
        state="jump" if held.shared else "busy" if held.users else "idle",
        idle_seconds=0 if held.users else int(time.monotonic() - held.used),
        pid=os.getpid(),
    )


if __name__ == "__main__":
    gc.set_threshold(20_000)
    # Otherwise a thread that a packet wakes preempts the holder of the GIL, only to wait for it.
    with suppress(OSError):
        os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    listening = socket.socket(fileno=int(sys.argv[1]))
    listening.set_inheritable(False)
    with suppress(KeyboardInterrupt):
        Server(listening, sys.argv[2]).serve()
    os._exit(0)
