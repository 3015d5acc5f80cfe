"""Starting, resuming and aborting a rollout, each as a plan."""

import getpass
import re
import shlex
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from clusterctl import storage
from clusterctl.context import Context
from clusterctl.errors import Refused, Status, UsageError
from clusterctl.nodeset import fold
from clusterctl.output.report import Report
from clusterctl.runs.outcome import Outcome
from clusterctl.runs.plan import Plan, Work
from clusterctl.runs.run import Run
from clusterctl.workflows.rollout import ledger
from clusterctl.workflows.rollout.actions import steps_of
from clusterctl.workflows.rollout.claim import Claims
from clusterctl.workflows.rollout.engine import Engine
from clusterctl.workflows.rollout.order import HELD, Action, Order, Pace, Stage
from clusterctl.workflows.rollout.record import Record, new_id, stored_records
from clusterctl.workflows.rollout.service import Service


def start(
    ctx: Context, nodes: Sequence[str], action: Action, reason: str, pace: Callable[[int], Pace]
) -> Plan:
    """`pace` is given the number of nodes that the gate admits."""
    rollout_id = new_id()

    def prepare(admitted: Sequence[str]) -> Work:
        _refuse_overlap(ctx, admitted)
        facts = (rollout_id, time.time(), _owner(), ctx.name, reason, list(admitted), action)
        where = (ctx.checks_jobs, ctx.profile, shlex.join(ctx.program()))
        record = Record(Order(*facts, pace(len(admitted)), *where))
        return _work(ctx, record, admitted, is_new=True)

    return _plan(rollout_id, action, nodes, prepare)


def resume(ctx: Context, record: Record, max_failures: int | None) -> Plan:
    def prepare(admitted: Sequence[str]) -> Work:
        return _work(ctx, record, admitted, is_new=False, max_failures=max_failures)

    return _plan(record.order.id, record.order.action, _unfinished(ctx, record), prepare)


def abort(ctx: Context, record: Record) -> Plan:
    """Untouched nodes go back to service. One that was stopped in a step stays drained."""

    def act(service: Service, run: Run) -> None:
        with _driven(record, run):
            book = ledger.Ledger(record, run)
            stopped = book.at(Stage.ACTING, Stage.STALLED, Stage.FAILING)
            halfway = [node for node in stopped if record.progress[node].step]
            finished = book.at(Stage.RESUMING)
            held = book.at(*HELD)
            service.look()
            for node in halfway:
                known = ledger.outcome(node, record.progress[node])
                service.keep_closed(node, known.error or "")
                book.move([node], Stage.FAILED, known.status, known.error or "")
            refusals = service.reopen(finished, restarted=record.order.action.restarts)
            refusals += service.reopen(sorted(set(run.nodes).difference(halfway, finished)))
            for refusal in refusals:
                book.move([refusal.node], Stage.FAILED, refusal.status, f"resume: {refusal.error}")
            _claims(ctx, record).release_all(held)
            book.move(book.at(Stage.RESUMING), Stage.DONE, Status.OK)
            untouched = book.at(Stage.PENDING, *HELD)
            book.move(untouched, Stage.GIVEN_UP, Status.SKIPPED, "aborted before its turn")

    def view(outcomes: Sequence[Outcome]) -> Report:
        return ledger.report(record, outcomes, Stage.GIVEN_UP)

    def prepare(admitted: Sequence[str]) -> Work:
        service = _service(ctx, record)
        notes = ["Nodes that were stopped in a step stay drained. The others return to service."]
        notes += ctx.armed_notes(admitted) if record.order.action.restarts else []
        return Work(lambda run: act(service, run), view, notes)

    return Plan(f"abort rollout {record.order.id}", _unfinished(ctx, record), prepare)


def _plan(
    rollout_id: str, action: Action, nodes: Sequence[str], prepare: Callable[[Sequence[str]], Work]
) -> Plan:
    # Not `ends_jobs`: each node is checked by itself, once it is drained.
    what = f"rollout {rollout_id}: {action.description}"
    return Plan(what, nodes, prepare, takes_down=action.restarts)


