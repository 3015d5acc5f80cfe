"""The Redfish service of the simulated BMCs."""

import base64
import hmac
import json
import socket
import ssl
import time
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from typing import Any

from clusterctl.demo.machines import Machine

SYSTEM = "/redfish/v1/Systems/1"
_RESET = f"{SYSTEM}/Actions/ComputerSystem.Reset"
_RESET_TYPES = ("On", "ForceOff", "GracefulShutdown", "ForceRestart", "PowerCycle")

Reply = tuple[int, dict[str, Any] | None]


class BmcServer:
    def __init__(self, certificate: Path, username: str, password: str) -> None:
        self._tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self._tls.load_cert_chain(certificate)
        self._authorization = b"Basic " + base64.b64encode(f"{username}:{password}".encode())
        self.latency = 0.0
        self.requests: list[tuple[str, str, str]] = []
        """The node, method and path of each request."""

    def serve(self, connection: socket.socket, machine: Machine) -> None:
        with self._tls.wrap_socket(connection, server_side=True) as secured:
            _Handler(secured, self, machine)

    def answer(self, machine: Machine, method: str, path: str, login: str, body: bytes) -> Reply:
        self.requests.append((machine.name, method, path))
        time.sleep(self.latency)
        if not hmac.compare_digest(login.encode(), self._authorization):
            return 401, None
        if (method, path) == ("POST", _RESET):
            return _reset(machine, json.loads(body).get("ResetType"))
        if (method, path) == ("PATCH", SYSTEM):
            boot = json.loads(body)["Boot"]
            machine.boot_target = boot.get("BootSourceOverrideTarget")
            machine.boot_persistent = boot["BootSourceOverrideEnabled"] == "Continuous"
            return 204, None
        resource = _resources(machine).get(path.rstrip("/")) if method == "GET" else None
        return (200, resource) if resource else (404, None)


def _resources(machine: Machine) -> dict[str, dict[str, Any]]:
    reset = {"target": _RESET, "ResetType@Redfish.AllowableValues": _RESET_TYPES}
    return {
        "/redfish/v1": {"Systems": {"@odata.id": "/redfish/v1/Systems"}},
        "/redfish/v1/Systems": {"Members": [{"@odata.id": SYSTEM}]},
        SYSTEM: {
            "@odata.id": SYSTEM,
            "PowerState": "On" if machine.powered else "Off",
            "Boot": {
                "BootSourceOverrideTarget": machine.boot_target or "None",
                "BootSourceOverrideEnabled": "Continuous" if machine.boot_persistent else "Once",
            },
            "Actions": {"#ComputerSystem.Reset": reset},
        },
    }


def _reset(machine: Machine, reset_type: str) -> Reply:
    if reset_type not in _RESET_TYPES:
        return 400, None
    if reset_type != "On":
        machine.power_off()
    if reset_type not in ("ForceOff", "GracefulShutdown"):
        machine.power_on()
    return 204, None


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    wbufsize = -1

    def __init__(self, connection: socket.socket, bmc: BmcServer, machine: Machine) -> None:
        self._bmc = bmc
        self._machine = machine
        super().__init__(connection, ("", 0), None)  # type: ignore[arg-type]

    def _respond(self) -> None:
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        login = self.headers.get("Authorization", "")
        status, resource = self._bmc.answer(self._machine, self.command, self.path, login, body)
        content = json.dumps(resource).encode() if resource else b""
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_POST = do_PATCH = _respond  # noqa: N815

    def log_message(self, format: str, *args: Any) -> None:
        pass
