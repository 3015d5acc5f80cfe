"""`cinc`: configuration management on the nodes."""

from collections.abc import Sequence

from clusterctl.commands.marks import withholds
from clusterctl.commands.on_nodes import work_on_nodes
from clusterctl.commands.parameters import Nodes, Root, User, remote_user
from clusterctl.context import Context
from clusterctl.output.report import Report
from clusterctl.runs.fanout import Attempt
from clusterctl.runs.outcome import per_node
from clusterctl.runs.plan import Plan, Work
from clusterctl.ssh.command import Destination


def config(
    ctx: Context,
    url: str,
    /,
    nodes: Nodes = None,
    *,
    run_list: str | None = None,
    root: Root = False,
    user: User = None,
) -> Plan:
    """Point nodes at a cookbook archive.

    Example: clusterctl cinc config https://cinc.example.org/site.tar.gz -n @exe

    Args:
        url: The archive.
        run_list: Such as 'role[exe]'. Left out, each node keeps its own.
    """
    from clusterctl.provision.cinc import Solo

    cinc, solo = ctx.provisioning.cinc, Solo(url, run_list).checked()
    account = _account(ctx, user, root)

    def step(to: Destination, attempt: Attempt) -> None:
        cinc.configure(to, solo, attempt)

    def prepare(admitted: Sequence[str]) -> Work:
        notes = [f"Archive: {url}", f"Run list: {'as it is' if run_list is None else run_list}"]
        view = per_node("url", "runList", "changed")
        return work_on_nodes(ctx, admitted, account, step, view, notes)

    return Plan(f"write {cinc.path}", ctx.select(nodes), prepare)


@withholds("url")
def show(ctx: Context, nodes: Nodes = None, *, root: Root = False, user: User = None) -> Report:
    """Show the archive and the run list of nodes.

    Example: clusterctl cinc show -n @exe
    """
    selected, account = ctx.select(nodes), _account(ctx, user, root)
    step, view = ctx.provisioning.cinc.require, per_node("url", "runList")
    return ctx.read(selected, work_on_nodes(ctx, selected, account, step, view))


def run(
    ctx: Context,
    nodes: Nodes = None,
    *,
    run_list: str | None = None,
    root: Root = False,
    user: User = None,
) -> Plan:
    """Run cinc on nodes, each from its own archive. -o json has all that it printed.

    Example: clusterctl cinc run -n exe0007

    Args:
        run_list: Run this, for this one time.
    """
    cinc, account = ctx.provisioning.cinc, _account(ctx, user, root)

    def step(to: Destination, attempt: Attempt) -> None:
        solo = cinc.require(to, attempt)
        solo = solo._replace(run_list=run_list or solo.run_list)
        attempt.details["runList"] = solo.run_list
        cinc.run(to, solo, attempt)

    def prepare(admitted: Sequence[str]) -> Work:
        notes = [f"Run list: {run_list}"] if run_list else []
        return work_on_nodes(ctx, admitted, account, step, per_node("url", "runList"), notes)

    return Plan(f"run {ctx.settings.services.cinc.binary}", ctx.select(nodes), prepare)


def _account(ctx: Context, user: str | None, root: bool) -> str:
    return remote_user(user, root) or ctx.settings.services.cinc.user
