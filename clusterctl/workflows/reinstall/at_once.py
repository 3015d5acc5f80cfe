"""`provision reinstall` and `provision wait`: all nodes at once, in power batches."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress

from clusterctl.bmc.pacing import gone_dark
from clusterctl.bmc.power import Power
from clusterctl.context import Context
from clusterctl.errors import ClusterctlError, Refused, Status, TargetError, blaming
from clusterctl.nodeset import fold
from clusterctl.provision.addresses import Gap, for_each
from clusterctl.provision.boot.changes import preview
from clusterctl.runs.fanout import Attempt, fan_out
from clusterctl.runs.outcome import Outcome
from clusterctl.runs.plan import Work
from clusterctl.runs.run import Run
from clusterctl.workflows.reinstall import account
from clusterctl.workflows.reinstall.following import Following
from clusterctl.workflows.reinstall.records import Record, Stage
from clusterctl.workflows.reinstall.stages import Stages

_DETAILS = ("secrets", "url", "runList", "stdout", "stderr")


def reinstalling(ctx: Context, nodes: Sequence[str], order: account.Order) -> Work:
    stages = Stages(ctx, order.boot_path, order.keep_host_keys)
    stages.arming.plan(nodes)
    lasting = [node for node in nodes if stages.arming.changes[node].persistent]
    if lasting and order.no_reset and not order.wait:
        raise Refused(
            f"{fold(lasting)}: --no-reset would leave them to reinstall at every boot\n"
            "Nothing was sent. Add --wait, which stays until it can disarm them."
        )
    stages.resolve(nodes, configures=order.wait)
    power = ctx.power(nodes)
    notes = [*preview(stages.arming.changes), "What they have on disk may be wiped."]
    notes += [] if order.no_reset else [*power.pace.describe(len(nodes)), *_in_service(ctx, nodes)]
    if lasting:
        when = "it has fetched its script" if stages.mark(lasting) else _without_log(stages)
        notes.append(f"The command stays, to disarm each of {fold(lasting)} once {when}.")

    def act(run: Run) -> None:
        with _settled(ctx, stages, run, power, wait=order.wait) as following:
            _arm(stages, run)
            _boot(stages, run, order, power, following)
            stages.arming.settle(set(nodes) - set(following.started))
            following.await_all()

    return Work(act, account.view(ctx, lambda _: order, "bootPath"), notes)


def waiting(ctx: Context, nodes: Sequence[str]) -> Work:
    stages = Stages(ctx, None, keep_host_keys=False)
    armed = stages.server.armed(nodes)

    def recorded(node: str) -> Record:
        record = stages.records.get(node)
        if node in armed and not (record and record.stage.is_open):
            raise Gap("armed, and not reset from here; see: clusterctl provision status")
        if not record:
            raise Gap("no reinstall of it was started from here")
        return record

    records = for_each(nodes, recorded)
    unfinished = [node for node in nodes if records[node].stage is not Stage.DONE]
    stages.resolve(unfinished, configures=True)

    def act(run: Run) -> None:
        with _settled(ctx, stages, run, None, wait=True) as following:
            stages.arming.owed |= {node for node in armed if records[node].persistent}
            for node in set(nodes) - set(unfinished):
                run.record(Outcome(node, Status.OK))
            following.add(nodes, unfinished)
            following.await_all()

    view = account.view(ctx, lambda node: account.Order.repeating(records[node]), "bootPath")
    notes = ["Each new installation is trusted and disarmed, and gets its secrets and cinc."]
    return Work(act, view, notes)


def _in_service(ctx: Context, nodes: Sequence[str]) -> list[str]:
    # If Slurm is silent, the gate says so next.
    with suppress(TargetError):
        states = ctx.slurm.states() if ctx.checks_jobs and not ctx.consent.lose_jobs else {}
        if open_ := fold([n for n in nodes if n in states and not states[n].out_of_service]):
            return [f"Not drained: {open_}. Slurm may send them jobs; `rollout reinstall` drains."]
    return []


def _without_log(stages: Stages) -> str:
    setting = f"services.{stages.server.layout.service}.logPath"
    return f"it answers over SSH; nodes that boot from the network first need a readable {setting}"


def _arm(stages: Stages, run: Run) -> None:
    try:
        stages.arming.arm(run.nodes)
    except TargetError as error:
        for node in run.nodes:
            run.record(Outcome(node, error.status, f"arming: {error}"))
        raise


def _boot(
    stages: Stages, run: Run, order: account.Order, power: Power, following: Following
) -> None:
    """Batch by batch, up to the first in which a BMC fails."""
    racks = {node: power.bmcs.targets[node].rack for node in run.nodes}
    last: list[Outcome] = []
    for batch in [list(run.nodes)] if order.no_reset else power.pace.rounds(racks):
        if following.started:
            time.sleep(power.pace.stagger.seconds)
        if dark := gone_dark(run, last, power.stays_on):
            why = f"not reset, since {fold(dark)} lost power; check the rack's breaker"
            run.skip(set(run.nodes) - set(run.outcomes), why)
            return
        try:
            last = run.each(batch, _boot_step(stages, order, power, batch), limit=power.limit)
        finally:
            started = [node for node in batch if node in run.outcomes and run.outcomes[node].ok]
            lasting = [node for node in started if stages.arming.changes[node].persistent]
            try:
                stages.started(started)
            except ClusterctlError as error:
                run.console.warn(f"The old host keys of {fold(started)} are still there: {error}")
            following.add(started, started if order.wait else lasting)
        if failed := [
            n for n in batch if run.outcomes[n].status not in (Status.OK, Status.SKIPPED)
        ]:
            run.skip(set(run.nodes) - set(run.outcomes), f"not reset, since {fold(failed)} failed")
            return


def _boot_step(
    stages: Stages, order: account.Order, power: Power, batch: Sequence[str]
) -> Callable[[Attempt], None]:
    mark = stages.mark(batch)

    def step(attempt: Attempt) -> None:
        stages.begin(attempt.node, Stage.ARMED if order.no_reset else Stage.RESET, mark)
        attempt.details["changed"] = False
        try:
            with blaming("its BMC"):
                if order.no_reset:
                    power.set_boot("pxe", attempt)
                else:
                    power.network_boot(attempt)
        finally:
            attempt.details["overridden"] = attempt.sent

    return step


@contextmanager
def _settled(
    ctx: Context, stages: Stages, run: Run, power: Power | None, *, wait: bool
) -> Iterator[Following]:
    """However the work ends, undo what is half done, and say where each node stands."""
    following = Following(stages, run, to_the_end=wait, limit=ctx.settings.fanout.max)
    try:
        yield following
    finally:
        following.stop()
        started = set(following.started)
        stages.arming.close(started)
        left = [run.outcomes[node] for node in run.outcomes if node not in started]
        overridden = [
            o.node for o in left if o.details.get("overridden", o.status is Status.UNKNOWN)
        ]
        run.skip(set(run.nodes) - set(run.outcomes), "not reset, since the run stopped")
        for node in run.nodes:
            run.record(_standing(stages, run.outcomes[node], node in started))
        if power and overridden:
            _clear_overrides(ctx, power, overridden)


def _standing(stages: Stages, outcome: Outcome, started: bool) -> Outcome:
    node = outcome.node
    untouched = not started and outcome.details.get("changed", False) is False
    if untouched:
        stages.take_back(node)
    record = None if untouched else stages.records.get(node)
    if node in stages.arming.owed:
        stage = account.STILL_ARMED
    elif not record:
        stage = Stage.DISARMED.value
    elif not started or (record.stage is Stage.DISARMED and _is_in_doubt(record, outcome)):
        stage = account.MAYBE_INSTALLING
    else:
        stage = record.stage.value
    kept = {key: value for key, value in outcome.details.items() if key in _DETAILS}
    path = record.boot_path if record else None
    return Outcome(node, outcome.status, outcome.error, {"stage": stage, "bootPath": path, **kept})


def _is_in_doubt(record: Record, outcome: Outcome) -> bool:
    """Only a link that removes itself shows by being there that it was never used."""
    return record.persistent and outcome.status is not Status.FAILED


def _clear_overrides(ctx: Context, power: Power, nodes: Sequence[str]) -> None:
    outcomes = fan_out(nodes, power.unset_boot, limit=power.limit, console=ctx.console)
    if stuck := [outcome.node for outcome in outcomes if not outcome.ok]:
        command = account.command_line(ctx, "bmc boot unset", stuck)
        ctx.console.warn(f"A network boot may still be set: {command}")
