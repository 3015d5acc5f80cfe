"""A connection that an ssh master holds, and the commands that run on it."""

import os
import select
import socket
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress

from clusterctl.errors import OutcomeUnknown, Unreachable, reason
from clusterctl.ssh.command import Stream
from clusterctl.ssh.connection import NeedsTerminal, Session, Wire
from clusterctl.ssh.openssh import control, master
from clusterctl.ssh.route import Caller, Route
from clusterctl.ssh.routing import proxy_flag
from clusterctl.ssh.trust import Trust, stamp
from clusterctl.ssh.wires import hang_up

_NO_ESCAPE_CHARACTER = 0xFFFFFFFF
_CHUNK = 2**18
_terminal = threading.Lock()


class OpenSsh:
    name = "openssh"

    def __init__(
        self, route: Route, caller: Caller, path: str, way: Sequence[str], *, prompts: bool
    ) -> None:
        self._route = route
        self._path = path
        self._files = [*route.key_files, *route.options.get("revokedhostkeys", ())]
        self._stamp = stamp(self._files)
        self._borrowed = False
        try:
            master.start(route, caller, path, way, asking=False)
        except NeedsTerminal:
            # One login with a password or a code serves for as long as ssh shares it.
            if route.master:
                self._path, self._borrowed = route.master.path, True
            with _terminal:
                if self.alive:
                    return
                if not (prompts and caller.can_prompt):
                    raise
                master.start(route, caller, self._path, way, asking=True)

    def way_to(self, route: Route) -> list[str]:
        """The flag with which another ssh goes through this connection, and no other way."""
        shared = ["-F", os.devnull, "-S", self._path.replace("%", "%%"), "-oProxyCommand=false"]
        target = f"[{route.hostname}]:{route.port}"
        return [proxy_flag([route.client[0], *shared, "-W", target, "jump"])]

    @property
    def alive(self) -> bool:
        with suppress(OSError), control.request(self._path, control.ALIVE_CHECK) as asked:
            return control.reply(asked)[0] == control.ALIVE
        return False

    def trusted(self, trust: Trust) -> bool:
        """ssh does not say which key it saw, so any change to the files ends the trust."""
        return stamp(self._files) == self._stamp

    def responds(self, seconds: float) -> bool:
        try:
            self.start("true", {}, lambda: None, seconds).close()
        except OutcomeUnknown:
            return False
        except Unreachable:
            return self.alive
        return True

    def watch(self) -> None:
        """ssh sees to ServerAliveInterval itself."""

    def start(
        self, line: str, variables: Mapping[str, str], sending: Callable[[], None], seconds: float
    ) -> Session:
        agent = int(self._route.enabled("forwardagent"))
        fields: list[int | bytes] = [
            b"",
            0,
            0,
            agent,
            0,
            _NO_ESCAPE_CHARACTER,
            b"",
            os.fsencode(line),
        ]
        fields += [os.fsencode(f"{name}={value}") for name, value in variables.items()]
        with ExitStack() as on_failure, ExitStack() as theirs:
            pairs = [socket.socketpair() for _ in range(3)]
            ours = [on_failure.enter_context(near) for near, _ in pairs]
            descriptors = [theirs.enter_context(far).fileno() for _, far in pairs]
            sending()
            asked = on_failure.enter_context(self._ask(control.NEW_SESSION, fields, descriptors))
            self._await_session(asked, seconds)
            on_failure.pop_all()
        return _Session(asked, *ours)

    def _ask(
        self, kind: int, fields: Sequence[int | bytes], descriptors: list[int]
    ) -> socket.socket:
        try:
            return control.request(self._path, kind, fields, descriptors)
        except OSError as error:
            raise Unreachable(f"the connection was lost: {reason(error)}") from None

    def _await_session(self, asked: socket.socket, seconds: float) -> None:
        """The master replies before the command leaves it, so no reply means no command."""
        asked.settimeout(max(seconds, self._route.timeout) if self._borrowed else seconds)
        try:
            kind, _ = control.reply(asked)
        except TimeoutError:
            self.close()
            asked.settimeout(30)
            with suppress(TimeoutError):
                if control.reply(asked)[0] != control.SESSION_OPENED:
                    raise Unreachable("cannot open a session: timed out") from None
            raise OutcomeUnknown("the host did not answer in time, and may still run it") from None
        if kind != control.SESSION_OPENED:
            raise Unreachable("cannot open a session")

    def open_tcp(self, host: str, port: int, seconds: float) -> Wire:
        near, far = socket.socketpair()
        with near, far:
            fields: list[int | bytes] = [b"", host.encode(), port]
            asked = self._ask(control.NEW_STDIO_FORWARD, fields, [far.fileno()] * 2)
            asked.settimeout(seconds)
            why = "timed out"
            with suppress(TimeoutError):
                if control.reply(asked)[0] == control.SESSION_OPENED:
                    return _Forwarded(near, asked)
                why = "refused"
            asked.close()
            raise Unreachable(why)

    def close(self) -> None:
        if self._borrowed:
            return
        with suppress(OSError), control.request(self._path, control.TERMINATE) as asked:
            control.reply(asked)


class _Forwarded(socket.socket):
    """ssh forwards for as long as the request's own socket is open."""

    def __init__(self, stream: socket.socket, asked: socket.socket) -> None:
        super().__init__(fileno=stream.detach())
        self._asked = asked

    def close(self) -> None:
        super().close()
        self._asked.close()


class _Session:
    def __init__(
        self,
        asked: socket.socket,
        stdin: socket.socket,
        stdout: socket.socket,
        stderr: socket.socket,
    ) -> None:
        self._sockets = (asked, stdin, stdout, stderr)
        self._stdin = stdin
        self._open: dict[int, tuple[socket.socket, Stream | None]] = {
            asked.fileno(): (asked, None),
            stdout.fileno(): (stdout, "stdout"),
            stderr.fileno(): (stderr, "stderr"),
        }
        self._poller = select.poll()
        for descriptor in self._open:
            self._poller.register(descriptor, select.POLLIN)
        self.exit_code: int | None = None

    @property
    def ended(self) -> bool:
        return not self._open

    def read(self, seconds: float) -> list[tuple[Stream, bytes]]:
        chunks = []
        for descriptor, _ in self._poller.poll(seconds * 1000):
            source, stream = self._open[descriptor]
            if stream and (content := source.recv(_CHUNK)):
                chunks.append((stream, content))
                continue
            if not stream:
                kind, body = control.reply(source)
                self.exit_code = int.from_bytes(body) if kind == control.EXIT_MESSAGE else None
            self._poller.unregister(descriptor)
            del self._open[descriptor]
        return chunks

    def write(self, content: bytes) -> None:
        self._stdin.sendall(content)

    def end_input(self) -> None:
        self._stdin.shutdown(socket.SHUT_WR)

    def close(self) -> None:
        for each in self._sockets:
            hang_up(each)
