"""`node`: look nodes up in the inventory."""

from clusterctl import nodeset
from clusterctl.commands.parameters import Nodes
from clusterctl.context import Context
from clusterctl.errors import UsageError, suggestion
from clusterctl.nodes.machines import Machines
from clusterctl.nodeset import fold, natural_order
from clusterctl.output.report import Report, Row
from clusterctl.output.table import cell


def list_nodes(ctx: Context, nodes: Nodes = None) -> Report:
    """List nodes with their names, places and attributes. Default: all of them.

    Example: clusterctl node list -n @rack:R02 -o wide
    """
    rows = [
        _row(ctx.machines, name) for name in in_inventory(ctx, ctx.select(nodes, default_all=True))
    ]
    hint = "" if rows else "There is no inventory. Start one with config init, or with import."
    return Report(rows, ("node", "host", "bmc", "rack", "level", "address"), summary=hint)


def in_inventory(ctx: Context, names: list[str]) -> list[str]:
    known = ctx.machines.inventory.nodes
    if known and (unknown := [name for name in names if name not in known]):
        raise UsageError(f"not in the inventory: {fold(unknown)}")
    return names


def _row(machines: Machines, name: str) -> Row:
    node = machines.node(name)
    return {
        "node": name,
        "host": machines.host(name),
        "bmc": machines.bmc(name),
        "rack": node.rack or None,
        "level": node.level or None,
        "address": node.address or None,
        "cid": node.cid or None,
        "macs": list(node.macs),
        "bootPath": node.boot_path or None,
        "attributes": node.attributes,
    }


def describe(ctx: Context, nodes: Nodes = None) -> Report:
    """Show everything that the configuration says about some nodes.

    Example: clusterctl node describe exe0001
    """
    from clusterctl.nodes.membership import Membership

    names = in_inventory(ctx, ctx.select(nodes))
    groups = Membership(ctx.groups, ctx.selector, remote=False).of(names)
    rows = [_row(ctx.machines, name) | {"groups": groups[name]} for name in names]
    return Report(rows, text=lambda: "\n".join(map(_description, rows)))


def _description(row: Row) -> str:
    facts = {key: cell(value) for key, value in row.items() if value}
    facts |= {key: " ".join(map(cell, row[key])) for key in ("macs", "groups") if row[key]}
    return "".join(f"{key + ':':12}{text}\n" for key, text in facts.items())


def fqdn(ctx: Context, nodes: Nodes = None, *, bmc: bool = False) -> Report:
    """Print the host name of each node, one a line.

    Example: clusterctl node fqdn 'exe[1-4]' --bmc

    Args:
        bmc: Print the name or address of its BMC instead.
    """
    key, name_of = ("bmc", ctx.machines.bmc) if bmc else ("host", ctx.machines.host)
    found = {node: name_of(node) or "" for node in ctx.select(nodes)}
    if nameless := [node for node, name in found.items() if not name]:
        raise UsageError(f"no naming rule and no bmcAddress gives a BMC for {fold(nameless)}")
    return Report(
        [{"node": node, key: name} for node, name in found.items()],
        ("node", key),
        text=lambda: "".join(f"{name}\n" for name in found.values()),
        names=list(found.values()),
    )


def rack(ctx: Context, nodes: Nodes = None, *, draw: bool = False) -> Report:
    """Show the racks that hold some nodes, some racks by name, or all racks.

    Example: clusterctl node rack exe0001 --draw

    Args:
        draw: Draw each rack from the front, with its nodes by level.
    """
    racks = ctx.machines.inventory.by_attribute("rack")
    wanted = natural_order(_racks_meant(ctx, ctx.expression(nodes), racks))
    rows = [{"rack": r, "nodes": fold(racks[r]), "count": len(racks[r])} for r in wanted]
    names = [name for r in wanted for name in racks[r]]
    if not draw:
        return Report(rows, names=names)
    from clusterctl.nodes.elevation import elevation

    return Report(rows, text=lambda: elevation(map(ctx.machines.node, names)), names=names)


def _racks_meant(ctx: Context, expression: str | None, racks: dict[str, list[str]]) -> set[str]:
    if not racks:
        raise UsageError("no node of the inventory has a rack")
    if expression is None:
        return set(racks)
    if expression in racks:
        return {expression}
    if (named := set(nodeset.expand(expression))) and named <= racks.keys():
        return named
    names = ctx.select(expression)
    if unknown := [name for name in names if not ctx.machines.knows(name)]:
        hint = suggestion(unknown[0], racks)
        raise UsageError(f"neither a rack nor in the inventory: {fold(unknown)}{hint}")
    if homeless := [name for name in names if not ctx.machines.node(name).rack]:
        if len(homeless) == len(names):
            raise UsageError(f"the inventory gives no rack for {fold(homeless)}")
        ctx.console.note(f"In no rack: {fold(homeless)}")
    return {ctx.machines.node(name).rack for name in names} - {""}


def select(
    ctx: Context, nodes: Nodes = None, *, expand: bool = False, count: bool = False
) -> Report:
    """Print the node set that an expression comes to.

    Example: clusterctl node select '@rack:R02!exe1' --count

    Args:
        expand: Print one name a line.
        count: Print how many there are.
    """
    if expand and count:
        raise UsageError("give --expand or --count, not both")
    expression = ctx.expression(nodes)
    names = ctx.select(None) if expression is None else ctx.selector.select(expression)
    return node_set_report(names, expand=expand, count=count)


def node_set_report(names: list[str], *, expand: bool, count: bool) -> Report:
    """A bare set, bare names or a bare count, ready for $(...)."""
    if count:
        return Report(len(names), text=lambda: f"{len(names)}\n", names=names)
    if expand:
        return Report(names, text=lambda: "".join(f"{name}\n" for name in names), names=names)
    return Report(names, text=lambda: f"{fold(names)}\n", names=names)
