"""What a reinstall was asked to do, and the account that it gives of each node."""

import shlex
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from clusterctl.nodeset import fold
from clusterctl.output.report import Report
from clusterctl.runs.outcome import Outcome, per_node
from clusterctl.workflows.reinstall.records import Stage

DISARMED = "disarmed"
MAYBE_RESET = "disarmed, perhaps reset"
STILL_ARMED = "still armed"
DETAILS = ("secrets", "url", "runList", "stdout", "stderr")


class Order(NamedTuple):
    boot_path: str | None = None
    no_reset: bool = False
    keep_host_keys: bool = False
    wait: bool = False

    def options(self) -> str:
        flags = ("no_reset", "keep_host_keys", "wait")
        words = [f"--{flag.replace('_', '-')}" for flag in flags if getattr(self, flag)]
        return shlex.join(words + (["--boot-path", self.boot_path] if self.boot_path else []))


def report(outcomes: Sequence[Outcome], order: Order) -> Report:
    table = per_node("stage", "bootPath")(outcomes)
    return replace(table, summary="\n".join([table.summary, *_next_steps(outcomes, order)]))


def _next_steps(outcomes: Sequence[Outcome], order: Order) -> Iterator[str]:
    commands = {
        Stage.ARMED: "Once they are restarted: clusterctl provision wait -n {}",
        Stage.RESET: "To follow them: clusterctl provision wait -n {}",
        Stage.INSTALLED: "To finish them: clusterctl provision wait -n {}",
        DISARMED: "To try again: clusterctl provision reinstall -n {} {}",
        MAYBE_RESET: "To find out: clusterctl provision status -n {}",
        STILL_ARMED: "To disarm them: clusterctl boot unset -n {}",
    }
    nodes = defaultdict(list)
    for outcome in outcomes:
        nodes[outcome.details.get("stage")].append(outcome.node)
    for stage, advice in commands.items():
        if folded := fold(nodes[stage]):
            yield f"{stage.capitalize()}: {folded}"
            yield f"  {advice.format(shlex.quote(folded), order.options())}".rstrip()
