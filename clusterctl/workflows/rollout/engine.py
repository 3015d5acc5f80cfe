"""Moves a rollout's nodes from stage to stage.

Every move is on disk before its consequence, and every stage can be entered again. So starting
and resuming are the same thing.
"""

import time
from collections.abc import Mapping, Sequence

from clusterctl.errors import Status, TargetError, Unreachable
from clusterctl.nodeset import fold
from clusterctl.runs.fanout import Attempt, Pool
from clusterctl.runs.outcome import Outcome
from clusterctl.runs.run import Run
from clusterctl.workflows.rollout.claim import Claims
from clusterctl.workflows.rollout.ledger import Ledger
from clusterctl.workflows.rollout.order import Stage
from clusterctl.workflows.rollout.pacing import Pacing
from clusterctl.workflows.rollout.record import Record
from clusterctl.workflows.rollout.service import Service
from clusterctl.workflows.rollout.steps import Step
from clusterctl.workflows.rollout.turns import POLL_SECONDS, Turns

_ACTIVE = (Stage.ACTING, Stage.RESUMING, Stage.FAILING)
_WAITING = (Stage.CLAIMING, Stage.DRAINING)


class Engine:
    def __init__(
        self,
        record: Record,
        run: Run,
        steps: Sequence[Step],
        service: Service,
        claims: Claims,
        racks: Mapping[str, str],
        *,
        max_failures: int | None = None,
    ) -> None:
        self._record = record
        self._console = run.console
        self._ledger = Ledger(record, run)
        self._service = service
        self._claims = claims
        self._racks = racks
        self._turns = Turns(record, steps, service, claims)
        self._pool = Pool(self._work)
        self._revisit = self._ledger.at(Stage.STALLED)
        """Nodes that an earlier run lost sight of. They go first, whatever the budget."""
        self._pace = record.order.pace.allowing(max_failures)
        self._accepted = 0 if max_failures is None else self._failures()
        self._claimed: list[str] = []
        self._silent_since: float | None = None

    def drive(self) -> None:
        ledger = self._ledger
        try:
            for stage in (Stage.ACTING, Stage.CLAIMING):
                self._start(ledger.at(stage), stage)
            while self._advance():
                ledger.show_progress()
                for outcome in self._pool.arrived(POLL_SECONDS):
                    self._take(outcome)
        finally:
            self._pool.abandon()
            self._console.progress(0, 0, ())

    def _work(self, attempt: Attempt) -> None:
        claiming = self._record.progress[attempt.node].stage is Stage.CLAIMING
        (self._turns.claim if claiming else self._turns.act)(attempt)

    def _take(self, outcome: Outcome) -> None:
        node, progress = outcome.node, self._record.progress[outcome.node]
        cause = ": ".join(filter(None, (progress.step, outcome.error)))
        if progress.stage is Stage.CLAIMING and outcome.ok:
            self._claimed.append(node)
        elif progress.stage is Stage.CLAIMING and outcome.status is Status.SKIPPED:
            self._ledger.move([node], Stage.GIVEN_UP, Status.SKIPPED, cause)
        elif progress.stage is Stage.CLAIMING:
            self._ledger.set_aside(node, outcome.status, cause)
        elif outcome.ok:
            self._ledger.move([node], Stage.RESUMING)
        else:
            stage = Stage.FAILING if outcome.status is Status.FAILED else Stage.STALLED
            self._ledger.move([node], stage, outcome.status, cause)

    def _advance(self) -> bool:
        """Do whatever can be done now. False once there is nothing left to wait for."""
        try:
            self._service.look()
            self._finish()
            self._drain_claimed()
            self._review_draining()
            self._look_again()
            if self._pacing().is_spent(self._failures(), accepted=self._accepted):
                self._put_back()
            else:
                self._start_more()
        except TargetError as error:
            self._bear_silence(error)
            return True
        self._silent_since = None
        return bool(self._ledger.at(*_ACTIVE, *_WAITING))

    def _bear_silence(self, error: TargetError) -> None:
        patience = self._record.order.action.patience
        if self._silent_since is None:
            self._silent_since = time.monotonic()
            self._console.warn(f"Slurm cannot be asked; trying for {patience:g}s: {error}")
        elif time.monotonic() - self._silent_since > patience:
            raise Unreachable(f"Slurm could not be asked: {error}")

    def _pacing(self) -> Pacing:
        return Pacing(self._pace, self._racks, done=len(self._record.at(Stage.DONE)))

    def _failures(self) -> int:
        failed = self._record.at(Stage.FAILED, Stage.FAILING)
        stalled = len(self._ledger.at(Stage.STALLED)) - len(self._revisit)
        return len(failed) + stalled + len(self._ledger.aside)

    def _look_again(self) -> None:
        chosen = self._pacing().to_act_on(self._revisit, self._ledger.at(*_ACTIVE))
        self._revisit = [node for node in self._revisit if node not in chosen]
        self._start(chosen, Stage.ACTING)

    def _finish(self) -> None:
        ledger, service, action = self._ledger, self._service, self._record.order.action
        if held := [node for node in ledger.at(Stage.RESUMING) if service.is_held(node)]:
            for refusal in service.reopen(held, restarted=action.restarts):
                ledger.move(
                    [refusal.node], Stage.FAILING, Status.FAILED, f"resume: {refusal.error}"
                )
            service.look()
        for node in ledger.at(Stage.RESUMING):
            if theirs := service.taken_by_others(node):
                ledger.move([node], Stage.DONE, Status.OK, f"stays {theirs}")
            elif not (service.is_silent(node) or service.is_held(node)):
                ledger.move([node], Stage.DONE, Status.OK)
            elif ledger.seconds_in_stage(node) > action.patience:
                ledger.move([node], Stage.FAILING, Status.TIMEOUT, "its slurmd does not answer")
        for node in ledger.at(Stage.FAILING):
            progress = self._record.progress[node]
            service.keep_closed(node, progress.remark)
            ledger.move([node], Stage.FAILED, progress.status, progress.remark)

    def _drain_claimed(self) -> None:
        if not self._claimed:
            return
        wanted = [node for node in self._claimed if not self._service.must_leave(node)]
        refusals = self._service.close(wanted)
        self._service.look()
        for refusal in refusals:
            self._ledger.set_aside(refusal.node, refusal.status, f"drain: {refusal.error}")
        self._ledger.move([n for n in self._claimed if n not in self._ledger.aside], Stage.DRAINING)
        self._claimed = []

    def _review_draining(self) -> None:
        service, limit = self._service, self._pace.drain_timeout
        late = []
        for node in self._ledger.at(Stage.DRAINING):
            if theirs := service.must_leave(node):
                self._let_go([node], Stage.LEFT_OUT, theirs)
            elif service.is_unaccounted(node):
                self._let_go([node], Stage.GIVEN_UP, "Slurm no longer reports it")
            elif service.is_open(node):
                self._let_go([node], Stage.GIVEN_UP, "somebody returned it to service")
            elif limit and not service.is_free(node):
                late += [node] * (self._ledger.seconds_in_stage(node) > limit)
        self._let_go(late, Stage.GIVEN_UP, "its jobs outlasted --drain-timeout")

    def _put_back(self) -> None:
        """The rollout is stopping, so nodes that only wait for their turn go back to work."""
        waiting = self._ledger.at(Stage.DRAINING)
        self._record.move(waiting, Stage.CLAIMING)
        try:
            self._let_go(waiting, Stage.PENDING, "")
        except TargetError:
            self._claimed += waiting
            raise

    def _let_go(self, nodes: Sequence[str], stage: Stage, why: str) -> None:
        if refused := [refusal.node for refusal in self._service.reopen(nodes)]:
            self._console.warn(f"Slurm refuses to resume {fold(refused)}")
        self._claims.release_all(nodes)
        self._ledger.move(nodes, stage, Status.SKIPPED, why)

    def _start_more(self) -> None:
        ledger, service, pacing = self._ledger, self._service, self._pacing()
        # An idle node that is still being claimed keeps its place, so that the order is stable.
        draining = set(ledger.at(Stage.DRAINING))
        ready = (
            node
            for node in ledger.at(*_WAITING)
            if (service.is_free(node) if node in draining else not service.jobs(node))
        )
        due = pacing.to_act_on(ready, ledger.at(*_ACTIVE))
        self._start([node for node in due if node in draining], Stage.ACTING)
        while True:
            idle_first = sorted(ledger.at(Stage.PENDING), key=service.jobs)
            chosen = pacing.to_drain(idle_first, ledger.at(*_ACTIVE, *_WAITING))
            theirs = {node: why for node in chosen if (why := service.must_leave(node))}
            for node, why in theirs.items():
                ledger.move([node], Stage.LEFT_OUT, Status.SKIPPED, why)
            self._start([node for node in chosen if node not in theirs], Stage.CLAIMING)
            if not theirs:
                return

    def _start(self, nodes: Sequence[str], stage: Stage) -> None:
        self._ledger.move(nodes, stage)
        self._pool.add(nodes, len(nodes))
