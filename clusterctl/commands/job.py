"""`job`: run a command through a scheduler."""

import shlex
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from clusterctl.commands.marks import in_person
from clusterctl.commands.parameters import Confirm, require_command
from clusterctl.context import Context
from clusterctl.output.report import Report
from clusterctl.runs.plan import Plan

if TYPE_CHECKING:
    from clusterctl.jobs.resolver import Request

Scheduler = Annotated[str | None, Parameter(help="auto, local, slurm, sge, pbs or kubernetes.")]
Namespace = Annotated[str | None, Parameter(help="The Kubernetes namespace.")]
JobsFile = Annotated[
    str | None, Parameter(help="Read this file instead of looking for clusterctl-jobs.yaml.")
]
Reveal = Annotated[bool, Parameter(help="Show the values of variables, not ${VAR}.")]
Pinned = Annotated[
    str | None, Parameter(name=("--nodes", "-n"), help="Run one job on each of these nodes.")
]
Repeated = Annotated[tuple[str, ...], Parameter(json_list=False)]


@Parameter(name="*")
@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class JobOptions:
    scheduler: Scheduler = None
    type: Annotated[str | None, Parameter(help="Use this entry of jobs.types.")] = None
    name: Annotated[str | None, Parameter(help="The job's name.")] = None
    cpu: Annotated[str | None, Parameter(help="Processors, on one node.")] = None
    mem: Annotated[str | None, Parameter(help="Memory, such as 512M or 4G.")] = None
    time: Annotated[str | None, Parameter(help="The time limit, such as 1:30:00 or 90m.")] = None
    queue: Annotated[str | None, Parameter(help="The queue or partition.")] = None
    module: Annotated[Repeated, Parameter(help="Also load this module. Repeatable.")] = ()
    env: Annotated[
        Repeated, Parameter(alias="-e", help="KEY=VALUE, or KEY for its value here. Repeatable.")
    ] = ()
    workdir: Annotated[str | None, Parameter(help="The directory to run in.")] = None
    image: Annotated[str | None, Parameter(help="Run in this image, on Kubernetes.")] = None
    mode: Annotated[str | None, Parameter(help="Make a Kubernetes pod or job.")] = None
    namespace: Namespace = None
    volume: Annotated[
        Repeated, Parameter(help="Mount NAME:/PATH[:ro], /HOST:/PATH or /PATH. Repeatable.")
    ] = ()
    pull: Annotated[str | None, Parameter(help="always, missing or never.")] = None
    keep: Annotated[bool, Parameter(help="Keep the pod or the output files afterwards.")] = False

    def request(self, command: Sequence[str]) -> "Request":
        from clusterctl.jobs.resolver import Request

        require_command(command, "job run --cpu 4 -- make check")
        return Request(command=tuple(command), **asdict(self))


def run(
    ctx: Context,
    *,
    command: Sequence[str] = (),
    nodes: Pinned = None,
    options: JobOptions = JobOptions(),
    jobs_file: JobsFile = None,
    reveal: Reveal = False,
    confirm: Confirm = False,
) -> Plan:
    """Run a command as a job, show its output, and exit with its code. Ctrl-C cancels it.

    Example: clusterctl job run -n @rack:R02 --time 30m -- stress-ng --cpu 0 --timeout 20m
    """
    return _launch(ctx, options.request(command), nodes, jobs_file, reveal, confirm, follow=True)


def submit(
    ctx: Context,
    *,
    command: Sequence[str] = (),
    nodes: Pinned = None,
    options: JobOptions = JobOptions(),
    jobs_file: JobsFile = None,
    reveal: Reveal = False,
    confirm: Confirm = False,
) -> Plan:
    """Queue a command as a job, and print its id.

    Example: clusterctl job submit --type gpu --time 2h -- ./benchmark --size 4096
    """
    return _launch(ctx, options.request(command), nodes, jobs_file, reveal, confirm, follow=False)


def _launch(
    ctx: Context,
    request: "Request",
    nodes: str | None,
    jobs_file: str | None,
    reveal: bool,
    confirm: bool,
    *,
    follow: bool,
) -> Plan:
    desk, rehearse = ctx.jobs(jobs_file), ctx.consent.dry_run
    return Plan(
        f"submit {shlex.join(request.command)}",
        # $CLUSTERCTL_NODES does not count: it would turn one job into many.
        [] if nodes is None else ctx.select(nodes),
        lambda pinned: desk.work(request, pinned, follow=follow, rehearse=rehearse, reveal=reveal),
        ask=confirm,
        daily=True,
    )


def explain(
    ctx: Context,
    *,
    command: Sequence[str] = (),
    options: JobOptions = JobOptions(),
    jobs_file: JobsFile = None,
    reveal: Reveal = False,
) -> Report:
    """Show the settings that a command would get, and where each comes from.

    Example: clusterctl job explain -- python train.py --gpu
    """
    from clusterctl.jobs import explanation

    request = options.request(command)
    return explanation.explain(ctx.jobs(jobs_file).resolve(request), reveal=reveal)


@in_person
def status(
    ctx: Context,
    *ids: str,
    scheduler: Scheduler = None,
    namespace: Namespace = None,
) -> Report:
    """Show how far jobs have come.

    Example: clusterctl job status 4711

    Args:
        ids: What `job submit` printed.
    """
    from clusterctl.jobs import queries

    return queries.status(ctx.jobs().find(ids, scheduler, namespace))


@in_person
def logs(
    ctx: Context,
    id: str,
    *,
    scheduler: Scheduler = None,
    namespace: Namespace = None,
) -> Report:
    """Print what a job has written so far.

    Example: clusterctl job logs 4711

    Args:
        id: What `job submit` printed.
    """
    from clusterctl.jobs import queries

    ((found, (handle,)),) = ctx.jobs().find([id], scheduler, namespace)
    return queries.logs(found, handle, ctx.console)


def cancel(
    ctx: Context,
    *ids: str,
    scheduler: Scheduler = None,
    namespace: Namespace = None,
    confirm: Confirm = False,
) -> Plan:
    """End jobs, or take them out of the queue. On Kubernetes it deletes them.

    Example: clusterctl job cancel 4711

    Args:
        ids: What `job submit` printed.
    """
    from clusterctl.jobs import queries

    desk = ctx.jobs()
    return Plan(
        f"cancel job {' '.join(ids)}",
        [],
        lambda _: queries.cancellation(desk.find(ids, scheduler, namespace), desk.records),
        ask=confirm,
        daily=True,
    )
