"""`provision status`: where each node stands, from the boot server, its BMC and the node itself."""

import time
from collections.abc import Sequence

from clusterctl.bmc.power import Power
from clusterctl.context import Context
from clusterctl.errors import ConfigError, Refused, UsageError
from clusterctl.nodeset import natural_order
from clusterctl.output.report import Report
from clusterctl.provision.boot.fetches import fetched_since
from clusterctl.provision.service_host import blaming
from clusterctl.runs.fanout import Attempt
from clusterctl.runs.outcome import per_node
from clusterctl.runs.plan import Work
from clusterctl.runs.run import Run
from clusterctl.workflows.reinstall.freshness import Inspector, Sighting
from clusterctl.workflows.reinstall.records import Record, Records, Stage

_UNDER_WAY = (Stage.ARMED, Stage.RESET)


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
        if record and record.stage in _UNDER_WAY:
            seen = inspector.look(node, record.started, known_key=record.keep_host_keys)
            used = node in fetched or (node not in armed and not record.mark)
            stage, detail = _stage(record, seen, used), seen.detail
        else:
            stage, detail = "armed" if node in armed else record.stage if record else "idle", None
        attempt.details.update(stage=str(stage), armed=node in armed, detail=detail)
        attempt.details["started"] = record and time.strftime(
            "%F %T", time.localtime(record.started)
        )
        attempt.details["bootPath"] = armed[node][0].boot_path if node in armed else None
        if power:
            with blaming("its BMC"):
                power.read(attempt)

    def act(run: Run) -> None:
        run.each(nodes, step, limit=ctx.settings.fanout.max)

    return ctx.read(nodes, Work(act, per_node("stage", "armed", "state", "started", "detail")))


def _stage(record: Record, seen: Sighting, script_used: bool) -> str:
    if seen.kind == "new installation":
        return Stage.INSTALLED
    if record.stage is Stage.ARMED and not script_used and seen.kind != "installer":
        return Stage.ARMED
    if seen.kind == "old system":
        return seen.kind
    return "installing" if script_used or seen.kind == "installer" else "booting"


def _power(ctx: Context, nodes: Sequence[str]) -> Power | None:
    try:
        return ctx.power(nodes)
    except (ConfigError, Refused, UsageError) as error:
        ctx.console.note(f"The power state is left out: {error}")
        return None
