"""`status`: power, SSH and Slurm in one table."""

import time

from msgspec.structs import replace

from clusterctl.commands.parameters import Nodes
from clusterctl.context import Context
from clusterctl.duration import Duration
from clusterctl.errors import UsageError
from clusterctl.output.report import Report
from clusterctl.workflows.status import view
from clusterctl.workflows.status.survey import Survey

_INTERVAL = Duration("10s")


def status(
    ctx: Context,
    nodes: Nodes = None,
    *,
    watch: bool = False,
    interval: Duration = _INTERVAL,
    draw: bool = False,
) -> Report:
    """Show power, SSH, uptime and Slurm state in one table, problems first. Default: all nodes.

    Example: clusterctl status -n @rack:R02 --draw

    Args:
        watch: Keep it up to date, until Ctrl-C.
        interval: The pause between two looks of --watch.
        draw: Draw the racks, with each node coloured by its health.
    """
    if interval.seconds < 1:
        raise UsageError("--interval must be at least 1s")
    selected = ctx.select(nodes, default_all=True) or ctx.select(None)
    survey = Survey(ctx, selected)

    def look() -> Report:
        report = view.report(selected, survey.ask())
        if draw:
            report = view.drawn(report, [ctx.machines.node(name) for name in selected])
        return replace(report, again=look_later) if watch else report

    def look_later() -> Report:
        time.sleep(interval.seconds)
        return look()

    return look()
