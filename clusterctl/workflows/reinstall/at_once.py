"""`provision reinstall` and `provision wait`: all nodes at once, in power batches."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from clusterctl.bmc.power import Power
from clusterctl.context import Context
from clusterctl.errors import ClusterctlError, Refused, Status, TargetError
from clusterctl.nodeset import fold
from clusterctl.provision.addresses import Gap, for_each
from clusterctl.provision.boot.changes import preview
from clusterctl.provision.service_host import blaming
from clusterctl.runs.fanout import Attempt, Pool, fan_out
from clusterctl.runs.outcome import Outcome
from clusterctl.runs.plan import Work
from clusterctl.runs.run import Run
from clusterctl.workflows.reinstall import account
from clusterctl.workflows.reinstall.records import Record, Stage
from clusterctl.workflows.reinstall.stages import Stages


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
    notes += [] if order.no_reset else power.pace.describe(len(nodes))
    if lasting:
        when = "it has fetched its script" if stages.mark(lasting) else _without_log(stages)
        notes.append(f"The command stays, to disarm each of {fold(lasting)} once {when}.")

    def act(run: Run) -> None:
        with _settled(stages, run, order, power) as following:
            _arm(stages, run)
            _boot(stages, run, order, power, following)
            stages.arming.settle(set(nodes) - set(following.started), run.console)
            following.await_all()

    return Work(act, lambda outcomes: account.report(outcomes, order), notes)


def waiting(ctx: Context, nodes: Sequence[str]) -> Work:
    stages, order = Stages(ctx, None, keep_host_keys=False), account.Order(wait=True)

    def recorded(node: str) -> Record:
        if not (record := stages.records.get(node)):
            raise Gap("no reinstall of it was started from here")
        return record

    records = for_each(nodes, recorded)
    unfinished = [node for node in nodes if records[node].stage is not Stage.DONE]
    stages.resolve(unfinished, configures=True)

    def act(run: Run) -> None:
        with _settled(stages, run, order, None) as following:
            stages.arming.owed |= {node for node in unfinished if records[node].persistent}
            for node in set(nodes) - set(unfinished):
                run.record(Outcome(node, Status.OK))
            following.add(nodes, unfinished)
            following.await_all()

    notes = ["Each new installation is trusted and disarmed, and gets its secrets and cinc."]
    return Work(act, lambda outcomes: account.report(outcomes, order), notes)


def _without_log(stages: Stages) -> str:
    setting = f"services.{stages.server.layout.service}.logPath"
    return f"it answers over SSH; nodes that boot from the network first need a readable {setting}"


class _Following:
    """A thread for each node that is on its way."""

    def __init__(self, stages: Stages, run: Run, wait: bool) -> None:
        self._stages = stages
        self._run = run
        self._wait = wait
        self._pool = Pool(self._step)
        self._open: set[str] = set()
        self.started: list[str] = []

    def add(self, started: Sequence[str], followed: Sequence[str]) -> None:
        self.started += started
        self._open.update(followed)
        self._pool.add(followed, len(followed))

    def _step(self, attempt: Attempt) -> None:
        self._stages.follow(attempt, until_disarmed=not self._wait)
        if self._wait:
            self._run.console.note(f"{time.strftime('%H:%M:%S')} {attempt.node}: installed")
            self._stages.push_secrets(attempt)
            self._stages.run_cinc(attempt)

    def await_all(self) -> None:
        if self._open:
            self._run.console.note(f"Waiting for {fold(self._open)}.")
        while self._open:
            total = len(self.started)
            self._run.console.progress(total - len(self._open), total, self._open)
            for outcome in self._pool.arrived(0.2):
                self._run.record(outcome)
                self._open.remove(outcome.node)

    def stop(self) -> None:
        known = self._pool.abandon()
        self._run.console.progress(0, 0, ())
        for node in self._open:
            if node in known and known[node].status is not Status.SKIPPED:
                self._run.record(known[node])
            else:
                self._run.record(Outcome(node, Status.UNKNOWN, "it was not followed to the end"))


def _arm(stages: Stages, run: Run) -> None:
    try:
        stages.arming.arm(run.nodes)
    except TargetError as error:
        for node in run.nodes:
            run.record(Outcome(node, error.status, f"arming: {error}"))
        raise


def _boot(
    stages: Stages, run: Run, order: account.Order, power: Power, following: _Following
) -> None:
    """Batch by batch, up to the first in which a BMC fails."""
    racks = {node: power.bmcs.targets[node].rack for node in run.nodes}
    for batch in [list(run.nodes)] if order.no_reset else power.pace.rounds(racks):
        if following.started:
            time.sleep(power.pace.stagger.seconds)
        try:
            run.each(batch, _boot_step(stages, order, power, batch), limit=power.limit)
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
    stages: Stages, run: Run, order: account.Order, power: Power | None
) -> Iterator[_Following]:
    """However the work ends, undo what is half done, and say where each node stands."""
    following = _Following(stages, run, order.wait)
    try:
        yield following
    finally:
        following.stop()
        started = set(following.started)
        stages.arming.close(run.console, started)
        left = [run.outcomes[node] for node in run.outcomes if node not in started]
        overridden = [
            o.node for o in left if o.details.get("overridden", o.status is Status.UNKNOWN)
        ]
        run.skip(set(run.nodes) - set(run.outcomes), "not reset, since the run stopped")
        for node in run.nodes:
            run.record(_standing(stages, run.outcomes[node], node in started))
        if power and overridden:
            _clear_overrides(power, overridden, run)


def _standing(stages: Stages, outcome: Outcome, started: bool) -> Outcome:
    node = outcome.node
    untouched = not started and outcome.details.get("changed", False) is False
    if untouched and "changed" in outcome.details:
        stages.records.drop(node)
    record = None if untouched else stages.records.get(node)
    if node in stages.arming.owed:
        stage = account.STILL_ARMED
    elif record:
        stage = record.stage.value if started else account.MAYBE_RESET
    else:
        stage = account.DISARMED
    kept = {key: value for key, value in outcome.details.items() if key in account.DETAILS}
    path = record.boot_path if record else None
    return Outcome(node, outcome.status, outcome.error, {"stage": stage, "bootPath": path, **kept})


def _clear_overrides(power: Power, nodes: Sequence[str], run: Run) -> None:
    outcomes = fan_out(nodes, power.unset_boot, limit=power.limit, console=run.console)
    if stuck := fold([outcome.node for outcome in outcomes if not outcome.ok]):
        run.console.warn(f"A network boot may still be set: clusterctl bmc boot unset -n '{stuck}'")
