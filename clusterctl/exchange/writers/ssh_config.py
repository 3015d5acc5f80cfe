"""Nodes and roles as blocks of an ssh_config file."""

import re
from collections.abc import Iterable

from clusterctl.config.model.settings import Settings
from clusterctl.exchange.exported import HEADING, Exported
from clusterctl.nodeset import is_host
from clusterctl.ssh import site_config
from clusterctl.ssh.client import Ssh
from clusterctl.ssh.command import Destination

_NAMES_A_BLOCK = 100


def ssh_config(exported: Exported, ssh: Ssh, settings: Settings) -> str:
    """A role's name is an alias, so a `proxyJump` that names roles works as it is."""
    roles = [name for name in settings.hosts if is_host(name)]
    nodes = exported.having("a name that no role has", lambda node: node.name not in roles)
    blocks = []
    for name in roles:
        own = site_config.role_options(settings.hosts[name], settings.ssh)
        blocks.append(_block([name], [*_login(name, ssh.role(name)), *own]))
    blocks += (_block([node.name], _login(node.name, ssh.node(node.name))) for node in nodes)
    names = [*roles, *(node.name for node in nodes)]
    shared = site_config.site_options(settings.ssh, ())
    for start in range(0, len(names), _NAMES_A_BLOCK):
        blocks.append(_block(names[start : start + _NAMES_A_BLOCK], shared))
    return HEADING + "".join(blocks)


def _login(name: str, to: Destination) -> list[tuple[str, object]]:
    jumps = "".join(to.proxy_jump.split())
    # A node that is itself a jump host would jump to itself for ever.
    is_jump = name in re.split("[,@:]", jumps)
    return [
        ("HostName", to.host),
        ("User", to.user and to.user.replace("\\", "\\\\")),
        ("Port", to.port),
        ("ProxyJump", "" if is_jump else jumps),
    ]


def _block(names: list[str], options: Iterable[tuple[str, object]]) -> str:
    lines = "".join(f"  {key} {value}\n" for key, value in options if value)
    return f"Host {' '.join(names)}\n{lines}"
