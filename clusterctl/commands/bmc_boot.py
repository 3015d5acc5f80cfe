"""`bmc boot`: the override of a machine's own boot order."""

from collections.abc import Sequence
from functools import partial

from clusterctl.bmc.driver import BootTarget
from clusterctl.commands.parameters import Ipmi, Nodes
from clusterctl.context import Context
from clusterctl.output.report import Report
from clusterctl.runs.outcome import per_node
from clusterctl.runs.plan import Plan, Work

_COLUMNS = ("target", "persistent", "mode")


def show(ctx: Context, nodes: Nodes = None, *, ipmi: Ipmi = False) -> Report:
    """Show what machines will start from, where that overrides their boot order.

    Example: clusterctl bmc boot show -n @rack:R02
    """
    selected = ctx.select(nodes)
    power = ctx.power(selected, ipmi=ipmi)
    work = Work(lambda run: power.bmcs.each(run, power.show_boot), per_node(*_COLUMNS))
    return ctx.read(selected, work)


def set_target(
    ctx: Context,
    target: BootTarget,
    nodes: Nodes = None,
    *,
    persistent: bool = False,
    ipmi: Ipmi = False,
) -> Plan:
    """Choose what machines start from next time. It restarts nothing.

    Example: clusterctl bmc boot set pxe -n exe0001

    Args:
        target: What to start from. bios is the firmware's setup.
        persistent: Every time, until `bmc boot unset`.
    """
    action = f"boot from {target} {'every time' if persistent else 'once'}"
    return _plan(ctx, action, nodes, target, persistent, ipmi)


def unset(ctx: Context, nodes: Nodes = None, *, ipmi: Ipmi = False) -> Plan:
    """Let machines follow their own boot order again.

    Example: clusterctl bmc boot unset -n exe0001
    """
    return _plan(ctx, "clear the boot override", nodes, None, False, ipmi)


def _plan(
    ctx: Context,
    action: str,
    nodes: str | None,
    target: BootTarget | None,
    persistent: bool,
    ipmi: bool,
) -> Plan:
    def prepare(admitted: Sequence[str]) -> Work:
        power = ctx.power(admitted, ipmi=ipmi)
        step = partial(power.set_boot, target, persistent=persistent)
        may_expire = target and any("ipmi" in bmc.order for bmc in power.bmcs.targets.values())
        notes = ["Over IPMI, the override expires unless a restart follows within 60s."]
        view = per_node(*_COLUMNS, "verified", "transport")
        return Work(lambda run: power.bmcs.each(run, step), view, notes if may_expire else ())

    return Plan(action, ctx.select(nodes), prepare)
