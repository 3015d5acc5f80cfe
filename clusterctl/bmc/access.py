"""Reaches each node's BMC, over the first transport that works."""

import threading
from collections.abc import Callable, Mapping
from contextlib import closing
from typing import TYPE_CHECKING, TypeVar

from clusterctl.bmc.driver import Distrusted, Driver, Transport, Turn, Unavailable
from clusterctl.bmc.logins import Trial
from clusterctl.bmc.targets import Target
from clusterctl.config.model.bmc import Bmc
from clusterctl.errors import TargetError, TimedOut, Unreachable
from clusterctl.runs.fanout import Attempt, Step

if TYPE_CHECKING:
    from clusterctl.runs.run import Run

T = TypeVar("T")
Opener = Callable[[Target, Turn, Trial], Driver]


class Bmcs:
    def __init__(
        self,
        targets: Mapping[str, Target],
        gaps: Mapping[str, str],
        settings: Bmc,
        openers: Mapping[Transport, Opener],
        *,
        emergency: bool = False,
    ) -> None:
        self.targets = targets
        self.gaps = gaps
        """The nodes that an emergency has to leave out, each with the reason."""
        self.settings = settings
        self._openers = openers
        most = {"redfish": settings.redfish.max_concurrent, "ipmi": settings.ipmi.max_concurrent}
        self._slots = {transport: threading.Semaphore(most[transport]) for transport in openers}
        self.limit = max((most[transport] for transport in openers), default=1)
        """How many nodes are worth working on at once."""
        credentials = {target.login.credential for target in targets.values()}
        self._trials = {name: Trial(name, proven=emergency) for name in credentials}
        self._answered: dict[str, Transport] = {}

    def each(self, run: "Run", step: Step) -> None:
        run.each(list(self.targets), step, limit=self.limit)

    def using(self, attempt: Attempt, work: Callable[[Driver], T]) -> T:
        """Do `work` with the node's BMC. It is done again elsewhere only if it sent nothing."""
        node, target = attempt.node, self.targets[attempt.node]
        errors: dict[Transport, TargetError] = {}
        for transport in sorted(target.order, key=lambda each: each != self._answered.get(node)):
            attempt.details.update(bmc=target.host, transport=transport)
            slots, trial = self._slots[transport], self._trials[target.login.credential]
            turn = Turn(attempt, slots)
            try:
                with slots, closing(self._openers[transport](target, turn, trial)) as driver:
                    result = work(driver)
            except (Unreachable, TimedOut, Unavailable) as error:
                if turn.sent or isinstance(error, Distrusted):
                    raise
                errors[transport] = error
            else:
                self._answered[node] = transport
                return result
        attempt.details["transport"] = next(iter(errors))
        raise _combined(errors)


def _combined(errors: Mapping[Transport, TargetError]) -> TargetError:
    first, *others = errors.values()
    if not others:
        return first
    kind = Unavailable if isinstance(first, Unavailable) else type(first)
    return kind("; ".join(f"{transport}: {error}" for transport, error in errors.items()))
