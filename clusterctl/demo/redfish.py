"""The HTTPS service of the simulated BMCs."""

import base64
import hmac
import json
import socket
import ssl
import time
import warnings
from functools import cached_property
from pathlib import Path
from typing import BinaryIO

from clusterctl.demo.bmc import operations, resources
from clusterctl.demo.bmc.firmware import Bmc, Fleet, Quirk
from clusterctl.demo.bmc.operations import Reply
from clusterctl.demo.machines import Machine


class BmcServer(Fleet):
    def __init__(self, certificate: Path, username: str, password: str) -> None:
        super().__init__()
        self.present(certificate)
        self._authorization = b"Basic " + base64.b64encode(f"{username}:{password}".encode())
        self.latency = 0.0
        self.requests: list[tuple[str, str, str]] = []
        """The node, method and path of each request."""

    def present(self, certificate: Path) -> None:
        self._certificate = certificate
        self._tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self._tls.load_cert_chain(certificate)

    @cached_property
    def _old_tls(self) -> ssl.SSLContext:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.set_ciphers("DEFAULT:@SECLEVEL=0")
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            context.minimum_version = context.maximum_version = ssl.TLSVersion.TLSv1
        context.load_cert_chain(self._certificate)
        return context

    def serve(self, connection: socket.socket, machine: Machine) -> None:
        bmc = self.of(machine)
        if bmc.has(Quirk.NO_REDFISH):
            return
        tls = self._old_tls if bmc.has(Quirk.OLD_TLS) else self._tls
        with tls.wrap_socket(connection, server_side=True) as ours, ours.makefile("rb") as theirs:
            reused = False
            while len(words := theirs.readline().decode("latin-1").split()) == 3:
                method, path, _ = words
                headers = _headers(theirs)
                body = theirs.read(int(headers.get("content-length", 0)))
                if reused and method == "GET" and bmc.has(Quirk.DROPS_REUSED):
                    return
                reply, reused = self.answer(machine, method, path, headers, body), True
                if method != "GET" and bmc.has(Quirk.DROPS_AFTER_CHANGE):
                    return
                _send(ours, bmc, reply)

    def answer(
        self, machine: Machine, method: str, path: str, headers: dict[str, str], body: bytes
    ) -> Reply:
        self.requests.append((machine.name, method, path))
        time.sleep(self.latency)
        bmc, login = self.of(machine), headers.get("authorization", "").encode()
        if not bmc.admits(hmac.compare_digest(login, self._authorization)):
            return 401, None
        bmc.catch_up()
        if method == "GET":
            return operations.get(bmc, path)
        write = {"POST": operations.post, "PATCH": operations.patch}.get(method)
        try:
            content = dict(json.loads(body))
        except (ValueError, TypeError):
            return 400, None
        return write(bmc, path, content, headers.get("if-match", "")) if write else (405, None)


def _headers(stream: BinaryIO) -> dict[str, str]:
    lines = iter(lambda: stream.readline().decode("latin-1").strip(), "")
    return {name.lower(): text.strip() for name, _, text in (s.partition(":") for s in lines)}


def _send(connection: socket.socket, bmc: Bmc, reply: Reply) -> None:
    status, resource = reply
    content = json.dumps(resource).encode() if isinstance(resource, dict) else resource or b""
    lines = [f"HTTP/1.1 {status} -", "Content-Type: application/json"]
    lines.append(f"ETag: {operations.etag(bmc)}")
    if location := {202: resources.TASK, 307: bmc.elsewhere + resources.ROOT}.get(status):
        lines.append(f"Location: {location}")
    if not bmc.has(Quirk.HUGE_REPLY, Quirk.TRICKLES):
        lines.append(f"Content-Length: {len(content)}")
    connection.sendall("\r\n".join([*lines, "", ""]).encode() + content)
    while bmc.has(Quirk.HUGE_REPLY):
        connection.sendall(b" " * 2**20)
    while bmc.has(Quirk.TRICKLES):
        connection.sendall(b" ")
        time.sleep(0.1)
