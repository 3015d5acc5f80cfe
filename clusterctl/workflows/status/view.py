"""Joins the sources' answers: a row for each node, a folded table, or a drawing."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence

from msgspec.structs import replace

from clusterctl.errors import Status
from clusterctl.nodes.inventory import Node
from clusterctl.nodeset import fold
from clusterctl.output.colour import Colour, painted
from clusterctl.output.report import Report, Row
from clusterctl.output.table import table
from clusterctl.runs.outcome import Outcome
from clusterctl.slurm.state import NodeState
from clusterctl.workflows.status.survey import Answers

_HEALTH: dict[str, Colour] = {
    "unreachable": "red",
    "down": "red",
    "off": "blue",
    "drained": "yellow",
    "draining": "yellow",
    "unsure": "magenta",
    "ok": "green",
}
"""The worst first."""
_ALIKE = ("health", "power", "ssh", "slurm", "reason")
_COLUMNS = ("health", "power", "ssh", "uptime", "slurm", "reason")
_UNITS = (("d", 86400), ("h", 3600), ("m", 60), ("s", 1))


def report(nodes: Sequence[str], answers: Answers) -> Report:
    sources = answers.by_source.items()
    rows = [_row(node, {name: of[node] for name, of in sources if node in of}) for node in nodes]
    return Report(
        rows,
        ("node", *_COLUMNS),
        text=lambda: _table(rows, lambda line, _: line),
        coloured=lambda: _table(rows, painted),
        summary="\n".join(_notes(answers, rows)),
        exit_code=answers.exit_code,
    )


def drawn(folded: Report, nodes: Sequence[Node]) -> Report:
    from clusterctl.nodes.elevation import elevation

    labels = {row["node"]: row["health"] for row in folded.rows}
    colours = {node: _HEALTH[health] for node, health in labels.items()}
    return replace(
        folded,
        text=lambda: elevation(nodes, labels),
        coloured=lambda: elevation(nodes, labels, colours),
    )


def _row(node: str, answers: Mapping[str, Outcome]) -> Row:
    known = {name: outcome.details for name, outcome in answers.items() if outcome.ok}
    failures = {name: outcome for name, outcome in answers.items() if not outcome.ok}
    power = known.get("power", {}).get("state")
    slurm: NodeState | None = known.get("slurm", {}).get("state")
    ssh = "up" if "ssh" in known else "down" if "ssh" in failures else None
    details = {
        "health": _health(power, ssh, slurm, complete=not failures),
        "power": power,
        "ssh": ssh,
        "uptime": known.get("ssh", {}).get("uptime"),
        "slurm": slurm and slurm.label,
        "jobs": slurm and slurm.jobs,
        "reason": (slurm and slurm.reason) or None,
    }
    unasked = Status.OK if answers else Status.SKIPPED
    status = max((o.status for o in failures.values()), key=lambda s: s.exit_code, default=unasked)
    error = "; ".join(f"{name}: {outcome.error}" for name, outcome in failures.items())
    return Outcome(node, status, error or "no source answered", details).row()


def _health(power: str | None, ssh: str | None, slurm: NodeState | None, *, complete: bool) -> str:
    if power == "Off" and ssh != "up":
        return "off"
    if ssh == "down":
        return "unreachable"
    if slurm and slurm.drained and not slurm.down:
        return "draining" if slurm.busy else "drained"
    if slurm and slurm.defect:
        return "down"
    # A node that answers while its BMC says Off has been given another machine's BMC.
    return "ok" if ssh == "up" and complete and power in (None, "On") else "unsure"


def _table(rows: Sequence[Row], paint: Callable[[str, Colour | None], str]) -> str:
    groups = defaultdict(list)
    for row in rows:
        # A node that has just restarted must not hide among those that have run for weeks.
        groups[*(row[key] for key in _ALIKE), _age(row["uptime"])].append(row)
    worst_first = list(_HEALTH)
    ordered = sorted(groups.values(), key=lambda g: (worst_first.index(g[0]["health"]), len(g)))
    folded = [_folded(group) for group in ordered]
    # The set can be long, so it comes last.
    lines = table(folded, ("count", *_COLUMNS, "nodes")).splitlines()
    colours = [None, *(_HEALTH[row["health"]] for row in folded)]
    return "".join(paint(line, colour) + "\n" for line, colour in zip(lines, colours, strict=True))


def _age(uptime: int | None) -> int | None:
    return None if uptime is None else (uptime >= 3600) + (uptime >= 86400)


def _folded(group: Sequence[Row]) -> Row:
    uptimes = [row["uptime"] for row in group if row["uptime"] is not None]
    ends = dict.fromkeys(map(_short, (min(uptimes), max(uptimes)) if uptimes else ()))
    nodes = fold(row["node"] for row in group)
    return group[0] | {"nodes": nodes, "count": len(group), "uptime": "-".join(ends)}


def _short(seconds: int) -> str:
    return next((f"{seconds // size}{unit}" for unit, size in _UNITS if seconds >= size), "0s")


def _notes(answers: Answers, rows: Sequence[Row]) -> Iterator[str]:
    for source, why in answers.down.items():
        yield f"The {source} column is blank: {why}"
    for source, outcomes in answers.by_source.items():
        failed = [o for row in rows if (o := outcomes.get(row["node"])) and not o.ok]
        if failed:
            example = f" {failed[0].node}:" if len(failed) > 1 else ""
            nodes = fold(outcome.node for outcome in failed)
            yield f"No {source} answer from {nodes}:{example} {failed[0].error}"
    counts = Counter(row["health"] for row in rows)
    yield ", ".join(f"{counts[health]} {health}" for health in _HEALTH if counts[health])
