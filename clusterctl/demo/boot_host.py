"""The simulated boot server: a pxesrv and a DHCP server, as files in the demo's directory."""

import shlex
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from clusterctl.demo.machines import Machine
from clusterctl.provision import service_host
from clusterctl.provision.boot import directory, fetches, server
from clusterctl.provision.dhcp import server as dhcp

ADDRESS = "127.80.255.2"
_STATIC = ".static"
_READING = (
    *(directory.SURVEY, server.LIST, service_host.LOG),
    *(fetches.END, fetches.WORDS, dhcp.READ),
)


class BootHost:
    def __init__(self, folder: Path, machines: Sequence[Machine]) -> None:
        self._root = folder / "pxesrv"
        self._dhcp = folder / "dhcpd.conf"
        self._log = folder / "boot.log"
        (self._root / "boot").mkdir(parents=True)
        for name in ("el9.ipxe", "el8.ipxe"):
            (self._root / "boot" / name).write_text("#!ipxe\n")
        self._dhcp.write_text("".join(map(_declaration, machines)))
        self._log.touch()
        self.machine = Machine("boot", "", 0, ADDRESS, "", runs_for_real=self._is_harmless)
        for machine in machines:
            machine.on_network_boot = self._serve

    def services(self) -> dict[str, Any]:
        """The Site's `services`."""
        common = {"role": "boot", "logPath": str(self._log)}
        paths = {"root": str(self._root), "bootPath": str(self._root / "boot")}
        return {
            "dhcp": common | {"configPath": str(self._dhcp)},
            "pxesrv": common | paths | {"staticSuffix": _STATIC},
            "reinstall": {"pollInterval": "1s"},
        }

    def _is_harmless(self, command: str) -> bool:
        """Only clusterctl's own scripts get real programs, and they may write only in the root."""
        with suppress(ValueError):
            words = shlex.split(command)
            match words if shlex.join(words) == command else ():
                case "sh", "-c", directory.CHANGE, "sh", path:
                    return path == str(self._root)
                case "sh", "-c", script, *_:
                    return script in _READING
        return False

    def _serve(self, machine: Machine) -> None:
        """Every script installs the machine, and that takes no time."""
        once = self._root / machine.address
        lines = [f"dhcpd: DHCPACK on {machine.address} to {_mac(machine)} via eth0"]
        if link := next(filter(Path.exists, (once, Path(f"{once}{_STATIC}"))), None):
            lines.append(f"pxesrv: {machine.address} gets {link.resolve().name}")
            once.unlink(missing_ok=True)
            machine.installed = machine.booted
        with self._log.open("a") as log:
            log.writelines(f"{time.strftime('%b %e %T')} boot {line}\n" for line in lines)


def _mac(machine: Machine) -> str:
    return "02:00:" + ":".join(f"{int(part):02x}" for part in machine.address.split("."))


def _declaration(machine: Machine) -> str:
    fields = f"hardware ethernet {_mac(machine)}; fixed-address {machine.address};"
    return f"host {machine.name} {{ {fields} }}\n"
