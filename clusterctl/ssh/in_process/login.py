"""Logs in with the keys that ssh would offer, in the order that it would."""

import base64
import io
import os
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import paramiko
from paramiko.agent import AgentSSH

from clusterctl.errors import Unreachable
from clusterctl.ssh.connection import NeedsOpenSsh
from clusterctl.ssh.in_process.handshake import BROKEN, Transport, key_type
from clusterctl.ssh.route import Caller, Route
from clusterctl.ssh.trust import Stamp, stamp

_KEY_CLASSES = (paramiko.Ed25519Key, paramiko.ECDSAKey, paramiko.RSAKey)
_CERTIFICATE = "-cert-v01@openssh.com"


class _KeyFile(NamedTuple):
    public: bytes
    keys: list[paramiko.PKey]
    """With its certificate, if it has one, and without. Empty if paramiko cannot use it."""


def log_in(transport: Transport, route: Route, caller: Caller, deadline: float) -> None:
    files = list(_key_files(route, caller))
    with _agent_keys(route, caller) as in_agent:
        named = {file.public for file in files}
        held = {key.asbytes() for key in in_agent}
        candidates = [
            *(key for key in in_agent if key.asbytes() in named),
            *(
                k
                for k in in_agent
                if k.asbytes() not in named and not route.enabled("identitiesonly")
            ),
            *(
                key
                for file in files
                for key in file.keys
                if key.public_blob or file.public not in held
            ),
        ]
        usable = [key for key in candidates if _may_offer(key, transport, route)]
        for key in usable:
            if _accepts(transport, route.user, key, deadline):
                return
    left_over = len(usable) < len(candidates) or any(
        not file.keys and file.public not in held for file in files
    )
    refusal = f"no key was accepted for {route.user}"
    if left_over or route.enabled("certificatefile") or _has_other_way(transport, route, caller):
        raise NeedsOpenSsh(refusal)
    raise Unreachable(refusal)


def _may_offer(key: paramiko.PKey, transport: Transport, route: Route) -> bool:
    methods = route.option("preferredauthentications") or "publickey"
    if not route.enabled("pubkeyauthentication") or "publickey" not in methods:
        return False
    kind = key.get_name().removesuffix(_CERTIFICATE)
    return kind in map(key_type, transport.preferred_pubkeys)


def _accepts(transport: Transport, user: str, key: paramiko.PKey, deadline: float) -> bool:
    transport.auth_timeout = deadline - time.monotonic()
    with suppress(*BROKEN):
        transport.auth_publickey(user, key)
    if not transport.is_authenticated() and time.monotonic() > deadline:
        raise Unreachable("the login took too long")
    return transport.is_authenticated()


def _has_other_way(transport: Transport, route: Route, caller: Caller) -> bool:
    """A second attempt that cannot succeed would only count against us on the host."""
    methods: list[str] = []
    try:
        transport.auth_timeout = route.timeout
        transport.auth_none(route.user)
    except paramiko.BadAuthenticationType as refusal:
        methods = refusal.allowed_types
    except BROKEN:
        # It has hung up after too many keys, perhaps before ssh would have tried Kerberos.
        return route.enabled("gssapiauthentication")
    if "gssapi-with-mic" in methods and route.enabled("gssapiauthentication"):
        return True
    asks = not {"password", "keyboard-interactive"}.isdisjoint(methods)
    answered = route.master is not None or (caller.can_prompt and not route.is_node)
    return transport.is_authenticated() or (asks and answered)


def _key_files(route: Route, caller: Caller) -> Iterator[_KeyFile]:
    for text in route.options.get("identityfile", ()):
        path = caller.path(route.expand(text))
        if os.path.exists(path) or os.path.exists(f"{path}.pub"):
            yield _key_file(path, stamp([path, f"{path}-cert.pub"]))


@lru_cache(maxsize=64)
def _key_file(path: str, _: Stamp) -> _KeyFile:
    key = _private_key(path)
    if key is None:
        return _KeyFile(_public_key(path.removesuffix(".pub") + ".pub"), [])
    with suppress(OSError, ValueError):
        certified = _private_key(path)
        assert certified
        certified.load_certificate(Path(f"{path}-cert.pub").read_text())
        return _KeyFile(key.asbytes(), [certified, key])
    return _KeyFile(key.asbytes(), [key])


def _private_key(path: str) -> paramiko.PKey | None:
    for kind in _KEY_CLASSES:
        # What paramiko raises for a key of another kind depends on the two kinds.
        with suppress(Exception):
            # ssh refuses a key that others can read.
            if not os.stat(path).st_mode & 0o077:
                return kind.from_private_key(io.StringIO(Path(path).read_text()))
    return None


def _public_key(path: str) -> bytes:
    try:
        return base64.b64decode(Path(path).read_bytes().split()[1])
    except (OSError, ValueError, IndexError):
        return b""


@contextmanager
def _agent_keys(route: Route, caller: Caller) -> Iterator[tuple[paramiko.AgentKey, ...]]:
    """paramiko.Agent would ask the agent of this process, which may not be the caller's."""
    path = route.option("identityagent") or "SSH_AUTH_SOCK"
    if path == "SSH_AUTH_SOCK" or path.startswith("$"):
        path = caller.variable(path.strip("${}"))
    if path in ("", "none"):
        yield ()
        return
    agent = AgentSSH()
    with socket.socket(socket.AF_UNIX) as wire:
        with suppress(*BROKEN):
            wire.settimeout(route.timeout)
            wire.connect(caller.path(path))
            agent._connect(wire)  # type: ignore[attr-defined]
        for key in agent.get_keys():
            # With it, paramiko would send a certificate's bare key.
            key.inner_key = None  # type: ignore[attr-defined]
        yield agent.get_keys()
