"""A configured tunnel, as arguments for sshuttle."""

import ipaddress
import re
import shlex
import socket
from collections.abc import Mapping, Sequence
from contextlib import suppress

from clusterctl.config.model.settings import Workstation
from clusterctl.config.model.tunnels import Tunnel
from clusterctl.errors import ConfigError, suggestion
from clusterctl.nodeset import is_host
from clusterctl.ssh.route import Route

# These would replace the site's trust settings, or take the process out of our sight.
_OURS = ("--ssh-cmd", "--remote", "--daemon", "--pidfile", "--syslog")
_OURS_SHORT = re.compile(r"-[vHN]*[erD]|@")
_PLACEHOLDER = re.compile(r"\{([^{}]*)\}")


class Routes:
    """What a tunnel carries, with every name resolved. Only starting it needs the excludes."""

    def __init__(
        self, name: str, tunnel: Tunnel, networks: Mapping[str, str], workstation: Workstation
    ) -> None:
        self._path = f"tunnels.{name}"
        self._tunnel = tunnel
        self._networks = networks
        self._facts = {
            "workstation.host": workstation.host,
            **{f"workstation.addresses.{key}": text for key, text in workstation.addresses.items()},
        }
        self.subnets = [self._subnet(text) for text in tunnel.subnets]

    def _subnet(self, text: str) -> str:
        if subnet := _network(self._networks.get(text, text)):
            return subnet
        problem = f'"{text}" is neither a CIDR nor the name of one under networks'
        raise ConfigError(f"{self._path}.subnets: {problem}{suggestion(text, self._networks)}")

    def _exclude(self, text: str) -> str:
        filled = _PLACEHOLDER.sub(self._fact, self._networks.get(text, text))
        if excluded := _network(filled) or (is_host(filled) and filled):
            return excluded
        raise ConfigError(f'{self._path}.excludes: "{filled}" is neither a network nor a host')

    def _fact(self, placeholder: re.Match[str]) -> str:
        if not (text := self._facts.get(placeholder[1])):
            raise ConfigError(f"{self._path}.excludes: the Workstation sets no {placeholder[0]}")
        return text

    def arguments(self) -> list[str]:
        tunnel = self._tunnel
        for option in tunnel.options:
            flag = option.partition("=")[0]
            is_long = flag.startswith("--") and any(ours.startswith(flag) for ours in _OURS)
            if is_long or _OURS_SHORT.match(option):
                raise ConfigError(f'{self._path}.options: "{option}" is for clusterctl to decide')
        return [
            *self.subnets,
            *(f"--exclude={self._exclude(text)}" for text in tunnel.excludes),
            *(["--dns"] if tunnel.dns else []),
            *([f"--method={tunnel.method}"] if tunnel.method else []),
            *tunnel.options,
        ]


def _network(text: str) -> str | None:
    try:
        return str(ipaddress.ip_network(text, strict=False))
    except ValueError:
        return None


def connection_arguments(openssh_argv: Sequence[str], route: Route) -> list[str]:
    """sshuttle adds the host and `--` itself, and must not capture its own connection."""
    *client, _, host = openssh_argv
    while route.via:
        route = route.via
    found = []
    if not route.enabled("proxycommand"):
        with suppress(OSError, UnicodeError):
            found = socket.getaddrinfo(route.hostname, None, type=socket.SOCK_STREAM)
    addresses = sorted({str(each[4][0]) for each in found})
    spared = [f"[{address}]" if ":" in address else address for address in addresses]
    excludes = [f"--exclude={address}:{route.port}" for address in spared]
    return [*excludes, f"--ssh-cmd={shlex.join(client)}", f"--remote={host}"]
