"""`node hw`: the hardware that nodes really have."""

from collections import defaultdict
from collections.abc import Sequence
from typing import TYPE_CHECKING

from msgspec.structs import replace

from clusterctl.commands.parameters import Nodes, Root, User, remote_user
from clusterctl.context import Context
from clusterctl.nodeset import fold
from clusterctl.output.report import Report, Row
from clusterctl.output.table import table
from clusterctl.runs.fanout import Attempt
from clusterctl.runs.outcome import Outcome, per_node
from clusterctl.runs.plan import Work
from clusterctl.ssh import hardware

if TYPE_CHECKING:
    from clusterctl.runs.run import Run

_COMPARED = ("vendor", "model", "cpu", "sockets", "cpus", "memory", "bios", "kernel")


def hw(ctx: Context, nodes: Nodes = None, *, root: Root = False, user: User = None) -> Report:
    """Ask nodes for their hardware, and group those that are alike.

    -o wide gives a row for each node. Only root can read serial numbers.

    Example: clusterctl node hw -n @rack:R02
    """
    selected = ctx.select(nodes)
    destinations = {node: ctx.ssh.node(node, remote_user(user, root)) for node in selected}

    def step(attempt: Attempt) -> None:
        answer = ctx.ssh.run(destinations[attempt.node], hardware.QUERY)
        attempt.details.update(hardware.facts(answer.checked("the hardware query")))

    def act(run: "Run") -> None:
        run.each(selected, step, limit=ctx.settings.fanout.max)

    def view(outcomes: Sequence[Outcome]) -> Report:
        return replace(per_node("vendor", "model")(outcomes), text=lambda: _grouped(outcomes))

    return ctx.read(selected, Work(act, view))


def _grouped(outcomes: Sequence[Outcome]) -> str:
    rows = _kinds([outcome for outcome in outcomes if outcome.ok])
    failures = defaultdict(list)
    for outcome in outcomes:
        if not outcome.ok:
            failures[f"{outcome.status}: {outcome.error}"].append(outcome.node)
    shown = table(rows, ("nodes", "count", "differs", *_COMPARED, "serial"))
    return shown + "".join(f"{fold(nodes)}: {why}\n" for why, nodes in failures.items())


def _kinds(answers: Sequence[Outcome]) -> list[Row]:
    """The most common kind first. Each other one says in what it differs from that."""
    sizes = hardware.memory_classes(filter(None, (a.details["memoryBytes"] for a in answers)))
    kinds = defaultdict(list)
    for answer in answers:
        size = sizes.get(answer.details["memoryBytes"])
        facts = answer.details | {"memory": size and f"{size / 2**30:.1f} GiB"}
        kinds[tuple(facts[key] for key in _COMPARED)].append(answer)
    ranked = sorted(kinds, key=lambda kind: -len(kinds[kind]))
    return [
        {
            "nodes": fold(answer.node for answer in kinds[kind]),
            "count": len(kinds[kind]),
            "differs": [k for k, a, b in zip(_COMPARED, kind, ranked[0], strict=True) if a != b],
            **dict(zip(_COMPARED, kind, strict=True)),
            "serial": kinds[kind][0].details["serial"] if len(kinds[kind]) == 1 else None,
        }
        for kind in ranked
    ]
