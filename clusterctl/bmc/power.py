"""Power and boot overrides for a set of nodes. A method that takes an Attempt is a step."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Literal

from clusterctl.bmc.access import Bmcs
from clusterctl.bmc.driver import BootOverride, BootTarget, Distrusted, Driver, InPost
from clusterctl.bmc.pacing import Pace, power_up
from clusterctl.bmc.switching import Switching, ticks
from clusterctl.errors import Failed, OutcomeUnknown, TargetError
from clusterctl.runs.fanout import Attempt, Step, fan_out
from clusterctl.runs.outcome import Outcome

if TYPE_CHECKING:
    from clusterctl.runs.run import Run

Action = Literal["on", "off", "soft", "cycle", "reset", "boot"]
POWERS_ON: tuple[Action, ...] = ("on", "cycle", "boot")

# Each machine that is being watched has a thread, and only those that talk take a slot.
_MOST_WATCHED = 4096


class Power:
    def __init__(self, bmcs: Bmcs, pace: Pace) -> None:
        self.bmcs = bmcs
        self.pace = pace
        self.limit = bmcs.limit
        """The `limit` for `Run.each`, where nothing is powered on."""

    def read(self, attempt: Attempt, *, for_change: bool = False) -> None:
        """Gives `state`, `bmc` and `transport`."""
        attempt.details["state"] = None
        reading = self.bmcs.using(attempt, lambda bmc: bmc.power(for_change=for_change))
        attempt.details["state"] = reading.state

    def change(self, action: Action, attempt: Attempt, *, wait: bool = True) -> None:
        """Also gives `changed` and `verified`."""
        attempt.details.update(state=None, changed=False, verified=False)
        self.bmcs.using(attempt, lambda bmc: getattr(self._switching(bmc, wait), action)())

    def show_boot(self, attempt: Attempt) -> None:
        _describe(self.bmcs.using(attempt, lambda bmc: bmc.boot_override()), attempt)

    def set_boot(
        self, target: BootTarget | None, attempt: Attempt, *, persistent: bool = False
    ) -> None:
        """Gives `target`, `persistent` and `mode` as they read back, and `verified`."""
        found = self.bmcs.using(attempt, lambda b: b.override_boot(target, persistent=persistent))
        _describe(found or BootOverride(target, persistent), attempt)
        attempt.details["verified"] = found is not None and found.persistent == persistent

    def unset_boot(self, attempt: Attempt) -> None:
        self.set_boot(None, attempt)

    def network_boot(self, attempt: Attempt, target: BootTarget = "pxe") -> None:
        """Start the machine from the network, once. It belongs in `in_batches`.

        IPMI forgets a boot override after a minute, so it is set just before the reset.
        """

        def work(bmc: Driver) -> None:
            switching = self._switching(bmc, wait=True)
            try:
                bmc.override_boot(target, persistent=False)
            except InPost:
                with switching.switched_off():
                    bmc.override_boot(target, persistent=False)
                    switching.on()
            else:
                switching.boot()

        attempt.details.update(state=None, changed=False, verified=False)
        self.bmcs.using(attempt, work)

    def switch(self, run: "Run", action: Action, *, wait: bool = True) -> None:
        """Carry one action out on every node."""
        step, nodes = partial(self.change, action, wait=wait), list(self.bmcs.targets)
        if action in POWERS_ON:
            self.in_batches(run, nodes, step, done_if="On" if action == "on" else None)
        else:
            run.each(nodes, step, limit=_MOST_WATCHED)

    def in_batches(
        self, run: "Run", nodes: Sequence[str], step: Step, *, done_if: str | None = None
    ) -> None:
        """Run a step that powers machines on, at the site's pace, and record every outcome."""
        if len(nodes) > self.pace.batch:
            nodes = self._survey(run, nodes, done_if)
        racks = {node: self.bmcs.targets[node].rack for node in nodes}
        power_up(run, racks, step, self.stays_on, self.pace)

    def stays_on(self, attempt: Attempt) -> None:
        """Patient, since a starting machine may restart itself or take its BMC's link down."""
        for _ in ticks(self.bmcs.settings.power_timeout.seconds, attempt.pause):
            try:
                self.read(attempt)
            except TargetError as silence:
                problem: TargetError = OutcomeUnknown(f"it came on, and then: {silence}")
                if isinstance(silence, Distrusted):
                    break
            else:
                if (state := attempt.details["state"]) == "On":
                    return
                problem = Failed(f"it came on, and is now {state}")
        raise problem

    def _survey(self, run: "Run", nodes: Sequence[str], done_if: str | None) -> list[str]:
        """Settle the dead and the finished at once, so that neither holds a batch up."""
        settled = set()

        def look(attempt: Attempt) -> None:
            attempt.details.update(state=None, changed=False, verified=False)
            self.read(attempt, for_change=True)
            attempt.details["verified"] = attempt.details["state"] == done_if

        def keep(outcome: Outcome) -> None:
            if not outcome.ok or outcome.details["verified"]:
                settled.add(outcome.node)
                run.record(outcome)

        fan_out(nodes, look, limit=self.limit, console=run.console, on_outcome=keep)
        return [node for node in nodes if node not in settled]

    def _switching(self, bmc: Driver, wait: bool) -> Switching:
        return Switching(bmc, self.bmcs.settings.power_timeout, wait=wait)


def _describe(found: BootOverride, attempt: Attempt) -> None:
    target = found.target or "none"
    attempt.details.update(target=target, persistent=found.persistent, mode=found.mode)
