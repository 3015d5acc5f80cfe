"""`hca`: InfiniBand adapters, as their nodes see them."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import Annotated

from cyclopts import Parameter
from msgspec.structs import replace

from clusterctl.commands.on_nodes import work_on_nodes
from clusterctl.commands.parameters import Nodes, Root, User, remote_user
from clusterctl.commands.parts import per_part
from clusterctl.context import Context
from clusterctl.errors import Failed, Status, UsageError
from clusterctl.fabric.adapters import Adapters, checked_assignments
from clusterctl.nodeset import fold
from clusterctl.output.report import Report, Row
from clusterctl.output.table import table
from clusterctl.runs.fanout import Attempt
from clusterctl.runs.outcome import Outcome, View, per_node
from clusterctl.runs.plan import Plan, Work
from clusterctl.ssh.command import Destination

Device = Annotated[str | None, Parameter(help="Only this adapter, such as mlx5_0.")]


def link(
    ctx: Context,
    nodes: Nodes = None,
    *,
    device: Device = None,
    root: Root = False,
    user: User = None,
) -> Report:
    """Show each port's state and rate. A node fails without an Active port, or with a slow one.

    Example: clusterctl hca link -n @rack:R02
    """
    min_rate = ctx.settings.services.fabric.min_rate

    def view(outcomes: Sequence[Outcome]) -> Report:
        rates = Counter(_rate(port) for each in outcomes for port in _active(each))
        wanted = min_rate or max(rates, key=lambda rate: (rates[rate], rate), default=0)
        judged = [_judge_links(each, wanted) if each.ok else each for each in outcomes]
        return per_part("ports", "device", "port", "state", "physical", "rate")(judged)

    return _read(
        ctx, nodes, remote_user(user, root), "ports", Adapters(ctx.ssh, device).ports, view
    )


def _infiniband(outcome: Outcome) -> list[Row]:
    return [port for port in outcome.details.get("ports", ()) if port["layer"] != "Ethernet"]


def _active(outcome: Outcome) -> list[Row]:
    return [port for port in _infiniband(outcome) if port["state"] == "Active"]


def _rate(port: Row) -> float:
    found = re.match(r"[0-9]+(\.[0-9]+)?", port["rate"])
    return float(found[0]) if found else 0


def _judge_links(outcome: Outcome, wanted: float) -> Outcome:
    """A second port that is Down is most often just not cabled."""
    problems = [] if _active(outcome) else ["no InfiniBand port is Active"]
    for port in _infiniband(outcome):
        name = f"{port['device']} port {port['port']}"
        if port["state"] not in ("Active", "Down"):
            problems.append(f"{name} is {port['state']}")
        elif port["state"] == "Active" and (_rate(port) < wanted or "(1X" in port["rate"]):
            problems.append(f"{name} is degraded: {port['rate']}")
    return (
        replace(outcome, status=Status.FAILED, error="; ".join(problems)) if problems else outcome
    )


def firmware(
    ctx: Context,
    nodes: Nodes = None,
    *,
    device: Device = None,
    root: Root = False,
    user: User = None,
) -> Report:
    """Show which adapters run which firmware.

    Example: clusterctl hca firmware -n @exe
    """
    view = _grouped("adapters", "model", "board", "firmware")
    adapters = Adapters(ctx.ssh, device)
    return _read(ctx, nodes, remote_user(user, root), "adapters", adapters.firmware, view)


def cable(
    ctx: Context,
    nodes: Nodes = None,
    *,
    device: Device = None,
    root: Root = False,
    user: User = None,
) -> Report:
    """Show the cable in each adapter. Logs in as root, for mlxlink or mstlink.

    Example: clusterctl hca cable -n exe0007
    """
    columns = ("device", "type", "vendor", "partNumber", "serial", "metres", "recommendation")
    account, cables = remote_user(user, root) or "root", Adapters(ctx.ssh, device).cables
    return _read(ctx, nodes, account, "cables", cables, per_part("cables", *columns))


def config(
    ctx: Context,
    nodes: Nodes = None,
    *,
    show: Sequence[str] = (),
    write: Sequence[str] = (),
    device: Device = None,
    root: Root = False,
    user: User = None,
) -> Report | Plan:
    """Show or change the adapters' firmware settings. Logs in as root, for mlxconfig or mstconfig.

    Example: clusterctl hca config -n @exe --show LINK_TYPE_P1

    Args:
        show: Only this setting. Repeatable.
        write: NAME=VALUE, which holds from the next boot. Repeatable.
    """
    adapters, account = Adapters(ctx.ssh, device), remote_user(user, root) or "root"
    if wrong := [name for name in show if not re.fullmatch(r"\w[\w\[\].]*", name)]:
        raise UsageError(f'--show takes the name of a setting, not "{wrong[0]}"')
    names = [*show, *(each.partition("=")[0] for each in checked_assignments(write))]
    view = _grouped("settings", "setting", "value", "device")
    if not write:
        return _read(ctx, nodes, account, "settings", lambda to: adapters.settings(to, names), view)

    def step(to: Destination, attempt: Attempt) -> None:
        adapters.write(to, write, attempt.sending)
        attempt.details["settings"] = list(adapters.settings(to, names))

    def prepare(admitted: Sequence[str]) -> Work:
        notes = [f"On {device or 'every adapter'}, from the next boot."]
        return work_on_nodes(ctx, admitted, account, step, view, notes)

    return Plan(f"set {' '.join(write)}", ctx.select(nodes), prepare)


def _read(
    ctx: Context,
    nodes: str | None,
    user: str | None,
    key: str,
    parts: Callable[[Destination], Iterable[Row]],
    view: View,
) -> Report:
    def step(to: Destination, attempt: Attempt) -> None:
        attempt.details[key] = list(parts(to))
        if not attempt.details[key]:
            raise Failed(f"its adapters report no {key}")

    selected = ctx.select(nodes)
    return ctx.read(selected, work_on_nodes(ctx, selected, user, step, view))


def _grouped(key: str, *columns: str) -> View:
    """The table has a line for each distinct answer, so that the odd one stands out."""

    def view(outcomes: Sequence[Outcome]) -> Report:
        nodes = defaultdict(set)
        for outcome in outcomes:
            for part in outcome.details.get(key, ()):
                nodes[*(part[column] or "" for column in columns), ""].add(outcome.node)
            if outcome.error:
                nodes[*[""] * len(columns), outcome.error].add(outcome.node)
        rows = [
            dict(zip((*columns, "error"), values, strict=True), nodes=fold(nodes[values]))
            for values in sorted(nodes)
        ]
        report = per_node()(outcomes)
        return replace(report, text=lambda: table(rows, (*columns, "nodes", "error")))

    return view
