"""`slurm job`."""

from typing import Annotated, Literal

from cyclopts import Parameter

from clusterctl.commands.parameters import Nodes
from clusterctl.context import Context
from clusterctl.duration import Duration
from clusterctl.errors import UsageError, suggestion
from clusterctl.output.report import Report, Row
from clusterctl.output.text import counted
from clusterctl.slurm import jobs
from clusterctl.slurm.account_changes import user_name
from clusterctl.slurm.partitions import partitions

Users = Annotated[str | None, Parameter(help="Only these users' jobs, comma-separated.")]
Accounts = Annotated[str | None, Parameter(help="Only jobs of these accounts.")]
Partitions = Annotated[str | None, Parameter(help="Only jobs in these partitions.")]
States = Annotated[str | None, Parameter(help="Only jobs in these states, such as running.")]


def list_jobs(
    ctx: Context,
    nodes: Nodes = None,
    *,
    user: Users = None,
    account: Accounts = None,
    partition: Partitions = None,
    state: States = None,
) -> Report:
    """List the jobs that run or wait. With nodes, the jobs on any of them.

    Example: clusterctl slurm job list -n @rack:R01
    """
    wanted = _filter(ctx, nodes, user, account, partition, state)
    if not (rows := jobs.queued(ctx.slurm.clients, wanted)):
        _refuse_typos(ctx, wanted)
    return _report(rows, "elapsed", "timeLimit", "cpus", "nodes", "reason")


def summary(
    ctx: Context,
    nodes: Nodes = None,
    *,
    by: Literal["user", "account", "partition"] = "user",
    user: Users = None,
    account: Accounts = None,
    partition: Partitions = None,
) -> Report:
    """Count the jobs that run and wait, and their CPUs.

    Example: clusterctl slurm job summary --by account

    Args:
        by: What each row stands for.
    """
    wanted = _filter(ctx, nodes, user, account, partition)
    if not (rows := jobs.summary(ctx.slurm.clients, wanted, by)):
        _refuse_typos(ctx, wanted)
    running, pending = (sum(row[key] for row in rows) for key in ("running", "pending"))
    total = f"{running} running, {pending} pending"
    return Report(rows, names=[row[by] for row in rows], summary=total)


def history(
    ctx: Context,
    nodes: Nodes = None,
    *,
    since: Duration | None = None,
    user: Users = None,
    account: Accounts = None,
    partition: Partitions = None,
    state: States = None,
) -> Report:
    """List recent jobs from accounting, with how they ended.

    Example: clusterctl slurm job history --since 24h --state failed,node_fail

    Args:
        since: How far to look back. Default: slurm.lookBack.
    """
    wanted = _filter(ctx, nodes, user, account, partition, state)
    rows = jobs.past(ctx.slurm.clients, wanted, (since or ctx.settings.slurm.look_back).seconds)
    return _report(rows, "exitCode", "ended", "elapsed", "nodes")


def _filter(
    ctx: Context,
    nodes: str | None,
    user: str | None,
    account: str | None,
    partition: str | None,
    state: str | None = None,
) -> jobs.JobFilter:
    lists = (user, account, partition, state)
    if any(text is not None and not text.strip(", ") for text in lists):
        raise UsageError("a filter is empty; leave it out to see every job")
    selected = ctx.select_if_given(nodes)
    names = None if selected is None else ctx.slurm.slurm_names(selected)
    return jobs.JobFilter(*lists, names)


def _refuse_typos(ctx: Context, wanted: jobs.JobFilter) -> None:
    """To squeue, a user or a partition that does not exist merely has no jobs."""
    if wanted.user:
        names = [user_name(name) for name in wanted.user.split(",") if not name.isdecimal()]
        ctx.slurm.accounting.refuse_strangers(names)
    if wanted.partition:
        known = [row["name"] for row in partitions(ctx.slurm.clients)]
        for name in wanted.partition.split(","):
            if name not in known:
                raise UsageError(f'Slurm has no partition "{name}"{suggestion(name, known)}')


def _report(rows: list[Row], *columns: str) -> Report:
    shown = ("id", "user", "account", "partition", "state", *columns, "name")
    return Report(rows, shown, names=[row["id"] for row in rows], summary=counted(len(rows), "job"))
