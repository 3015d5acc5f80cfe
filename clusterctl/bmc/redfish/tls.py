"""TLS to one BMC. Its certificate is judged here, before any credential can leave."""

import hashlib
import socket
import ssl
import time
import warnings
from collections.abc import Callable
from typing import Any

from clusterctl.bmc.driver import Distrusted
from clusterctl.bmc.pins import Pins
from clusterctl.bmc.targets import Target
from clusterctl.config.model.bmc import Redfish
from clusterctl.errors import ConfigError, Unreachable, reason

Dial = Callable[[tuple[str, int], float], socket.socket]

# An old BMC takes long over a handshake, but a live one accepts the connection at once.
_CONNECT_SECONDS = 10.0
_VERSIONS = {"1.0": "TLSv1", "1.1": "TLSv1_1", "1.2": "TLSv1_2", "1.3": "TLSv1_3"}
_TOO_OLD = ("PROTOCOL", "VERSION", "HANDSHAKE_FAILURE", "TOO_SMALL", "LEGACY", "CIPHER", "EOF")


class Channel(ssl.SSLSocket):
    """Has one deadline for a whole reply, which a timeout for each read would not give."""

    deadline = 0.0

    def recv_into(self, buffer: Any, nbytes: int | None = None, flags: int = 0) -> int:
        if (left := self.deadline - time.monotonic()) <= 0:
            raise TimeoutError
        self.settimeout(left)
        return super().recv_into(buffer, nbytes, flags)

    @property
    def fingerprint(self) -> str:
        return hashlib.sha256(self.getpeercert(binary_form=True) or b"").hexdigest()


class Connector:
    def __init__(self, settings: Redfish, pins: Pins, dial: Dial | None = None) -> None:
        self.port = settings.port
        self.timeout = settings.timeout
        self.seconds = settings.timeout.seconds
        self._ca_file = settings.ca_file
        self._pins = pins
        self._dial = dial or socket.create_connection
        self._contexts: dict[tuple[str, bool], ssl.SSLContext] = {}

    def prepare(self, target: Target) -> ssl.SSLContext:
        key = (target.min_tls_version, target.tls_verify)
        if key not in self._contexts:
            self._contexts[key] = self._context(*key)
        return self._contexts[key]

    def reach(self, target: Target) -> socket.socket:
        try:
            return self._dial((target.host, self.port), min(self.seconds, _CONNECT_SECONDS))
        except OSError as error:
            raise Unreachable(f"cannot connect: {reason(error)}") from None

    def connect(self, target: Target) -> Channel:
        channel = self._secure(self.reach(target), target)
        try:
            if not target.tls_verify:
                self._pins.check(target.host, channel.fingerprint)
        except BaseException:
            channel.close()
            raise
        return channel

    def _secure(self, plain: socket.socket, target: Target) -> Channel:
        try:
            with plain:
                plain.settimeout(self.seconds)
                if plain.family != socket.AF_UNIX:
                    plain.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                channel = self.prepare(target).wrap_socket(plain, server_hostname=target.host)
        except ssl.SSLCertVerificationError as error:
            raise Distrusted(
                f"its certificate is not trusted ({error.verify_message}), so no password was sent"
            ) from None
        except ssl.SSLError as error:
            why = error.reason or reason(error)
            old = target.min_tls_version != "1.0" and any(word in why for word in _TOO_OLD)
            advice = '; for old firmware, set minTlsVersion: "1.0" in its vendor profile' * old
            raise Unreachable(f"TLS failed: {why.lower().replace('_', ' ')}{advice}") from None
        except OSError as error:
            why = "timed out" if isinstance(error, TimeoutError) else reason(error)
            raise Unreachable(f"TLS failed: {why}") from None
        assert isinstance(channel, Channel)
        return channel

    def _context(self, minimum: str, verify: bool) -> ssl.SSLContext:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.sslsocket_class = Channel
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            context.minimum_version = ssl.TLSVersion[_VERSIONS[minimum]]
        if minimum < "1.2":
            # Firmware of that age also has short keys, SHA-1 and no secure renegotiation.
            context.set_ciphers("DEFAULT:@SECLEVEL=0")
            context.options |= getattr(ssl, "OP_LEGACY_SERVER_CONNECT", 4)
        if not verify:
            context.check_hostname = False
            context.verify_mode = ssl.CERT_NONE
        elif not self._ca_file:
            context.load_default_certs()
        else:
            try:
                context.load_verify_locations(self._ca_file)
            except OSError as error:
                why = "no PEM certificate" if isinstance(error, ssl.SSLError) else reason(error)
                raise ConfigError(f"bmc.redfish.caFile: {self._ca_file}: {why}") from None
        return context
