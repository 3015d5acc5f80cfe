"""Hardware health across the fleet. Each command gives one row for each thing on each node."""

from collections.abc import Callable, Mapping, Sequence
from datetime import UTC, datetime, timedelta
from typing import Annotated, TypeVar

import msgspec
from cyclopts import Parameter

from clusterctl.bmc.driver import Driver, Transport
from clusterctl.bmc.health import Event, Sensor, Survey, differences
from clusterctl.commands.parameters import Ipmi, Nodes
from clusterctl.context import Context
from clusterctl.duration import Duration
from clusterctl.errors import ExitCode, UsageError
from clusterctl.nodeset import fold
from clusterctl.output.report import Report, Row
from clusterctl.runs.fanout import Attempt
from clusterctl.runs.outcome import Outcome, exit_code, summary
from clusterctl.runs.plan import Work

T = TypeVar("T")
Rows = Mapping[str, list[Row]]
Diff = Annotated[
    bool, Parameter(help="Show only where a node differs from most of its model, and exit 1 if so.")
]

_UNDATED = datetime.min.replace(tzinfo=UTC)


def sensors(
    ctx: Context, nodes: Nodes = None, *, problems: bool = False, ipmi: Ipmi = False
) -> Report:
    """Show temperatures, fans, voltages, power and power supplies.

    Example: clusterctl bmc sensors -n @all --problems

    Args:
        problems: Show only what is out of range or has failed, and exit 1 if anything is.
    """

    def read(bmc: Driver) -> list[Sensor]:
        return [sensor for sensor in bmc.sensors() if not problems or sensor.health != "ok"]

    def rows(found: Mapping[str, list[Sensor]]) -> Rows:
        return {node: list(map(msgspec.structs.asdict, each)) for node, each in found.items()}

    columns = ("sensor", "reading", "unit", "health", "lower", "upper", "state")
    finding = "out of range" if problems else ""
    return _collect(ctx, nodes, "ipmi" if ipmi else None, read, rows, columns, finding)


def events(
    ctx: Context, nodes: Nodes = None, *, since: str | None = None, ipmi: Ipmi = False
) -> Report:
    """Show the hardware event logs, oldest first.

    Example: clusterctl bmc events -n @rack:R02 --since 24h

    Args:
        since: A duration such as 7d, or a date or time such as 2026-03-01T08:00.
    """
    start = _UNDATED if since is None else _moment(since)

    def read(bmc: Driver) -> list[Event]:
        # An event from before the BMC's clock was set may well be recent.
        recent = [event for event in bmc.events() if (event.time or start) >= start]
        return sorted(recent, key=lambda event: event.time or _UNDATED)

    def rows(found: Mapping[str, list[Event]]) -> Rows:
        return {node: msgspec.to_builtins(each) for node, each in found.items()}

    columns = ("time", "severity", "message")
    return _collect(ctx, nodes, "ipmi" if ipmi else None, read, rows, columns)


def firmware(
    ctx: Context, nodes: Nodes = None, *, diff: Diff = False, ipmi: Ipmi = False
) -> Report:
    """Show the version of each piece of firmware.

    Example: clusterctl bmc firmware -n @all --diff
    """
    only: Transport | None = "ipmi" if ipmi else None
    return _survey(ctx, nodes, only, lambda bmc: bmc.firmware(), ("component", "version"), diff)


def bios(ctx: Context, nodes: Nodes = None, *, diff: Diff = False) -> Report:
    """Show the BIOS settings.

    Example: clusterctl bmc bios -n @all --diff
    """
    from clusterctl.bmc.redfish import records
    from clusterctl.bmc.redfish.driver import system_of

    keys = ("setting", "value")
    return _survey(ctx, nodes, "redfish", lambda bmc: records.bios(system_of(bmc)), keys, diff)


def _survey(
    ctx: Context,
    nodes: str | None,
    only: Transport | None,
    read: Callable[[Driver], Survey],
    keys: tuple[str, str],
    diff: bool,
) -> Report:
    columns = (*keys, "majority", "agreeing") if diff else keys

    def rows(found: Mapping[str, Survey]) -> Rows:
        shown: Mapping[str, Sequence[tuple[object, ...]]] = (
            differences(found) if diff else {n: sorted(s.values.items()) for n, s in found.items()}
        )
        return {
            node: [dict(zip(columns, item, strict=True), model=found[node].model) for item in items]
            for node, items in shown.items()
        }

    finding = "unlike their model" if diff else ""
    return _collect(ctx, nodes, only, read, rows, ("model", *columns), finding)


def _collect(
    ctx: Context,
    nodes: str | None,
    only: Transport | None,
    read: Callable[[Driver], T],
    to_rows: Callable[[Mapping[str, T]], Rows],
    columns: Sequence[str],
    finding: str = "",
) -> Report:
    """With a `finding`, every row is a fault: the summary names their nodes, and the code is 1."""
    selected = ctx.select(nodes)
    bmcs = ctx.bmc_network.of(selected, only)
    found: dict[str, T] = {}

    def step(attempt: Attempt) -> None:
        found[attempt.node] = bmcs.using(attempt, read)

    def view(outcomes: Sequence[Outcome]) -> Report:
        rows = to_rows({outcome.node: found[outcome.node] for outcome in outcomes if outcome.ok})
        data = [outcome.row() | row for outcome in outcomes for row in rows.get(outcome.node, [{}])]
        faulty = [node for node, each in rows.items() if each and finding]
        verdict = f"\n{finding}: {fold(faulty) if faulty else 'none'}" * bool(finding and rows)
        failures = ("status", "error") if len(rows) < len(outcomes) else ()
        return Report(
            data,
            ("node", *columns, *failures),
            summary=summary(outcomes) + verdict,
            exit_code=max(exit_code(outcomes), ExitCode.FAILED if faulty else ExitCode.OK),
        )

    return ctx.read(selected, Work(lambda run: bmcs.each(run, step), view))


def _moment(text: str) -> datetime:
    try:
        if text[-1:] in tuple("smhd"):
            return datetime.now(UTC) - timedelta(seconds=Duration(text).seconds)
        return datetime.fromisoformat(text).astimezone()
    except (ValueError, OverflowError):
        raise UsageError(
            f'--since "{text}" is neither a duration such as 24h nor a date such as 2026-03-01'
        ) from None
