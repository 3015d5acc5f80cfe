"""`provision status`: where each node stands, from the boot server, its BMC and the node itself."""

from collections.abc import Sequence

from clusterctl.bmc.power import Power
from clusterctl.context import Context
from clusterctl.errors import ConfigError, Refused, UsageError, blaming
from clusterctl.nodeset import natural_order
from clusterctl.output.report import Report
from clusterctl.output.times import local_time
from clusterctl.provision.boot.fetches import fetched_since
from clusterctl.runs.fanout import Attempt
from clusterctl.runs.plan import Work
from clusterctl.runs.run import Run
from clusterctl.workflows.reinstall import account
from clusterctl.workflows.reinstall.freshness import Inspector, Sighting
from clusterctl.workflows.reinstall.records import Record, Records, Stage


def status(ctx: Context, selected: Sequence[str] | None) -> Report:
    server, store = ctx.provisioning.boot, Records(ctx.name)
    armed = server.armed(selected or ctx.machines.inventory.nodes)
    records = {node: found for node in selected or store.nodes() if (found := store.get(node))}
    unfinished = {node for node, record in records.items() if record.stage is not Stage.DONE}
    if not (nodes := selected or natural_order(unfinished.union(armed))):
        return Report([], summary="No node is armed or being reinstalled.")
    marks = {node: mark for node in unfinished if (mark := records[node].mark)}
    fetched = fetched_since(server, marks)
    power = _power(ctx, nodes)
    inspector = Inspector(ctx.ssh, ctx.settings.services.reinstall, ctx.settings.fanout.max)

    def step(attempt: Attempt) -> None:
        node, record = attempt.node, records.get(attempt.node)
        if record and record.stage.is_open:
            seen = inspector.look(node, record)
            stage, detail = _stage(record, seen, node in armed, node in fetched), seen.detail
        else:
            stage = account.STILL_ARMED if node in armed else record.stage if record else "idle"
            detail = None
        attempt.details.update(stage=str(stage), armed=node in armed, detail=detail)
        attempt.details["started"] = record and local_time(record.started)
        attempt.details["bootPath"] = armed[node][0].boot_path if node in armed else None
        if power:
            with blaming("its BMC"):
                power.read(attempt)

    def act(run: Run) -> None:
        run.each(nodes, step, limit=ctx.settings.fanout.max)

    def order_of(node: str) -> account.Order:
        return account.Order.repeating(records[node])

    view = account.view(ctx, order_of, "armed", "state", "started", "detail")
    return ctx.read(nodes, Work(act, view))


def _stage(record: Record, seen: Sighting, armed: bool, fetched: bool) -> str:
    if seen.kind == "new installation":
        return account.NEW_SYSTEM
    withdrawn = record.stage is Stage.DISARMED
    used = fetched or not (armed or record.persistent or withdrawn)
    if seen.kind == "installer" or (used and seen.kind == "nothing"):
        return account.INSTALLING
    if armed and record.stage is Stage.ARMED and not used:
        return Stage.ARMED
    if seen.kind == "old system":
        return account.OLD_SYSTEM
    return Stage.DISARMED if withdrawn and not armed else account.BOOTING


def _power(ctx: Context, nodes: Sequence[str]) -> Power | None:
    try:
        return ctx.power(nodes)
    except (ConfigError, Refused, UsageError) as error:
        ctx.console.note(f"The power state is left out: {error}")
        return None
