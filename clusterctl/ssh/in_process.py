"""SSH through paramiko."""

import logging
import os
import select
import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache

import paramiko

from clusterctl.config.model.ssh import Ssh
from clusterctl.errors import OutcomeUnknown, TimedOut, Unreachable, reason
from clusterctl.ssh.client_config import Options
from clusterctl.ssh.command import Command, Sink
from clusterctl.ssh.known_hosts import HostKey, KnownHosts, lookup_name

logging.getLogger("paramiko").addHandler(logging.NullHandler())

_BROKEN = (paramiko.SSHException, OSError, EOFError)
_CHUNK = 2**16
_POLL_MILLISECONDS = 50


def connect(options: Options, settings: Ssh, timeout: float) -> paramiko.Transport:
    host, port = options["hostname"][0], int(options["port"][0])
    if options.keys() & {"proxyjump", "proxycommand"}:
        raise Unreachable("jump hosts are not supported")
    name = options.get("hostkeyalias", [lookup_name(host, port)])[0]
    known = _known_hosts(_trusted_files(options, settings)).keys_for(name)
    try:
        connection = socket.create_connection((host, port), timeout)
    except OSError as error:
        raise Unreachable(f"cannot connect to port {port}: {reason(error)}") from None
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    transport = paramiko.Transport(connection)
    transport.banner_timeout = transport.handshake_timeout = transport.auth_timeout = timeout
    try:
        _prefer_known_key_types(transport, known)
        transport.start_client(timeout=timeout)
        _check_host_key(transport.get_remote_server_key(), known, settings)
        _log_in(transport, options)
    except (Unreachable, *_BROKEN) as error:
        transport.close()
        raise Unreachable(reason(error)) from None
    return transport


def _trusted_files(options: Options, settings: Ssh) -> tuple[str, ...]:
    if settings.known_hosts_file:
        return (settings.known_hosts_file,)
    return (*options["userknownhostsfile"][0].split(), *options["globalknownhostsfile"][0].split())


_known_hosts = cache(KnownHosts)


def _prefer_known_key_types(transport: paramiko.Transport, known: list[HostKey]) -> None:
    kinds = {key.kind for key in known if not key.marker}
    kinds |= {"rsa-sha2-512", "rsa-sha2-256"} if "ssh-rsa" in kinds else set()
    security = transport.get_security_options()
    security.key_types = sorted(security.key_types, key=lambda kind: kind not in kinds)


def _check_host_key(offered: paramiko.PKey, known: list[HostKey], settings: Ssh) -> None:
    markers = {key.marker for key in known if key.blob == offered.asbytes()}
    if "@revoked" in markers:
        raise Unreachable("its host key is revoked")
    if "" in markers:
        return
    if any(not key.marker for key in known):
        raise Unreachable(f"its host key has changed to {offered.fingerprint}")
    if settings.strict_host_key_checking:
        raise Unreachable(f"its host key {offered.fingerprint} is not on file")


def _log_in(transport: paramiko.Transport, options: Options) -> None:
    user = options["user"][0]
    for key in _identities(options):
        with suppress(paramiko.AuthenticationException):
            transport.auth_publickey(user, key)
            if transport.is_authenticated():
                return
    raise Unreachable(f"no key was accepted for {user}")


def _identities(options: Options) -> Iterator[paramiko.PKey]:
    yield from filter(None, map(_private_key, options.get("identityfile", ())))
    if options["identitiesonly"] == ["no"]:
        yield from paramiko.Agent().get_keys()


@cache
def _private_key(path: str) -> paramiko.PKey | None:
    try:
        return paramiko.PKey.from_path(os.path.expanduser(path))
    except (OSError, ValueError, TypeError, paramiko.SSHException, paramiko.pkey.UnknownKeyType):
        return None


def execute(
    transport: paramiko.Transport, command: Command, sink: Sink, sending: Callable[[], None]
) -> int:
    try:
        channel = transport.open_session(timeout=transport.auth_timeout)
    except _BROKEN as error:
        raise Unreachable(f"cannot open a session: {reason(error)}") from None
    with channel:
        sending()
        try:
            channel.exec_command(os.fsencode(command.line))
            _start_feeding(channel, command.stdin)
            return _drain(channel, sink, command.timeout)
        except _BROKEN as error:
            raise OutcomeUnknown(f"the connection was lost: {reason(error)}") from None


def _start_feeding(channel: paramiko.Channel, stdin: bytes) -> None:
    def feed() -> None:
        with suppress(*_BROKEN):
            channel.sendall(stdin)
            channel.shutdown_write()

    if stdin:
        threading.Thread(target=feed, daemon=True).start()
    else:
        feed()


def _drain(channel: paramiko.Channel, sink: Sink, timeout: float | None) -> int:
    started = time.monotonic()
    poller = select.poll()
    poller.register(channel, select.POLLIN)
    while True:
        readable = poller.poll(_POLL_MILLISECONDS)
        ended = channel.eof_received or channel.closed
        while channel.recv_ready():
            sink("stdout", channel.recv(_CHUNK))
        while channel.recv_stderr_ready():
            sink("stderr", channel.recv_stderr(_CHUNK))
        if (ended or not readable) and channel.status_event.wait(0.05 * ended):
            if channel.exit_status < 0:
                raise OutcomeUnknown("the command ended without an exit status")
            return channel.exit_status
        if timeout and time.monotonic() - started > timeout:
            raise TimedOut(f"still running after {timeout:g}s")
