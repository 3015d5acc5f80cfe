"""HTTPS to one BMC. The certificate is judged before any credential leaves."""

import base64
import hashlib
import os
import ssl
from collections.abc import Callable
from functools import cache
from http.client import HTTPException
from typing import Any

import msgspec
from urllib3.connection import HTTPSConnection
from urllib3.exceptions import HTTPError

from clusterctl.bmc.pins import Pins
from clusterctl.bmc.targets import Target
from clusterctl.config.model.bmc import Redfish
from clusterctl.errors import Failed, OutcomeUnknown, TimedOut, Unreachable, reason

MAX_REPLY_BYTES = 16 * 2**20

Resource = dict[str, Any]

_BROKEN = (OSError, HTTPError, HTTPException)
_TLS_VERSIONS = {
    "1.0": ssl.TLSVersion.TLSv1,
    "1.1": ssl.TLSVersion.TLSv1_1,
    "1.2": ssl.TLSVersion.TLSv1_2,
    "1.3": ssl.TLSVersion.TLSv1_3,
}


@cache
def _tls_context(minimum: str, verify: bool) -> ssl.SSLContext:
    context = ssl.create_default_context() if verify else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = verify
    context.verify_mode = ssl.CERT_REQUIRED if verify else ssl.CERT_NONE
    context.minimum_version = _TLS_VERSIONS[minimum]
    return context


class Session:
    def __init__(self, target: Target, settings: Redfish, pins: Pins) -> None:
        self.target = target
        self._pins = pins
        self._connection = HTTPSConnection(
            target.host,
            settings.port,
            timeout=settings.timeout.seconds,
            ssl_context=_tls_context(target.min_tls_version, target.tls_verify),
        )

    def close(self) -> None:
        self._connection.close()

    def get(self, path: str) -> Resource:
        self._connect()
        try:
            return self._exchange("GET", path, None)
        except TimeoutError:
            raise TimedOut(f"no answer to GET {path}") from None
        except _BROKEN as error:
            raise Unreachable(f"GET {path}: {reason(error)}") from None

    def post(self, path: str, body: Resource, sending: Callable[[], None]) -> Resource:
        """Sent once, whatever happens."""
        self._connect()
        sending()
        try:
            return self._exchange("POST", path, msgspec.json.encode(body))
        except _BROKEN as error:
            raise OutcomeUnknown(f"no answer after it was sent: {reason(error)}") from None

    def _connect(self) -> None:
        connection = self._connection
        if connection.is_connected:
            return
        try:
            connection.close()
            connection.connect()
        except _BROKEN as error:
            raise Unreachable(f"cannot connect: {reason(error.__cause__ or error)}") from None
        if not self.target.tls_verify:
            assert isinstance(connection.sock, ssl.SSLSocket)
            certificate = connection.sock.getpeercert(binary_form=True) or b""
            self._pins.check(self.target.host, hashlib.sha256(certificate).hexdigest())

    def _exchange(self, method: str, path: str, body: bytes | None) -> Resource:
        if not path.startswith("/") or path.startswith("//"):
            raise Failed(f"it links to {path}, which is not a path on this BMC")
        login = self.target.login
        token = base64.b64encode(os.fsencode(f"{login.username}:{login.password}")).decode()
        headers = {"Authorization": f"Basic {token}", "Accept": "application/json"}
        headers |= {"Content-Type": "application/json"} if body else {}
        self._connection.request(method, path, body, headers, preload_content=False)
        response = self._connection.getresponse()
        content = response.read(MAX_REPLY_BYTES + 1)
        if len(content) > MAX_REPLY_BYTES:
            raise Failed(f"its reply is larger than {MAX_REPLY_BYTES // 2**20} MiB")
        if response.status == 401:
            raise Unreachable(f'it rejected the credential "{login.credential}"')
        if not 200 <= response.status < 300:
            raise Failed(f"{method} {path}: HTTP {response.status}")
        try:
            return msgspec.json.decode(content, type=Resource) if method == "GET" else {}
        except msgspec.DecodeError:
            raise Failed(f"its reply to {method} {path} is not a JSON object") from None
