"""`connections`: the SSH connections that are kept open between commands."""

import msgspec

from clusterctl.commands.marks import in_person
from clusterctl.commands.parameters import Nodes
from clusterctl.context import Context
from clusterctl.nodeset import natural_order
from clusterctl.output.report import Report
from clusterctl.output.text import counted

_COLUMNS = ("host", "user", "port", "via", "transport", "state", "idleSeconds")


def list_connections(ctx: Context, nodes: Nodes = None) -> Report:
    """Show the SSH connections that are kept open: all, or those to and through some nodes.

    Example: clusterctl connections list
    """
    return _report(ctx, nodes, "{} kept.", close=False)


@in_person
def close(ctx: Context, nodes: Nodes = None) -> Report:
    """Close kept SSH connections. One that is in use closes when its command ends.

    Example: clusterctl connections close -n 'exe[1-4]'
    """
    if ctx.consent.dry_run:
        return _report(ctx, nodes, "Dry run: {} would be closed.", close=False)
    return _report(ctx, nodes, "{} closed.", close=True)


def _report(ctx: Context, nodes: str | None, summary: str, *, close: bool) -> Report:
    from clusterctl.ssh.keeper.client import kept_connections

    hosts = None if nodes is None else [ctx.ssh.node(node).host for node in ctx.select(nodes)]
    kept = kept_connections(hosts, close=close)
    names = natural_order({each.host for each in kept})
    places = {name: place for place, name in enumerate(names)}
    kept.sort(key=lambda each: places[each.host])
    return Report(
        msgspec.to_builtins(kept),
        _COLUMNS,
        names=names,
        summary=summary.format(counted(len(kept), "connection")),
    )
