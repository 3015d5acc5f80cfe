"""`fabric`: nodes as the InfiniBand switches see them, whether or not they are up."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from clusterctl import storage
from clusterctl.commands.parameters import Nodes
from clusterctl.commands.parts import per_part
from clusterctl.context import Context
from clusterctl.errors import Failed, Status
from clusterctl.fabric.cabling import Cabling
from clusterctl.fabric.diagnostics import FAULTS, Connection, Diagnostics, Identity
from clusterctl.fabric.links import Links, Port, guid_of_mac
from clusterctl.output.report import Report, Row
from clusterctl.provision.addresses import Gap
from clusterctl.runs.outcome import Outcome, per_node
from clusterctl.runs.plan import Plan, Work

if TYPE_CHECKING:
    from clusterctl.runs.run import Run

_UNSEEN = "no adapter on the fabric has its GUID or its name"
_TRAFFIC = ("Data", "Pkts", "Wait")


def guid(ctx: Context, nodes: Nodes = None) -> Report:
    """Show the GUIDs that follow from nodes' MACs.

    Example: clusterctl fabric guid -n exe0007
    """

    def outcome(node: str) -> Outcome:
        try:
            macs = ctx.provisioning.addresses.macs(node)
        except Gap as gap:
            return Outcome(node, Status.FAILED, str(gap))
        return Outcome(node, Status.OK, None, {"macs": macs, "guids": [*map(guid_of_mac, macs)]})

    return per_node("macs", "guids")([outcome(node) for node in ctx.select(nodes)])


def state(ctx: Context, nodes: Nodes = None) -> Report:
    """Show nodes' links and switch ports. One that is not Active, or is degraded, fails.

    Example: clusterctl fabric state -n @rack:R02
    """
    _, links, connections = _survey(ctx, ctx.select(nodes))
    min_rate = ctx.settings.services.fabric.min_rate

    def problem(connection: Connection) -> str:
        if connection.adapter:
            return links.problem(connection.adapter, min_rate)
        return f"no link; last seen on {connection.switch.label if connection.switch else '?'}"

    outcomes = [
        _judged(node, [_link(each) for each in own], [problem(each) for each in own])
        for node, own in connections.items()
    ]
    columns = ("guid", "switchPort", "state", "width", "rate", "couldBe")
    return per_part("ports", *columns)(outcomes)


def _link(connection: Connection) -> Row:
    adapter, switch = connection.adapter, connection.switch
    row: Row = {"guid": connection.guid, "switchPort": switch and switch.label}
    if not adapter:
        return row | {"state": "Down", "physical": switch and switch.physical}
    return row | {
        "state": adapter.state,
        "physical": adapter.physical,
        "lid": adapter.lid,
        "width": f"{adapter.width}X",
        "rate": adapter.rate,
        "couldBe": adapter.could_be or None,
    }


def counters(ctx: Context, nodes: Nodes = None, *, clear: bool = False) -> Report | Plan:
    """Show the error counters at both ends of nodes' cables.

    Example: clusterctl fabric counters -n exe0007

    Args:
        clear: Set them to zero instead.
    """
    selected = ctx.select(nodes)
    if clear:
        return Plan("clear fabric counters", selected, lambda admitted: _clearing(ctx, admitted))
    diagnostics, ends = _ends(ctx, selected)
    counts = diagnostics.counters(port for own in ends.values() for port in own)

    def row(port: Port) -> Row:
        own = counts.get(port, {})
        errors = {name: n for name, n in own.items() if n and not name.endswith(_TRAFFIC)}
        return {"port": port.label, "guid": port.guid, "raised": errors, "counters": own}

    outcomes = [
        _judged(node, [row(port) for port in own], [_faults(port, counts) for port in own])
        for node, own in ends.items()
    ]
    return per_part("ports", "port", "raised")(outcomes)


def _faults(port: Port, counts: Mapping[Port, Mapping[str, int]]) -> str:
    if port not in counts:
        return f"{port.label} did not answer perfquery"
    return f"link errors on {port.label}" if any(map(counts[port].get, FAULTS)) else ""


def _clearing(ctx: Context, nodes: Sequence[str]) -> Work:
    diagnostics, ends = _ends(ctx, nodes)

    def act(run: "Run") -> None:
        def sending() -> None:
            for node in nodes:
                run.record(Outcome(node, Status.UNKNOWN, "no answer after it was sent"))

        cleared = diagnostics.clear((port for own in ends.values() for port in own), sending)
        for node, own in ends.items():
            problems = [f"{port.label} was not cleared" for port in own if port not in cleared]
            run.record(_judged(node, [{"port": port.label} for port in own], problems))

    if not any(ends.values()):
        raise Failed(_UNSEEN)
    return Work(act, per_part("ports", "port"))


def _judged(node: str, ports: list[Row], problems: Sequence[str]) -> Outcome:
    error = "; ".join(filter(None, problems)) if ports else _UNSEEN
    return Outcome(node, Status.FAILED if error else Status.OK, error or None, {"ports": ports})


def _ends(ctx: Context, nodes: Sequence[str]) -> tuple[Diagnostics, dict[str, list[Port]]]:
    diagnostics, _, connections = _survey(ctx, nodes)
    return diagnostics, {n: [p for c in own for p in c.ends] for n, own in connections.items()}


def _survey(
    ctx: Context, nodes: Sequence[str]
) -> tuple[Diagnostics, Links, dict[str, list[Connection]]]:
    from clusterctl.provision.service_host import ServiceHost

    host = ServiceHost(ctx.ssh, "fabric", ctx.settings.services.fabric.role)
    cabling = Cabling(storage.state_dir() / "cabling.json", ctx.name)
    diagnostics = Diagnostics(host.script, host.name, cabling)
    identities = {node: _identity(ctx, node) for node in nodes}
    links = diagnostics.links()

    def is_machine(name: str) -> bool:
        return ctx.machines.knows(name.partition(".")[0])

    return diagnostics, links, diagnostics.connections(links, identities, is_machine)


def _identity(ctx: Context, node: str) -> Identity:
    try:
        macs = ctx.provisioning.addresses.macs(node)
    except Gap:
        macs = ()
    return Identity([*map(guid_of_mac, macs)], (node, ctx.machines.host(node)))
