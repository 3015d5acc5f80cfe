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
from clusterctl.workflows.rollout.steps import Step, pause_after
from clusterctl.workflows.rollout.turns import POLL_SECONDS, Turns

_ACTIVE = (Stage.ACTING, Stage.RESUMING, Stage.FAILING)
_WAITING = (Stage.CLAIMING, Stage.DRAINING)
_RESUME = "resume"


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
                for outcome in self._pool.arrived(pause_after(self._silence(), POLL_SECONDS)):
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
        if self._silent_since is not None:
            self._console.warn("Slurm answers again.")
        self._silent_since = None
        return bool(self._ledger.at(*_ACTIVE, *_WAITING))

    def _bear_silence(self, error: TargetError) -> None:
        patience = self._record.order.action.patience
        if self._silent_since is None:
            self._silent_since = time.monotonic()
            self._console.warn(f"Slurm cannot be asked; trying for {patience:g}s: {error}")
        elif self._silence() > patience:
            raise Unreachable(f"Slurm could not be asked: {error}")

    def _silence(self) -> float:
        return 0 if self._silent_since is None else time.monotonic() - self._silent_since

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
        ledger, service = self._ledger, self._service
        if held := [node for node in ledger.at(Stage.RESUMING) if service.is_held(node)]:
            # The wait for slurmd starts now, however long the rollout has been stopped.
            self._record.move(held, Stage.RESUMING, step=_RESUME)
            for refusal in service.reopen(held, restarted=self._record.order.action.restarts):
                self._fail(refusal.node, Status.FAILED, f"resume: {refusal.error}")
            service.look()
        for node in ledger.at(Stage.RESUMING):
            self._see_back(node)
        for node in ledger.at(Stage.FAILING):
            progress = self._record.progress[node]
            service.keep_closed(node, progress.remark)
            ledger.move([node], Stage.FAILED, progress.status, progress.remark)

    def _see_back(self, node: str) -> None:
        """A node that Slurm does not take back has failed, or a bad update would reach them all."""
        ledger, service = self._ledger, self._service
        theirs = service.taken_by_others(node)
        was_resumed = self._record.progress[node].step == _RESUME
        if theirs and not (was_resumed or service.is_rejected(node)):
            ledger.move([node], Stage.DONE, Status.OK, f"stays {theirs}")
        elif service.is_silent(node) or service.is_held(node):
            if ledger.seconds_in_stage(node) > self._record.order.action.patience:
                self._fail(node, Status.TIMEOUT, "its slurmd does not answer")
        elif theirs:
            self._fail(node, Status.FAILED, f"resume: Slurm has it as {theirs}")
        else:
            ledger.move([node], Stage.DONE, Status.OK)

    def _fail(self, node: str, status: Status, cause: str) -> None:
        self._ledger.move([node], Stage.FAILING, status, cause)

    def _drain_claimed(self) -> None:
        ledger, service = self._ledger, self._service
        if not (due := [node for node in self._claimed if not service.is_waking(node)]):
            return
        refusals = service.close([node for node in due if not service.must_leave(node)])
        service.look()
        for refusal in refusals:
            ledger.set_aside(refusal.node, refusal.status, f"drain: {refusal.error}")
        ledger.move([node for node in due if node not in ledger.aside], Stage.DRAINING)
        self._claimed = sorted(set(self._claimed).difference(due))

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
            elif limit is not None and not service.is_free(node):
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
            self._console.warn(f"Slurm refuses to resume {fold(refused)}, which stays drained")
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
        idle_first = sorted(ledger.at(Stage.PENDING), key=service.jobs)
        available = (node for node in idle_first if not service.must_leave(node))
        self._start(pacing.to_drain(available, ledger.at(*_ACTIVE, *_WAITING)), Stage.CLAIMING)
        if not ledger.at(*_ACTIVE, *_WAITING):
            # Not before: whoever has taken these may have returned them by the end.
            ledger.leave_out(service.leaving(idle_first))

    def _start(self, nodes: Sequence[str], stage: Stage) -> None:
        self._ledger.move(nodes, stage)
        self._pool.add(nodes, len(nodes))
