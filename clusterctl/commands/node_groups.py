"""`node groups` and `node attrs`: what nodes can be selected by."""

from collections import defaultdict
from typing import Annotated

from cyclopts import Parameter

from clusterctl.commands.node import in_inventory
from clusterctl.context import Context
from clusterctl.errors import UsageError, suggestion
from clusterctl.nodes.membership import Membership
from clusterctl.nodeset import fold, natural_order
from clusterctl.output.report import Report

# $CLUSTERCTL_NODES does not narrow these lists: they are how one finds out what to set it to.
Among = Annotated[str | None, Parameter(name=("--nodes", "-n"), help="Only look at these nodes.")]


def groups(ctx: Context, nodes: Among = None, *, source: str | None = None) -> Report:
    """List every group with its nodes, or the groups that some nodes are in.

    Example: clusterctl node groups exe0001

    Args:
        source: Only this source, which may also be slurm or last.
    """
    membership = Membership(ctx.groups, ctx.selector, remote=True, only=source)
    if nodes is None:
        rows = [
            {"group": group, "count": len(members), "nodes": fold(members)}
            for group, members in membership.every_group()
        ]
        return Report(rows, names=[str(row["group"]) for row in rows])
    found = membership.of(in_inventory(ctx, ctx.select(nodes)))
    return Report(
        [{"node": node, "groups": its_groups} for node, its_groups in found.items()],
        names=list(dict.fromkeys(group for each in found.values() for group in each)),
    )


def attrs(ctx: Context, key: str | None = None, /, *, nodes: Among = None) -> Report:
    """List the attributes in use, or the values of one with their nodes.

    Example: clusterctl node attrs rack

    Args:
        key: The attribute.
    """
    found: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    every = ctx.machines.inventory.nodes
    for name in every if nodes is None else in_inventory(ctx, ctx.select(nodes)):
        for attribute, value in ctx.machines.node(name).attributes.items():
            if value:
                found[attribute][value].append(name)
    if key is None:
        rows = [
            {"key": k, "count": sum(map(len, found[k].values())), "values": natural_order(found[k])}
            for k in sorted(found)
        ]
        return Report(rows, names=sorted(found))
    if key not in found:
        raise UsageError(f'no node has the attribute "{key}"{suggestion(key, found)}')
    values = natural_order(found[key])
    return Report(
        [{"value": v, "count": len(found[key][v]), "nodes": fold(found[key][v])} for v in values],
        names=values,
    )
