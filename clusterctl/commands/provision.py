"""`provision`, and `rollout reinstall`."""

from typing import Annotated

from cyclopts import Parameter

from clusterctl.commands.boot import BootPath
from clusterctl.commands.parameters import Nodes
from clusterctl.commands.rollout import Rolling
from clusterctl.context import Context
from clusterctl.output.report import Report
from clusterctl.runs.plan import Plan
from clusterctl.workflows.reinstall import at_once, overview
from clusterctl.workflows.reinstall.account import Order

KeepHostKeys = Annotated[bool, Parameter(help="The installation restores the nodes' host keys.")]


def reinstall(
    ctx: Context,
    nodes: Nodes = None,
    *,
    boot_path: BootPath = None,
    no_reset: bool = False,
    keep_host_keys: KeepHostKeys = False,
    wait: bool = False,
) -> Plan:
    """Arm nodes, and boot them from the network once.

    Example: clusterctl provision reinstall -n @rack:R02 --wait

    Args:
        no_reset: Prepare everything, and leave the restart to somebody else.
        wait: Follow each node to its new installation, trust it, push its secrets and run cinc.
    """
    order = Order(boot_path, no_reset, keep_host_keys, wait)
    return Plan(
        "reinstall at the next boot" if no_reset else "reinstall",
        ctx.select(nodes),
        lambda admitted: at_once.reinstalling(ctx, admitted, order),
        takes_down=True,
        ends_jobs=not no_reset,
    )


def wait(ctx: Context, nodes: Nodes = None) -> Plan:
    """Do what --wait does, for nodes whose reinstall has already started.

    Example: clusterctl provision wait -n @rack:R02
    """
    return Plan("finish reinstall", ctx.select(nodes), lambda own: at_once.waiting(ctx, own))


def status(ctx: Context, nodes: Nodes = None) -> Report:
    """Show how far nodes have come. Without -n: all that are armed or unfinished.

    Example: clusterctl provision status -n @rack:R02
    """
    return overview.status(ctx, ctx.select_if_given(nodes))


def rollout(
    ctx: Context,
    nodes: Nodes = None,
    *,
    rolling: Rolling,
    boot_path: BootPath = None,
    keep_host_keys: KeepHostKeys = False,
) -> Plan:
    """Reinstall each node while it has no jobs, and return it to service when it is configured.

    Example: clusterctl rollout reinstall -n @rack:R02 --reason 'EL 9.6' --batch 4 --canary 1
    """
    parameters = {"bootPath": boot_path, "keepHostKeys": keep_host_keys}
    description = f"reinstall from {boot_path}" if boot_path else "reinstall"
    return rolling.plan(ctx, nodes, "reinstall", description, parameters, restarts=True)
