"""Decides which nodes are taken next, and when a rollout must stop."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from math import ceil

from clusterctl.workflows.rollout.order import Pace


class Pacing:
    def __init__(self, pace: Pace, racks: Mapping[str, str], *, done: int) -> None:
        self._pace = pace
        self._racks = racks
        self._canaries_left = max(pace.canary - done, 0)
        self._batch = min(self._canaries_left or pace.batch, pace.batch)

    def is_spent(self, failures: int, *, accepted: int) -> bool:
        """A canary may never fail, unless the administrator has `accepted` that failure."""
        budget = self._pace.max_failures
        return failures > (min(accepted, budget) if self._canaries_left else budget)

    def to_act_on(self, free: Iterable[str], acting: Sequence[str]) -> list[str]:
        return self._fitting(free, acting, self._batch, self._pace.per_rack)

    def to_drain(self, pending: Iterable[str], held: Sequence[str]) -> list[str]:
        # Each rack gets its share of the nodes that drain ahead, so that none crowds the rest out.
        pace = self._pace
        per_rack = pace.per_rack and ceil(pace.per_rack * (1 + pace.drain_ahead / pace.batch))
        return self._fitting(pending, held, self._batch + pace.drain_ahead, per_rack)

    def _fitting(
        self, candidates: Iterable[str], taken: Sequence[str], limit: int, per_rack: int | None
    ) -> list[str]:
        in_rack = Counter(map(self._racks.get, taken))
        chosen: list[str] = []
        for node in candidates:
            if len(taken) + len(chosen) >= limit:
                break
            if not per_rack or in_rack[self._racks[node]] < per_rack:
                in_rack[self._racks.get(node)] += 1
                chosen.append(node)
        return chosen
