"""Powers machines on a few at a time, so that their inrush current trips no breaker."""

import time
from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import zip_longest
from typing import TYPE_CHECKING

import msgspec

from clusterctl.duration import Duration
from clusterctl.runs.fanout import Step, fan_out
from clusterctl.runs.outcome import Outcome

if TYPE_CHECKING:
    from clusterctl.config.model.settings import Safety
    from clusterctl.runs.run import Run


class Pace(msgspec.Struct, frozen=True):
    batch: int
    stagger: Duration
    per_rack: bool = False

    @classmethod
    def of(cls, safety: "Safety") -> "Pace":
        return cls(safety.power_on_batch, safety.power_on_stagger)

    def describe(self, count: int) -> list[str]:
        """What the preview says."""
        where = " in each rack" if self.per_rack else ""
        note = f"Batches: at most {self.batch} at a time{where}, {self.stagger} apart."
        return [note] if count > self.batch else []

    def rounds(self, racks: Mapping[str, str]) -> list[list[str]]:
        """The nodes that start together, from each node's rack."""
        lanes = defaultdict(list)
        for node, rack in racks.items():
            lanes[rack if self.per_rack else ""].append(node)
        side_by_side = zip_longest(*map(self._even, lanes.values()), fillvalue=())
        return [[node for batch in batches for node in batch] for batches in side_by_side]

    def _even(self, nodes: Sequence[str]) -> list[Sequence[str]]:
        count = -(-len(nodes) // self.batch)
        edges = [-(-len(nodes) * index // count) for index in range(count + 1)]
        return [nodes[edges[index] : edges[index + 1]] for index in range(count)]


def power_up(run: "Run", racks: Mapping[str, str], step: Step, stays_on: Step, pace: Pace) -> None:
    suspects: dict[str, str] = {}
    switched: list[Outcome] = []
    for batch in pace.rounds(racks):
        if switched and any(racks[node] not in suspects for node in batch):
            time.sleep(pace.stagger.seconds)
            suspects |= {racks[node]: node for node in gone_dark(run, switched, stays_on)}
            switched = []
        for node in batch:
            if suspect := suspects.get(racks[node]):
                run.skip([node], f"{suspect} accepted and then failed; check the rack's breaker")
        if going := [node for node in batch if racks[node] not in suspects]:
            switched = list(filter(_may_have_switched, run.each(going, step, limit=len(going))))
            suspects |= {racks[each.node]: each.node for each in switched if not each.ok}


def gone_dark(run: "Run", switched: Sequence[Outcome], stays_on: Step) -> list[str]:
    """A BMC reads On at once, and a breaker trips seconds later, when the load has come up."""
    seen_on = [each.node for each in switched if each.ok and each.details.get("verified")]
    looks = fan_out(seen_on, stays_on, limit=len(seen_on), console=run.console)
    dark = [look for look in looks if not look.ok]
    for look in dark:
        details = run.outcomes[look.node].details | look.details | {"verified": False}
        run.record(msgspec.structs.replace(look, details=details))
    return [look.node for look in dark]


def _may_have_switched(outcome: Outcome) -> bool:
    return outcome.details.get("changed", False) is not False
