"""What a reinstall was asked to do, and the commands that carry on from each node's stage."""

import shlex
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from clusterctl.context import Context
from clusterctl.nodeset import fold
from clusterctl.output.report import Report
from clusterctl.runs.outcome import Outcome, View, per_node
from clusterctl.workflows.reinstall.records import Record, Stage

MAYBE_INSTALLING = "disarmed, perhaps installing"
STILL_ARMED = "still armed"
BOOTING = "booting"
INSTALLING = "installing"
OLD_SYSTEM = "old system"
NEW_SYSTEM = "new system"

_FOLLOW = ("To follow them", "provision wait")
_FINISH = ("To finish them", "provision wait")
_AGAIN = ("To try again", "provision reinstall")
_DISARM = ("To disarm them", "boot unset")
_ADVICE = {
    Stage.ARMED: [("Once they are restarted", "provision wait")],
    Stage.RESET: [_FOLLOW],
    BOOTING: [_FOLLOW],
    INSTALLING: [_FOLLOW],
    NEW_SYSTEM: [_FINISH],
    Stage.INSTALLED: [_FINISH],
    OLD_SYSTEM: [_AGAIN, _DISARM],
    Stage.DISARMED: [_AGAIN],
    MAYBE_INSTALLING: [("To find out", "provision status")],
    STILL_ARMED: [_DISARM],
}


class Order(NamedTuple):
    boot_path: str | None = None
    no_reset: bool = False
    keep_host_keys: bool = False
    wait: bool = False

    @classmethod
    def repeating(cls, record: Record) -> "Order":
        return cls(record.boot_path, keep_host_keys=record.keep_host_keys, wait=True)

    def options(self) -> list[str]:
        flags = ("no_reset", "keep_host_keys", "wait")
        words = [f"--{flag.replace('_', '-')}" for flag in flags if getattr(self, flag)]
        return words + (["--boot-path", self.boot_path] if self.boot_path else [])


def command_line(ctx: Context, command: str, nodes: Sequence[str], *options: str) -> str:
    return shlex.join([*ctx.program(), *command.split(), "-n", fold(nodes), *options])


def view(ctx: Context, order_of: Callable[[str], Order], *columns: str) -> View:
    def report(outcomes: Sequence[Outcome]) -> Report:
        groups = defaultdict(list)
        for outcome in outcomes:
            if advice := _ADVICE.get(stage := outcome.details.get("stage", "")):
                order = order_of(outcome.node) if _AGAIN in advice else Order()
                groups[stage, order].append(outcome.node)
        table = per_node("stage", *columns)(outcomes)
        return replace(table, summary="\n".join([table.summary, *_next_steps(ctx, groups)]))

    return report


def _next_steps(ctx: Context, groups: Mapping[tuple[str, Order], Sequence[str]]) -> list[str]:
    lines = []
    for (stage, order), nodes in groups.items():
        lines.append(f"{stage.capitalize()}: {fold(nodes)}")
        for purpose, command in _ADVICE[stage]:
            options = order.options() if (purpose, command) == _AGAIN else ()
            lines.append(f"  {purpose}: {command_line(ctx, command, nodes, *options)}")
    return lines
