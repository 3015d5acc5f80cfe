"""`bmc status` and `bmc power`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from clusterctl.commands.parameters import Ipmi, Nodes
from clusterctl.context import Context
from clusterctl.duration import Duration
from clusterctl.errors import UsageError
from clusterctl.output.report import Report
from clusterctl.runs.outcome import per_node
from clusterctl.runs.plan import Plan, Work

if TYPE_CHECKING:
    from clusterctl.bmc.pacing import Pace
    from clusterctl.bmc.power import Action
    from clusterctl.runs.run import Run

NoWait = Annotated[bool, Parameter(help="Return once the BMC has accepted, without watching.")]
Emergency = Annotated[
    bool,
    Parameter(help="For a cooling failure: skip Slurm, ask once, and act on all that resolves."),
]
Batch = Annotated[
    int | None, Parameter(help="How many to power on at once. Default: safety.powerOnBatch.")
]
Stagger = Annotated[
    Duration | None, Parameter(help="The pause between batches. Default: safety.powerOnStagger.")
]
PerRack = Annotated[bool, Parameter(help="Run the racks side by side, each in its own batches.")]


def status(ctx: Context, nodes: Nodes = None, *, ipmi: Ipmi = False) -> Report:
    """Show whether machines are on or off.

    Example: clusterctl bmc status -n @rack:R02
    """
    selected = ctx.select(nodes)
    power = ctx.power(selected, ipmi=ipmi)
    view = per_node("state", "bmc", "transport")
    return ctx.read(selected, Work(lambda run: power.bmcs.each(run, power.read), view))


def on(
    ctx: Context,
    nodes: Nodes = None,
    *,
    batch: Batch = None,
    stagger: Stagger = None,
    per_rack: PerRack = False,
    no_wait: NoWait = False,
    ipmi: Ipmi = False,
) -> Plan:
    """Switch machines on, a few at a time.

    Example: clusterctl bmc power on -n @all --per-rack
    """
    return _plan(ctx, "on", nodes, no_wait, ipmi, pace=_pace(ctx, batch, stagger, per_rack))


def off(
    ctx: Context,
    nodes: Nodes = None,
    *,
    emergency: Emergency = False,
    no_wait: NoWait = False,
    ipmi: Ipmi = False,
) -> Plan:
    """Cut the power at once.

    Example: clusterctl bmc power off -n @rack:R02 --dry-run
    """
    return _plan(ctx, "off", nodes, no_wait, ipmi, emergency=emergency)


def soft(
    ctx: Context,
    nodes: Nodes = None,
    *,
    emergency: Emergency = False,
    no_wait: NoWait = False,
    ipmi: Ipmi = False,
) -> Plan:
    """Ask the operating system to shut down.

    Example: clusterctl bmc power soft -n 'exe[1-4]'
    """
    return _plan(ctx, "soft", nodes, no_wait, ipmi, emergency=emergency)


def cycle(
    ctx: Context,
    nodes: Nodes = None,
    *,
    batch: Batch = None,
    stagger: Stagger = None,
    per_rack: PerRack = False,
    no_wait: NoWait = False,
    ipmi: Ipmi = False,
) -> Plan:
    """Cut the power, and switch it on again.

    Example: clusterctl bmc power cycle -n exe0001
    """
    return _plan(ctx, "cycle", nodes, no_wait, ipmi, pace=_pace(ctx, batch, stagger, per_rack))


def reset(
    ctx: Context, nodes: Nodes = None, *, no_wait: NoWait = False, ipmi: Ipmi = False
) -> Plan:
    """Restart machines at once, without cutting the power.

    Example: clusterctl bmc power reset -n exe0001
    """
    return _plan(ctx, "reset", nodes, no_wait, ipmi)


def boot(
    ctx: Context,
    nodes: Nodes = None,
    *,
    batch: Batch = None,
    stagger: Stagger = None,
    per_rack: PerRack = False,
    no_wait: NoWait = False,
    ipmi: Ipmi = False,
) -> Plan:
    """Switch on the machines that are off, and reset the others.

    Example: clusterctl bmc power boot -n 'exe[1-4]'
    """
    return _plan(ctx, "boot", nodes, no_wait, ipmi, pace=_pace(ctx, batch, stagger, per_rack))


def _pace(ctx: Context, batch: int | None, stagger: Duration | None, per_rack: bool) -> "Pace":
    from clusterctl.bmc.pacing import Pace

    if batch is not None and batch < 1:
        raise UsageError("--batch must be at least 1")
    safety = ctx.settings.safety
    return Pace(batch or safety.power_on_batch, stagger or safety.power_on_stagger, per_rack)


def _plan(
    ctx: Context,
    action: "Action",
    nodes: str | None,
    no_wait: bool,
    ipmi: bool,
    *,
    pace: "Pace | None" = None,
    emergency: bool = False,
) -> Plan:
    from clusterctl.bmc.targets import explained

    def prepare(admitted: Sequence[str]) -> Work:
        power = ctx.power(admitted, ipmi=ipmi, emergency=emergency)
        power.pace = pace or power.pace

        def act(run: "Run") -> None:
            for node, why in power.bmcs.gaps.items():
                run.skip([node], why)
            power.switch(run, action, wait=not no_wait)

        notes = [f"Leaving out {gap}" for gap in explained(power.bmcs.gaps)]
        notes += pace.describe(len(admitted)) if pace else []
        notes += [] if action in ("off", "soft") else ctx.armed_notes(admitted)
        return Work(act, per_node("state", "changed", "verified"), notes)

    stops = action != "on"
    return Plan(
        f"power {action}",
        ctx.select(nodes),
        prepare,
        takes_down=stops,
        ends_jobs=stops,
        emergency=emergency,
    )
