"""The site's BMCs, and what all connections to them share. Each transport loads on first use."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from functools import cached_property
from typing import TYPE_CHECKING

from clusterctl.bmc import targets
from clusterctl.bmc.access import Bmcs, Opener
from clusterctl.bmc.driver import Transport
from clusterctl.bmc.memory import Memory
from clusterctl.bmc.targets import Target
from clusterctl.config.model.bmc import Bmc
from clusterctl.errors import ConfigError
from clusterctl.nodes.machines import Machines
from clusterctl.secrets.store import Secrets

if TYPE_CHECKING:
    from clusterctl.bmc.pins import Pins
    from clusterctl.bmc.redfish.tls import Connector, Dial
    from clusterctl.bmc.shell import Launch, Shell
    from clusterctl.ssh.client import Ssh


class BmcNetwork:
    def __init__(
        self,
        settings: Bmc,
        machines: Machines,
        secrets: Secrets,
        pins: Callable[[], "Pins"],
        ssh: Callable[[], "Ssh"],
    ) -> None:
        self._settings = settings
        self._machines = machines
        self._secrets = secrets
        self._pins = pins
        self._ssh = ssh
        self._cleanup = ExitStack()

    def close(self) -> None:
        self._cleanup.close()

    def of(
        self, nodes: Sequence[str], only: Transport | None = None, *, emergency: bool = False
    ) -> Bmcs:
        """These nodes' BMCs. One gap stops everything, unless it is an emergency."""
        found, gaps = targets.resolve(
            nodes, self._machines, self._settings, self._secrets.login, only
        )
        if gaps and not (emergency and found):
            raise ConfigError(*targets.explained(gaps))
        openers: dict[Transport, Opener] = {}
        if redfish := [target for target in found.values() if "redfish" in target.order]:
            openers["redfish"] = self._redfish(redfish)
            self._pins().must_record = not emergency
        if any("ipmi" in target.order for target in found.values()):
            openers["ipmi"] = self._ipmi()
        return Bmcs(found, gaps, self._settings, openers, emergency=emergency)

    def without_logins(self, nodes: Sequence[str]) -> dict[str, Target]:
        found, gaps = targets.resolve(nodes, self._machines, self._settings, None)
        if gaps:
            raise ConfigError(*targets.explained(gaps))
        return found

    @cached_property
    def connector(self) -> "Connector":
        from clusterctl.bmc.redfish.tls import Connector

        redfish = self._settings.redfish
        dial = self._dial_through(redfish.via) if redfish.via else None
        return Connector(redfish, self._pins(), dial)

    def pinger(self) -> Callable[[Target, Transport], None]:
        """Raises Unreachable unless the BMC answers on that transport's port."""
        from clusterctl.bmc import ping

        connector, ipmi, shell = self.connector, self._settings.ipmi, self._shell

        def ask(target: Target, transport: Transport) -> None:
            if transport == "redfish":
                connector.reach(target).close()
            elif ipmi.via:
                ping.ipmi_from(shell, target.host, ipmi.port)
            else:
                ping.ipmi_from_here(target.host, ipmi.port)

        return ask

    @cached_property
    def _memory(self) -> Memory:
        memory = Memory.load()
        self._cleanup.callback(memory.save)
        return memory

    def _redfish(self, bmcs: Sequence[Target]) -> Opener:
        from clusterctl.bmc.redfish.driver import RedfishDriver
        from clusterctl.bmc.redfish.session import Session

        connector, memory = self.connector, self._memory
        for target in bmcs:
            connector.prepare(target)
        return lambda to, turn, trial: RedfishDriver(Session(to, turn, trial, connector), memory)

    def _ipmi(self) -> Opener:
        from clusterctl.bmc.ipmi.driver import IpmiDriver, Tools

        tools = Tools(self._settings.ipmi, self._shell, self._memory)
        return lambda to, turn, trial: IpmiDriver(to, turn, trial, tools)

    @cached_property
    def _shell(self) -> "Shell":
        from clusterctl.bmc.shell import Shell, launch_here

        role = self._settings.ipmi.via
        shell = Shell(self._launch_on(role) if role else launch_here, role or "this machine")
        self._cleanup.callback(shell.close)
        return shell

    def _launch_on(self, role: str) -> "Launch":
        from clusterctl.ssh.command import Command

        ssh = self._ssh()
        host = ssh.role(role)

        def launch(script: Iterable[bytes], output: Callable[[bytes], None]) -> None:
            def sink(stream: str, chunk: bytes) -> None:
                if stream == "stdout":
                    output(chunk)

            ssh.execute(host, Command.of(["sh"], stdin=script), sink)

        return launch

    def _dial_through(self, role: str) -> "Dial":
        ssh = self._ssh()
        host = ssh.role(role)
        return lambda address, seconds: ssh.forward(host, *address, seconds)
