"""`bmc status` and `bmc power`."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

from clusterctl.commands.parameters import Nodes
from clusterctl.context import Context
from clusterctl.output.report import Report
from clusterctl.runs.outcome import per_node
from clusterctl.runs.plan import Plan, Work

if TYPE_CHECKING:
    from clusterctl.bmc.power import Action
    from clusterctl.runs.run import Run


def status(ctx: Context, nodes: Nodes = None) -> Report:
    """Show whether machines are on or off.

    Example: clusterctl bmc status -n @rack:R02
    """
    selected = ctx.select(nodes)
    power = ctx.power(selected)

    def act(run: "Run") -> None:
        run.each(selected, power.read, limit=ctx.settings.bmc.redfish.max_concurrent)

    return ctx.read(selected, Work(act, per_node("state", "bmc")))


def on(ctx: Context, nodes: Nodes = None) -> Plan:
    """Switch machines on.

    Example: clusterctl bmc power on -n @rack:R02
    """
    return _plan(ctx, "on", nodes)


def off(ctx: Context, nodes: Nodes = None) -> Plan:
    """Cut the power at once.

    Example: clusterctl bmc power off -n @rack:R02 --dry-run
    """
    return _plan(ctx, "off", nodes)


def soft(ctx: Context, nodes: Nodes = None) -> Plan:
    """Ask the operating system to shut down.

    Example: clusterctl bmc power soft -n 'exe[1-4]'
    """
    return _plan(ctx, "soft", nodes)


def cycle(ctx: Context, nodes: Nodes = None) -> Plan:
    """Cut the power, and switch it on again.

    Example: clusterctl bmc power cycle -n exe0001
    """
    return _plan(ctx, "cycle", nodes)


def reset(ctx: Context, nodes: Nodes = None) -> Plan:
    """Restart machines at once, without cutting the power.

    Example: clusterctl bmc power reset -n exe0001
    """
    return _plan(ctx, "reset", nodes)


def _plan(ctx: Context, action: "Action", nodes: str | None) -> Plan:
    def prepare(admitted: Sequence[str]) -> Work:
        step = partial(ctx.power(admitted).change, action)

        def act(run: "Run") -> None:
            run.each(admitted, step, limit=ctx.settings.bmc.redfish.max_concurrent)

        return Work(act, per_node("state", "changed", "verified"))

    stops = action != "on"
    return Plan(f"power {action}", ctx.select(nodes), prepare, takes_down=stops, ends_jobs=stops)
