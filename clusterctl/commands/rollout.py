"""`rollout`: rolling maintenance."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any

from cyclopts import Parameter, validators

from clusterctl.commands.marks import withholds
from clusterctl.commands.parameters import Nodes, Root, User, remote_user, require_command
from clusterctl.context import Context
from clusterctl.duration import Duration
from clusterctl.errors import UsageError
from clusterctl.output.report import Report
from clusterctl.runs.batches import Amount
from clusterctl.runs.plan import Plan
from clusterctl.slurm.reasons import checked_reason
from clusterctl.workflows.rollout import overview, plans
from clusterctl.workflows.rollout.order import Action, Pace
from clusterctl.workflows.rollout.record import Record, stored_records

_SETTLING_SECONDS = 120

RebootCommand = Annotated[
    str | None, Parameter(help="The shell line that restarts a node. Default: reboot.")
]


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class Rolling:
    """The options of every kind of rollout.

    Args:
        reason: Why the nodes are drained. Slurm's users see it.
        batch: How many nodes are acted on at once, as N or P%.
        drain_ahead: How many more drain meanwhile, as N or P%. Default: the batch.
        canary: Go on only once this many nodes have succeeded.
        max_failures: How many nodes may fail before the rollout stops, as N or P%.
        per_rack: Act on at most this many nodes of one rack at once.
        check: A shell line that must succeed on a node before it is resumed.
        check_timeout: Repeat the check for this long. Default: 2m after a restart, else once.
        drain_timeout: Return a node to service if its jobs take longer than this.
        include_drained: Also act on nodes that are drained or down, and leave them drained.
        patience: How long a node, or Slurm, may stay silent.
    """

    reason: str
    batch: Amount = Amount("1")
    drain_ahead: Amount | None = None
    canary: Annotated[int, Parameter(validator=validators.Number(gte=0))] = 0
    max_failures: Amount = Amount("0")
    per_rack: Annotated[int | None, Parameter(validator=validators.Number(gte=1))] = None
    check: str | None = None
    check_timeout: Duration | None = None
    drain_timeout: Duration | None = None
    include_drained: bool = False
    patience: Duration = Duration("15m")
    root: Root = False
    user: User = None

    def plan(
        self,
        ctx: Context,
        nodes: str | None,
        kind: str,
        description: str,
        parameters: dict[str, Any],
        *,
        restarts: bool,
    ) -> Plan:
        if self.check is not None and not self.check.strip():
            raise UsageError("--check is empty")
        if self.check_timeout and not self.check:
            raise UsageError("--check-timeout needs --check")
        settling = _SETTLING_SECONDS if restarts else 0
        action = Action(
            kind,
            description,
            parameters,
            restarts=restarts,
            patience=self.patience.seconds,
            user=remote_user(self.user, self.root),
            check=self.check,
            check_seconds=self.check_timeout.seconds if self.check_timeout else settling,
        )
        selected = ctx.select(nodes)
        reason = checked_reason(self.reason, ctx.machines, selected)
        return plans.start(ctx, selected, action, reason, self._pace)

    def _pace(self, total: int) -> Pace:
        batch = self.batch.as_batch(total)
        return Pace(
            batch=batch,
            drain_ahead=batch if self.drain_ahead is None else self.drain_ahead.of(total),
            canary=self.canary,
            max_failures=self.max_failures.of(total),
            per_rack=self.per_rack,
            drain_timeout=self.drain_timeout.seconds if self.drain_timeout else None,
            include_drained=self.include_drained,
        )


def execute(
    ctx: Context,
    nodes: Nodes = None,
    *,
    command: Sequence[str] = (),
    rolling: Rolling,
    reboot: bool = False,
    reboot_command: RebootCommand = None,
    timeout: Duration | None = None,
) -> Plan:
    """Run a command on each node while it has no jobs.

    Example: clusterctl rollout exec -n @rack:R02 --reason 'new kernel' --reboot -- dnf -y upgrade

    Args:
        reboot: Restart each node after the command.
        timeout: Stop waiting for the command after this long. It is left to run.
    """
    require_command(command, "rollout exec -n NODES --reason TEXT -- dnf -y upgrade")
    if reboot_command is not None and not reboot:
        raise UsageError("--reboot-command needs --reboot")
    description = f"run {shlex.join(command)}" + (", then reboot" if reboot else "")
    seconds = timeout.seconds if timeout else None
    parameters = {"argv": list(command), "timeout": seconds, "reboot": _line(reboot_command)}
    return rolling.plan(ctx, nodes, "exec", description, parameters, restarts=reboot)


def reboot(
    ctx: Context, nodes: Nodes = None, *, rolling: Rolling, reboot_command: RebootCommand = None
) -> Plan:
    """Restart each node while it has no jobs.

    Example: clusterctl rollout reboot -n @rack:R02 --reason 'new kernel' --batch 2
    """
    parameters = {"reboot": _line(reboot_command)}
    return rolling.plan(ctx, nodes, "reboot", "reboot", parameters, restarts=True)


def _line(reboot_command: str | None) -> str:
    if reboot_command is not None and not reboot_command.strip():
        raise UsageError("--reboot-command is empty")
    return reboot_command or "reboot"


@withholds("action", "remark")
def status(ctx: Context, id: str | None = None, /) -> Report:
    """List the rollouts, or show where one stands.

    Example: clusterctl rollout status
    """
    if id is None:
        return overview.of_all(stored_records(ctx.name))
    return overview.of_one(Record.load(id))


def resume(ctx: Context, id: str, /, *, max_failures: Amount | None = None) -> Plan:
    """Carry on with a rollout that was stopped. No step is repeated.

    Example: clusterctl rollout resume r3fa81c

    Args:
        max_failures: A new failure budget, as N or P%. Nodes that failed earlier count.
    """
    record = Record.load(id)
    budget = None if max_failures is None else max_failures.of(len(record.order.nodes))
    return plans.resume(ctx, record, budget)


def abort(ctx: Context, id: str, /) -> Plan:
    """End a rollout that was stopped, and return its untouched nodes to service.

    Example: clusterctl rollout abort r3fa81c
    """
    return plans.abort(ctx, Record.load(id))
