"""`dns`: whether names and addresses agree."""

from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

from msgspec.structs import replace

from clusterctl.commands.marks import in_person
from clusterctl.commands.parameters import Nodes
from clusterctl.context import Context
from clusterctl.errors import ConfigError, Failed
from clusterctl.nodeset import NodeSetError, ip_address
from clusterctl.output.report import Report
from clusterctl.runs.fanout import Attempt, Step
from clusterctl.runs.outcome import View, per_node
from clusterctl.runs.plan import Work

if TYPE_CHECKING:
    from clusterctl.runs.run import Run


def lookup(ctx: Context, nodes: Nodes = None, *, bmc: bool = False) -> Report:
    """Check nodes' names against their reverse records and the inventory.

    Example: clusterctl dns lookup -n @rack:R02 --bmc

    Args:
        bmc: Check the names of their BMCs.
    """
    from clusterctl.provision.name_checks import NameChecks

    selected, checks = ctx.select(nodes), NameChecks(ctx.settings.services.dns)
    wanted = {node: _bmc(ctx, node) if bmc else _host(ctx, node) for node in selected}

    def step(attempt: Attempt) -> None:
        name, address = wanted[attempt.node]
        if not name:
            raise Failed("no naming rule and no bmcAddress names its BMC")
        checks.host(name, address, attempt.details)

    return _ask(ctx, selected, step, per_node("name", "addresses", "reverse"))


def _host(ctx: Context, node: str) -> tuple[str | None, str]:
    return ctx.machines.host(node), ctx.machines.node(node).address


def _bmc(ctx: Context, node: str) -> tuple[str | None, str]:
    name = ctx.machines.bmc(node)
    if name and ip_address(name):
        return ctx.names.bmc(node) or name, name
    return name, ""


@in_person
def aliases(ctx: Context, *names: str) -> Report:
    """Show which machines the site's service names lead to.

    Example: clusterctl dns aliases

    Args:
        names: Look these up, not services.dns.aliases.
    """
    from clusterctl.provision.name_checks import NameChecks

    settings = ctx.settings.services.dns
    if not (wanted := list(dict.fromkeys(names or settings.aliases))):
        raise ConfigError("services.dns.aliases lists no name; give some as arguments")
    checks = NameChecks(settings)
    view = per_node("target", "addresses", "reverse", "nodes")
    report = _ask(ctx, wanted, lambda attempt: checks.alias(attempt.node, attempt.details), view)
    rows = [
        {"name": row.pop("node"), **row, "nodes": _machines(ctx, row.get("reverse", []))}
        for row in report.rows
    ]
    return replace(report, data=rows, columns=("name", *report.columns[1:]), names=wanted)


def _machines(ctx: Context, hosts: Sequence[str]) -> list[str]:
    found = []
    for host in hosts:
        with suppress(NodeSetError):
            found.append(ctx.machines.canonical(host))
    return list(filter(ctx.machines.knows, dict.fromkeys(found)))


def _ask(ctx: Context, names: Sequence[str], step: Step, view: View) -> Report:
    def act(run: "Run") -> None:
        run.each(names, step, limit=ctx.settings.services.dns.max_concurrent)

    return ctx.read(names, Work(act, view))
