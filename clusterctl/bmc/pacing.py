"""Powers machines on a few at a time, so that their inrush current trips no breaker."""

import time
from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import zip_longest
from typing import TYPE_CHECKING

import msgspec

from clusterctl.duration import Duration
from clusterctl.runs.fanout import Step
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


def power_up(run: "Run", racks: Mapping[str, str], step: Step, pace: Pace) -> None:
    suspects: dict[str, str] = {}
    drawing = False
    for batch in pace.rounds(racks):
        for node in batch:
            if suspect := suspects.get(racks[node]):
                run.skip([node], f"{suspect} accepted and then failed; check the rack's breaker")
        if not (going := [node for node in batch if racks[node] not in suspects]):
            continue
        if drawing:
            time.sleep(pace.stagger.seconds)
        switched = list(filter(_may_have_switched, run.each(going, step, limit=len(going))))
        suspects |= {racks[outcome.node]: outcome.node for outcome in switched if not outcome.ok}
        drawing = bool(switched)


def _may_have_switched(outcome: Outcome) -> bool:
    return outcome.details.get("changed", False) is not False
