"""`rollout reinstall`: the same stages, as steps that can be entered again."""

import threading
from collections.abc import Sequence
from contextlib import suppress

from clusterctl.context import Context
from clusterctl.errors import Failed, Skipped, TargetError, TimedOut, Unreachable, blaming
from clusterctl.provision.boot.changes import preview
from clusterctl.workflows.reinstall.records import Stage
from clusterctl.workflows.reinstall.stages import NotReinstalled, Stages
from clusterctl.workflows.rollout.order import Action
from clusterctl.workflows.rollout.steps import Step, Turn


def steps(ctx: Context, action: Action, nodes: Sequence[str]) -> list[Step]:
    rolling = _Rolling(ctx, action, nodes)
    notes = preview(rolling.stages.arming.changes)
    return [
        Step("installation", rolling.install, needs_login=False, notes=notes),
        Step("secrets", lambda turn: rolling.stages.push_secrets(turn.attempt)),
        Step("cinc", rolling.run_cinc),
    ]


class _Rolling:
    def __init__(self, ctx: Context, action: Action, nodes: Sequence[str]) -> None:
        self.stages = Stages(ctx, action.parameters["bootPath"], action.parameters["keepHostKeys"])
        self.stages.arming.plan(nodes)
        self.stages.resolve(nodes, configures=True)
        self._power = ctx.power(nodes)
        self._power_slots = threading.Semaphore(self._power.pace.batch)
        ctx.cleanup.callback(self.stages.arming.close, nodes)

    def install(self, turn: Turn) -> None:
        node, stages = turn.node, self.stages
        if "reset" not in turn.memo:
            with self._power_slots:
                self._boot(turn)
                with suppress(Skipped):
                    turn.attempt.pause(self._power.pace.stagger.seconds)
        elif (record := stages.records.get(node)) and record.persistent:
            stages.arming.owed.add(node)
        try:
            stages.follow(turn.attempt)
        except NotReinstalled as error:
            turn.forget()
            raise TimedOut(f"{error}; a resume starts it afresh") from None

    def _boot(self, turn: Turn) -> None:
        node, stages = turn.node, self.stages
        try:
            # Hours may have passed since the preview.
            stages.arming.plan([node])
            stages.arming.arm([node])
            stages.begin(node, Stage.RESET, stages.mark([node]))
            turn.sending(reset="sent")
            with blaming("its BMC"):
                self._power.network_boot(turn.attempt)
        except TargetError:
            stages.arming.settle([node])
            if turn.attempt.details.get("changed", False) is False:
                stages.take_back(node)
                turn.forget()
                with suppress(TargetError):
                    self._power.unset_boot(turn.attempt)
            raise
        stages.started([node])

    def run_cinc(self, turn: Turn) -> None:
        if "cinc" in turn.memo:
            raise Failed("its end was not seen, and it is not repeated; see: clusterctl cinc run")
        turn.sending(cinc="sent")
        try:
            self.stages.run_cinc(turn.attempt)
        except Unreachable:
            turn.forget()
            raise
