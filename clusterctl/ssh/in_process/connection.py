"""A logged-in paramiko transport, and the commands that run on it."""

import os
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from typing import cast

import paramiko
from paramiko.common import cMSG_CHANNEL_REQUEST

from clusterctl.errors import OutcomeUnknown, Unreachable, reason
from clusterctl.ssh.command import Stream
from clusterctl.ssh.connection import NeedsOpenSsh, Session, Wire
from clusterctl.ssh.in_process.handshake import BROKEN, Transport, key_kinds, key_type
from clusterctl.ssh.in_process.login import log_in
from clusterctl.ssh.in_process.ordering import in_order
from clusterctl.ssh.known_hosts import HostKey
from clusterctl.ssh.route import Caller, Route
from clusterctl.ssh.trust import Trust

_EVERYTHING = 2**30
_PACKET = 2**15 - 64


def connect(
    route: Route, caller: Caller, trust: Trust, dial: Callable[[], Wire], deadline: float
) -> "InProcess":
    known = trust.known(route)
    kinds = key_kinds(route, known.likely_keys_for(route.key_name))
    transport = Transport(dial(), route, kinds)
    try:
        key = transport.exchange_keys(deadline - time.monotonic())
        if not trust.vouches(route, key):
            # Hashed names hide which kind of key is on file, so the guess may have been wrong.
            on_file = [each for each in known.keys_for(route.key_name) if not each.marker]
            if on_file and key.kind not in {each.kind for each in on_file}:
                transport.close()
                transport = Transport(dial(), route, key_kinds(route, on_file))
                key = transport.exchange_keys(deadline - time.monotonic())
            trust.check(route, key)
        bits = transport.get_remote_server_key().get_bits()
        if key.kind == "ssh-rsa" and bits < int(route.option("requiredrsasize") or 1024):
            raise Unreachable(f"its RSA host key has only {bits} bits")
        log_in(transport, route, caller, deadline)
    except BaseException:
        transport.close()
        raise
    return InProcess(transport, route, key)


def offered_keys(route: Route, dial: Callable[[], Wire]) -> list[HostKey]:
    """One handshake for each kind of key that the host has."""
    keys, kinds = [], key_kinds(route)
    while kinds:
        with closing(Transport(dial(), route, kinds)) as transport:
            keys.append(transport.exchange_keys(route.timeout))
        offered = transport.server_key_kinds
        kinds = [kind for kind in kinds if kind in offered and key_type(kind) != keys[-1].kind]
    if not keys:
        raise NeedsOpenSsh("paramiko has none of the allowed host key algorithms")
    return keys


class InProcess:
    name = "paramiko"

    def __init__(self, transport: Transport, route: Route, key: HostKey) -> None:
        self._transport = transport
        self._route = route
        self._key = key
        self._checking = threading.Lock()

    @property
    def alive(self) -> bool:
        return self._transport.is_active() and self._transport.is_alive()

    def trusted(self, trust: Trust) -> bool:
        return trust.vouches(self._route, self._key)

    def responds(self, seconds: float) -> bool:
        transport, asked = self._transport, time.monotonic()
        # In a thread, because a write to a silent host can block.
        request = threading.Thread(target=self._send_keepalive, daemon=True)
        request.start()
        request.join(seconds)
        return self.alive and transport.wire.heard > asked

    def _send_keepalive(self) -> None:
        with suppress(*BROKEN):
            self._transport.global_request("keepalive@openssh.com")

    def watch(self) -> None:
        interval = int(self._route.option("serveraliveinterval"))
        silence = time.monotonic() - self._transport.wire.heard
        if interval and silence > interval and self._checking.acquire(blocking=False):
            threading.Thread(target=self._check, args=(interval,), daemon=True).start()

    def _check(self, interval: int) -> None:
        if not self.responds(interval * max(1, int(self._route.option("serveralivecountmax")))):
            self.close()
        self._checking.release()

    def start(
        self, line: str, variables: Mapping[str, str], sending: Callable[[], None], seconds: float
    ) -> Session:
        try:
            session = _Session(in_order(self._transport.open_session(timeout=seconds)))
        except BROKEN as error:
            raise Unreachable(f"cannot open a session: {reason(error)}") from None
        sending()
        try:
            for name, value in variables.items():
                session.request("env", name, value)
            session.request("exec", line, reply=True)
        except OSError as error:
            raise OutcomeUnknown(f"the connection was lost: {reason(error)}") from None
        return session

    def open_tcp(self, host: str, port: int, seconds: float) -> Wire:
        try:
            ends = ((host, port), ("127.0.0.1", 0))
            return in_order(self._transport.open_channel("direct-tcpip", *ends, timeout=seconds))
        except paramiko.ChannelException as error:
            raise Unreachable(error.text.lower()) from None
        except BROKEN as error:
            raise Unreachable("timed out" if "Timeout" in str(error) else "refused") from None

    def close(self) -> None:
        self._transport.close()


class _Bell:
    """Stands in for the events of a channel, so that one wait covers output and exit code."""

    def __init__(self) -> None:
        self._quiet = threading.Lock()
        self._quiet.acquire()

    def set(self) -> None:
        with suppress(RuntimeError):
            self._quiet.release()

    def clear(self) -> None:
        """It is cleared by waiting."""

    def wait(self, seconds: float) -> None:
        self._quiet.acquire(timeout=seconds)


@contextmanager
def _as_os_error() -> Iterator[None]:
    try:
        yield
    except (paramiko.SSHException, EOFError) as error:
        raise OSError(reason(error)) from None


class _Session:
    def __init__(self, channel: paramiko.Channel) -> None:
        self._channel = channel
        self._bell = channel.status_event = cast(threading.Event, _Bell())
        channel.in_buffer.set_event(self._bell)
        channel.in_stderr_buffer.set_event(self._bell)
        self.exit_code: int | None = None
        self.ended = False

    def request(self, kind: str, *arguments: str, reply: bool = False) -> None:
        """paramiko's own methods would wait for the reply, and without a time limit."""
        message = paramiko.Message()
        message.add_byte(cMSG_CHANNEL_REQUEST)
        message.add(self._channel.remote_chanid, kind, reply, *map(os.fsencode, arguments))
        with _as_os_error():
            self._channel.transport._send_user_message(message)  # type: ignore[union-attr]

    def read(self, seconds: float) -> list[tuple[Stream, bytes]]:
        channel = self._channel
        self._bell.wait(seconds)
        status = channel.exit_status
        ended = channel.closed or (channel.eof_received and status >= 0)
        chunks: list[tuple[Stream, bytes]] = []
        with suppress(*BROKEN):
            if channel.recv_ready():
                chunks.append(("stdout", channel.recv(_EVERYTHING)))
            if channel.recv_stderr_ready():
                chunks.append(("stderr", channel.recv_stderr(_EVERYTHING)))
        self.exit_code = channel.exit_status if channel.exit_status >= 0 else None
        self.ended = bool(ended)
        return chunks

    def write(self, content: bytes) -> None:
        # sendall would copy all that is left for each packet.
        offset = 0
        with _as_os_error():
            while offset < len(content):
                if not (sent := self._channel.send(content[offset : offset + _PACKET])):
                    raise BrokenPipeError
                offset += sent

    def end_input(self) -> None:
        with _as_os_error():
            self._channel.shutdown_write()

    def close(self) -> None:
        with suppress(*BROKEN):
            self._channel.close()