def _unfinished(ctx: Context, record: Record) -> list[str]:
    order = record.order
    if order.context != ctx.name:
        raise UsageError(
            f"rollout {order.id} belongs to another context: --context {order.context}"
        )
    if order.profile != ctx.profile:
        wanted = shlex.quote(order.profile)
        raise UsageError(
            f"rollout {order.id} was started under another profile: --profile {wanted}"
        )
    record.refuse_if_running()
    if not (nodes := record.open_nodes()):
        raise UsageError(f"rollout {order.id} is over; see: clusterctl rollout status {order.id}")
    return nodes


def _work(
    ctx: Context,
    record: Record,
    nodes: Sequence[str],
    *,
    is_new: bool,
    max_failures: int | None = None,
) -> Work:
    steps = steps_of(ctx, record.order.action, nodes)
    racks = _racks(ctx, nodes) if record.order.pace.per_rack else {}
    service, claims = _service(ctx, record), _claims(ctx, record)
    if unaccounted := [node for node in nodes if service.is_unaccounted(node)]:
        raise Refused(
            f"{fold(unaccounted)}: Slurm does not report it, and slurm.exempt does not list it\n"
            "Nothing was sent. --lose-jobs overrides this."
        )
    service.refuse_hidden_jobs()
    left_out = service.leaving(n for n in nodes if record.progress[n].stage is Stage.PENDING)

    def act(run: Run) -> None:
        if is_new:
            record.create()
        with _driven(record, run):
            ledger.Ledger(record, run).leave_out(left_out)
            parts = (steps, service, claims, racks)
            Engine(record, run, *parts, max_failures=max_failures).drive()

    notes = [*_notes(ctx, record.order, max_failures)]
    notes += [note for step in steps for note in step.notes]
    notes += ctx.armed_notes(nodes) if record.order.action.restarts else []
    notes += [f"Left out: {fold(theirs)} ({why})" for why, theirs in left_out.items()]
    return Work(act, lambda outcomes: ledger.report(record, outcomes), notes)


@contextmanager
def _driven(record: Record, run: Run) -> Iterator[None]:
    """However the work ends, every node's outcome is what the record says."""
    with record.driven():
        try:
            yield
        finally:
            for node in run.nodes:
                if (known := ledger.outcome(node, record.progress[node])) != run.outcomes.get(node):
                    run.record(known)


def _notes(ctx: Context, order: Order, max_failures: int | None) -> Iterator[str]:
    pace = order.pace.allowing(max_failures)
    limits = [f"{pace.batch} at a time"]
    limits += [f"{pace.per_rack} a rack"] * bool(pace.per_rack)
    limits += [f"{pace.canary} first as canary"] * bool(pace.canary)
    limits += [f"{pace.drain_ahead} more draining"] * order.drains
    yield f"Pace:    {', '.join(limits)}; failures allowed: {pace.max_failures}"
    yield f"Reason:  {order.reason}"
    if order.action.user:
        yield f"Login:   {order.action.user}"
    if order.action.check:
        yield f"Check:   {order.action.check}"
    if not (order.drains or ctx.checks_jobs):
        yield "Nothing is drained, and jobs are not checked (Slurm is not configured, or is off)."
    elif ctx.consent.lose_jobs:
        yield "Nodes are drained, and their jobs are not waited for (--lose-jobs)."
    else:
        yield "Each node is drained, and is touched only when its jobs have ended."


def _service(ctx: Context, record: Record) -> Service:
    slurm = ctx.slurm if record.order.drains or ctx.checks_jobs else None
    service = Service(slurm, record.order, lose_jobs=ctx.consent.lose_jobs)
    service.look()
    return service


def _claims(ctx: Context, record: Record) -> Claims:
    return Claims(ctx.ssh, record.order, ctx.settings.fanout.max)


def _racks(ctx: Context, nodes: Sequence[str]) -> dict[str, str]:
    racks = {node: rack for node in nodes if (rack := ctx.machines.node(node).rack)}
    if homeless := [node for node in nodes if node not in racks]:
        raise UsageError(f"--per-rack needs a rack in the inventory for {fold(homeless)}")
    return racks


def _refuse_overlap(ctx: Context, nodes: Sequence[str]) -> None:
    for other in stored_records(ctx.name):
        if shared := set(other.open_nodes()).intersection(nodes):
            raise Refused(
                f"{fold(shared)}: still part of rollout {other.order.id}\n"
                f"Nothing was sent. Resume it, or end it: clusterctl rollout abort {other.order.id}"
            )


def _owner() -> str:
    return re.sub(r"[^\w.@-]", "_", f"{getpass.getuser()}@{storage.this_machine()}")
