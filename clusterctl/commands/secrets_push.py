"""`secrets push`."""

from collections import defaultdict
from collections.abc import Sequence

from clusterctl.commands.on_nodes import work_on_nodes
from clusterctl.commands.parameters import Nodes, Root, User, remote_user
from clusterctl.context import Context
from clusterctl.errors import ConfigError
from clusterctl.nodeset import fold
from clusterctl.runs.fanout import Attempt
from clusterctl.runs.outcome import per_node
from clusterctl.runs.plan import Plan, Work
from clusterctl.ssh.command import Destination


def push(ctx: Context, nodes: Nodes = None, *, root: Root = False, user: User = None) -> Plan:
    """Give nodes the files of services.cinc.secrets.

    Example: clusterctl secrets push -n @rack:R02
    """
    from clusterctl.provision import node_secrets

    settings = ctx.settings.services.cinc
    if not settings.secrets:
        raise ConfigError("services.cinc.secrets lists no file to push")
    account = remote_user(user, root) or settings.user

    def prepare(admitted: Sequence[str]) -> Work:
        files = node_secrets.decrypt_for(
            admitted, settings.secrets, ctx.secrets, ctx.selector.select
        )
        receivers = defaultdict(list)
        for node, own in files.items():
            for file in own:
                receivers[f"{file.entry.target} ({file.entry.mode})"].append(node)

        def step(to: Destination, attempt: Attempt) -> None:
            node_secrets.push(ctx.ssh, to, files[attempt.node], attempt)

        notes = [f"{what} goes to {fold(whom)}" for what, whom in receivers.items()]
        return work_on_nodes(ctx, admitted, account, step, per_node("secrets"), notes)

    return Plan("push secrets", ctx.select(nodes), prepare)
