"""`bmc trust` and `bmc forget`: the pinned certificates."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from clusterctl.commands.parameters import Nodes
from clusterctl.context import Context
from clusterctl.errors import Status
from clusterctl.nodeset import fold
from clusterctl.runs.fanout import Attempt
from clusterctl.runs.outcome import Outcome, per_node
from clusterctl.runs.plan import Plan, Work

if TYPE_CHECKING:
    from clusterctl.runs.run import Run


def trust(ctx: Context, nodes: Nodes = None) -> Plan:
    """Pin the certificates of BMCs that have no pin yet. No credential is sent.

    Example: clusterctl bmc trust -n @all
    """
    selected = ctx.select(nodes)

    def prepare(_: Sequence[str]) -> Work:
        targets = ctx.bmc_network.without_logins(selected)
        connector = ctx.bmc_network.connector
        for target in targets.values():
            connector.prepare(target)

        def step(attempt: Attempt) -> None:
            target = targets[attempt.node]
            attempt.details.update(bmc=target.host, changed=False)
            new = not (target.tls_verify or ctx.pins.get(target.host))
            with connector.connect(target) as channel:
                trusted_by = "authority" if target.tls_verify else "pin"
                attempt.details.update(changed=new, by=trusted_by, sha256=channel.fingerprint)

        def act(run: "Run") -> None:
            run.each(selected, step, limit=ctx.settings.bmc.redfish.max_concurrent)
            ctx.pins.save()

        return Work(act, per_node("bmc", "changed", "by", "sha256"))

    # It changes nothing on the machines, so protected hosts need no --force.
    return Plan(f"pin the BMCs of {fold(selected)}", (), prepare, ask=False, daily=True)


def forget(ctx: Context, nodes: Nodes = None) -> Plan:
    """Drop pinned certificates, so that the next one that each BMC shows is trusted.

    Example: clusterctl bmc forget -n exe0001
    """

    def prepare(admitted: Sequence[str]) -> Work:
        targets, pins = ctx.bmc_network.without_logins(admitted), ctx.pins

        def act(run: "Run") -> None:
            forgotten = pins.forget(target.host for target in targets.values())
            for node, target in targets.items():
                details = {"bmc": target.host, "changed": target.host in forgotten}
                run.record(Outcome(node, Status.OK, details=details))

        return Work(act, per_node("bmc", "changed"))

    return Plan("forget the BMC certificates", ctx.select(nodes), prepare)
