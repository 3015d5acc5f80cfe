"""The key exchange, with no algorithm that ssh would not offer."""

import logging
import threading
from collections.abc import Collection, Iterable
from typing import Any, ClassVar

import paramiko
from paramiko.packet import Packetizer

from clusterctl.errors import Unreachable, reason
from clusterctl.ssh.connection import Dropped, NeedsOpenSsh, Wire
from clusterctl.ssh.known_hosts import HostKey
from clusterctl.ssh.route import Route
from clusterctl.ssh.wires import Buffered

logging.getLogger("paramiko").addHandler(logging.NullHandler())
logging.getLogger("paramiko").setLevel(logging.CRITICAL)

BROKEN = (paramiko.SSHException, OSError, EOFError)

_BASE: Any = paramiko.Transport
_CHACHA, _GCM = "chacha20-poly1305@openssh.com", "aes128-gcm@openssh.com"


class _Packetizer(Packetizer):
    def start_handshake(self, timeout: float) -> None:
        """Ours is the only deadline, which saves a timer thread for each host."""


class Transport(paramiko.Transport):
    # paramiko knows this exchange only by the name that it had before RFC 8731.
    _kex_info: ClassVar = _BASE._kex_info | {
        "curve25519-sha256": _BASE._kex_info["curve25519-sha256@libssh.org"]
    }

    def __init__(self, wire: Wire, route: Route, key_kinds: Iterable[str]) -> None:
        self.wire = Buffered(wire)
        self.server_key_kinds: Collection[str] = ()
        super().__init__(self.wire, packetizer_class=_Packetizer)  # type: ignore[arg-type]
        ciphers = _listed(route, "ciphers")
        if ciphers[0] == _CHACHA and _GCM in ciphers:
            # paramiko lacks ssh's first choice. The next of its kind is the quickest, too.
            ciphers.insert(0, _GCM)
        signatures = _listed(route, "pubkeyacceptedalgorithms", "pubkeyacceptedkeytypes")
        self._preferred_kex = _among(_listed(route, "kexalgorithms"), self._kex_info)
        self._preferred_ciphers = _among(ciphers, _BASE._preferred_ciphers)
        self._preferred_macs = _among(_listed(route, "macs"), _BASE._preferred_macs)
        self._preferred_pubkeys = _among(signatures, _BASE._preferred_pubkeys)
        self._key_kinds = tuple(key_kinds)
        self.use_compression(route.enabled("compression"))

    @property
    def preferred_keys(self) -> tuple[str, ...]:
        """Without the certificates that paramiko would add, and never check."""
        return self._key_kinds

    def _really_parse_kex_init(self, m: paramiko.Message, ignore_first_byte: bool = False) -> Any:
        parsed = _BASE._really_parse_kex_init(self, m, ignore_first_byte)
        self.server_key_kinds = parsed["server_key_algo_list"]
        return parsed

    def exchange_keys(self, seconds: float) -> HostKey:
        """Returns the key that the host has proved to own."""
        done = threading.Event()
        self.start_client(done)
        if not done.wait(seconds):
            raise Unreachable("it accepts the connection, but does not answer")
        if self.is_active() and self.initial_kex_done:
            key = self.get_remote_server_key()
            return HostKey(key.get_name(), key.asbytes())
        error = self.get_exception()
        if isinstance(error, paramiko.ssh_exception.IncompatiblePeer):
            raise NeedsOpenSsh(f"no algorithm in common: {error}")
        if not self.remote_version or not isinstance(error, paramiko.SSHException):
            raise Dropped("it closed the connection before the login")
        raise Unreachable(f"the key exchange failed: {reason(error)}")

    def close(self) -> None:
        self.wire.close()
        super().close()


def key_kinds(route: Route, known: Iterable[HostKey] = ()) -> list[str]:
    """The host key algorithms to offer, those of the keys on file first."""
    on_file = {key.kind for key in known if not key.marker}
    kinds = _among(_listed(route, "hostkeyalgorithms"), _BASE._preferred_keys)
    return sorted(kinds, key=lambda kind: key_type(kind) not in on_file)


def key_type(algorithm: str) -> str:
    return "ssh-rsa" if algorithm.startswith("rsa-sha2-") else algorithm


def _listed(route: Route, *names: str) -> list[str]:
    return "".join(map(route.option, names)).split(",")


def _among(wanted: Iterable[str], supported: Collection[str]) -> tuple[str, ...]:
    return tuple(name for name in dict.fromkeys(wanted) if name in supported)
