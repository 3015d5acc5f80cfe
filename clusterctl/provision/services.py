"""Builds the parts of provisioning for one context, each on first use."""

from collections.abc import Callable, Sequence
from functools import cached_property

from clusterctl.config.model.settings import Settings
from clusterctl.errors import ClusterctlError, ConfigError, Unreachable
from clusterctl.nodes.machines import Machines
from clusterctl.provision.addresses import Addresses
from clusterctl.provision.boot.changes import describe
from clusterctl.provision.boot.layouts import GrubLinks, IpxeScripts, Layout, PxesrvLinks
from clusterctl.provision.boot.rules import BootRules
from clusterctl.provision.boot.server import BootServer
from clusterctl.provision.cinc import Cinc
from clusterctl.provision.dhcp.server import DhcpServer
from clusterctl.provision.service_host import ServiceHost
from clusterctl.ssh.client import Ssh


class Provisioning:
    def __init__(
        self,
        context: str,
        settings: Settings,
        machines: Machines,
        select: Callable[[str], list[str]],
        ssh: Ssh,
    ) -> None:
        self._context = context
        self._services = settings.services
        self._command_timeout = settings.fanout.command_timeout
        self._machines = machines
        self._ssh = ssh
        self.rules = BootRules(settings.boot_paths, machines, select)

    @cached_property
    def cinc(self) -> Cinc:
        limit = self._command_timeout
        return Cinc(self._ssh, self._services.cinc, limit.seconds if limit else None)

    @cached_property
    def dhcp(self) -> DhcpServer:
        settings = self._services.dhcp
        return DhcpServer(ServiceHost(self._ssh, "dhcp", settings.role), settings, self._context)

    @cached_property
    def addresses(self) -> Addresses:
        """Never from the cache: a stale address would arm another machine."""
        has_dhcp = self._services.dhcp.role
        return Addresses(self._machines, (lambda: self.dhcp.declarations) if has_dhcp else None)

    @cached_property
    def layouts(self) -> list[Layout]:
        """Of the boot servers that the site has. `boot` and a reinstall use the first."""
        services = self._services
        configured = (
            services.pxesrv.role and PxesrvLinks(services.pxesrv),
            services.http.ipxe_path and IpxeScripts(services.http),
            services.tftp.role and GrubLinks(services.tftp),
        )
        return [layout for layout in configured if isinstance(layout, Layout)]

    @cached_property
    def boot(self) -> BootServer:
        if not self.layouts:
            raise ConfigError(
                "the site has no boot server; set services.pxesrv.role, "
                "or services.http.role and ipxePath, or services.tftp.role"
            )
        return self.server(self.layouts[0])

    @cached_property
    def grub(self) -> BootServer:
        return self.server(GrubLinks(self._services.tftp))

    def armed_notes(self, nodes: Sequence[str]) -> list[str]:
        """For the preview of a power-on or a restart, which a dead boot server must not stop."""
        notes: list[str] = []
        silent: set[str] = set()
        for layout in (each for each in self.layouts if each.role not in silent):
            try:
                notes += describe(self.server(layout).armed(nodes), "ARMED: a network boot runs")
            except ClusterctlError as error:
                if isinstance(error, Unreachable):
                    silent.add(layout.role)
                notes.append(f"services.{layout.service} did not tell who is armed: {error}")
        return notes

    def server(self, layout: Layout) -> BootServer:
        if not layout.directory.startswith("/"):
            raise ConfigError(f"services.{layout.service}: {layout.directory} must be absolute")
        host = ServiceHost(self._ssh, layout.service, layout.role)
        return BootServer(layout, host, self.addresses)
