"""`export`: write the inventory in the formats of other tools."""

from clusterctl.commands.marks import in_person
from clusterctl.commands.node import in_inventory
from clusterctl.commands.parameters import Nodes
from clusterctl.context import Context
from clusterctl.errors import UsageError
from clusterctl.exchange.exported import Exported, Group
from clusterctl.exchange.writers import addresses, groups
from clusterctl.output.report import Report

_NODE_EXPORTER_PORT = 9100


def ansible(ctx: Context, nodes: Nodes = None) -> Report:
    """Print an Ansible inventory, with attributes as variables and as groups.

    Example: clusterctl export ansible > inventory.yaml
    """
    exported = _exported(ctx, nodes)
    if ctx.settings.ssh.proxy_jump:
        exported.warn("Ansible needs the jump hosts too; see: clusterctl export ssh-config --help")
    logins = {}
    for node in exported.nodes:
        to = ctx.ssh.node(node.name)
        logins[node.name] = {
            "ansible_host": to.host if to.host != node.name else None,
            "ansible_user": to.user,
            "ansible_port": to.port,
        }
    keys = {key: key for key in exported.attribute_keys() if key != "level"}
    found = [*exported.attribute_groups(keys), *_bare_default(ctx, _configured(ctx, exported))]
    return _file(exported, groups.ansible(exported, found, logins))


def clustershell(ctx: Context, nodes: Nodes = None) -> Report:
    """Print a group file for clush and nodeset, with the same @SOURCE:GROUP names.

    Example: clusterctl export clustershell > /etc/clustershell/groups.d/clusterctl.yaml
    """
    exported = _exported(ctx, nodes)
    taken = ctx.settings.groups.sources
    keys = {key: key for key in exported.attribute_keys() if key not in taken}
    found = [*_configured(ctx, exported), *exported.attribute_groups(keys)]
    return _file(exported, groups.clustershell(exported, found))


def genders(ctx: Context, nodes: Nodes = None) -> Report:
    """Print a genders file, for pdsh and nodeattr.

    Example: clusterctl export genders > /etc/genders
    """
    exported = _exported(ctx, nodes)
    return _file(exported, groups.genders(exported, _bare_default(ctx, _configured(ctx, exported))))


def hosts(ctx: Context, nodes: Nodes = None) -> Report:
    """Print lines for /etc/hosts, for nodes and their BMCs.

    Example: clusterctl export hosts > /etc/dnsmasq.hosts
    """
    exported = _exported(ctx, nodes)
    return _file(exported, addresses.hosts(exported, ctx.machines.host, ctx.names.bmc))


@in_person
def ssh_config(ctx: Context, nodes: Nodes = None) -> Report:
    """Print ssh_config blocks, so that ssh, scp and rsync reach nodes and roles by name.

    Example: clusterctl export ssh-config > ~/.ssh/cluster.conf
    """
    from clusterctl.exchange.writers.ssh_config import ssh_config

    exported = _exported(ctx, nodes)
    return _file(exported, ssh_config(exported, ctx.ssh, ctx.settings))


def dhcpd(ctx: Context, nodes: Nodes = None) -> Report:
    """Print host declarations for ISC dhcpd.

    Example: clusterctl export dhcpd > /etc/dhcp/nodes.conf
    """
    exported = _exported(ctx, nodes)
    return _file(exported, addresses.dhcpd(exported))


def dnsmasq(ctx: Context, nodes: Nodes = None) -> Report:
    """Print dhcp-host lines for dnsmasq.

    Example: clusterctl export dnsmasq > /etc/dnsmasq.d/nodes.conf
    """
    exported = _exported(ctx, nodes)
    return _file(exported, addresses.dnsmasq(exported))


def prometheus(
    ctx: Context, nodes: Nodes = None, *, port: int | None = None, bmc: bool = False
) -> Report:
    """Print targets for Prometheus's file_sd_configs, with attributes as labels.

    Example: clusterctl export prometheus > /etc/prometheus/nodes.json

    Args:
        port: The exporter's port. Default: 9100, and none with --bmc.
        bmc: List the BMCs, for an IPMI or Redfish exporter.
    """
    if port is not None and not 0 < port < 2**16:
        raise UsageError("--port takes a number from 1 to 65535")
    exported = _exported(ctx, nodes)
    target = ctx.machines.bmc if bmc else lambda name: ctx.ssh.node(name).host
    targets = {node.name: target(node.name) for node in exported.nodes}
    default_port = None if bmc else _NODE_EXPORTER_PORT
    return _file(exported, groups.prometheus(exported, targets, port or default_port))


def _exported(ctx: Context, nodes: str | None) -> Exported:
    known = ctx.machines.inventory.nodes
    if not known:
        raise UsageError("there is no inventory to export; see: clusterctl import --help")
    names = in_inventory(ctx, ctx.select(nodes, default_all=True))
    if nodes is None and len(names) < len(known):
        ctx.console.warn(f"$CLUSTERCTL_NODES limits this to {len(names)} of {len(known)} nodes.")
    return Exported([known[name] for name in names], ctx.console.warn)


def _configured(ctx: Context, exported: Exported) -> list[Group]:
    """The Cluster's groups, as far as they hold exported nodes."""
    names = {node.name for node in exported.nodes}
    found = []
    for name, source in ctx.settings.groups.sources.items():
        if source.attribute:
            found += exported.attribute_groups({name: source.attribute})
        elif source.static is None:
            exported.warn(f'Left out, as its groups change: the source "{name}"')
        for group in source.static or ():
            members = [node for node in ctx.selector.select(f"@{name}:{group}") if node in names]
            found += [Group(name, group, members)] * bool(members)
    return found


def _bare_default(ctx: Context, found: list[Group]) -> list[Group]:
    default = ctx.settings.groups.default_source
    return [group._replace(source="") if group.source == default else group for group in found]


def _file(exported: Exported, content: str) -> Report:
    names = [node.name for node in exported.nodes]
    return Report({"content": content}, text=lambda: content, names=names)
