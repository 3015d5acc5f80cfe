"""The site's BMCs, and what all connections to them share. Each transport loads on first use."""

from collections.abc import Callable, Sequence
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
    from clusterctl.bmc.redfish.tls import Connector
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

        return Connector(self._settings.redfish, self._pins())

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
        from clusterctl.bmc.driver import Driver, Unavailable

        def unavailable(*_: object) -> Driver:
            raise Unavailable("IPMI is not supported")

        return unavailable
