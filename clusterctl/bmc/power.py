"""Reads a node's power state, changes it, and watches the change happen."""

import time
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from typing import Literal

from clusterctl.bmc.pins import Pins
from clusterctl.bmc.redfish.session import Session
from clusterctl.bmc.redfish.system import System
from clusterctl.bmc.targets import Target
from clusterctl.config.model.bmc import Bmc
from clusterctl.errors import Failed, OutcomeUnknown, TimedOut, Unreachable
from clusterctl.runs.fanout import Attempt

Action = Literal["on", "off", "soft", "cycle", "reset"]

_POLL_SECONDS = 0.5
# Each request of an action, with the state that it must lead to.
_REQUESTS: dict[Action, tuple[tuple[str, str], ...]] = {
    "on": (("On", "On"),),
    "off": (("ForceOff", "Off"),),
    "soft": (("GracefulShutdown", "Off"),),
    "cycle": (("ForceOff", "Off"), ("On", "On")),
}


class Power:
    def __init__(self, targets: Mapping[str, Target], settings: Bmc, pins: Pins) -> None:
        self._targets = targets
        self._settings = settings
        self._pins = pins

    def read(self, attempt: Attempt) -> None:
        with self._system(attempt) as system:
            attempt.details["state"] = system.power_state()

    def change(self, action: Action, attempt: Attempt) -> None:
        with self._system(attempt) as system:
            attempt.details.update(state=system.power_state(), changed=False, verified=False)
            if action == "reset":
                self._reset(system, attempt)
                return
            for reset_type, wanted in _REQUESTS[action]:
                if attempt.details["state"] != wanted:
                    system.reset(reset_type, attempt.sending)
                    attempt.details["changed"] = True
                    self._await(system, wanted, attempt)
            attempt.details["verified"] = True

    def _reset(self, system: System, attempt: Attempt) -> None:
        if attempt.details["state"] == "Off":
            raise Failed("it is off, so there is nothing to reset; use: bmc power on")
        system.reset("ForceRestart", attempt.sending)
        attempt.details["changed"] = True

    def _await(self, system: System, wanted: str, attempt: Attempt) -> None:
        deadline = time.monotonic() + self._settings.power_timeout.seconds
        while True:
            try:
                attempt.details["state"] = state = system.power_state()
            except Unreachable as error:
                raise OutcomeUnknown(f"accepted, and then: {error}") from None
            if state == wanted:
                return
            if time.monotonic() > deadline:
                raise TimedOut(f"accepted, but still {state} after {self._settings.power_timeout}")
            attempt.pause(_POLL_SECONDS)

    @contextmanager
    def _system(self, attempt: Attempt) -> Iterator[System]:
        target = self._targets[attempt.node]
        attempt.details.update(state=None, bmc=target.host, transport="redfish")
        with closing(Session(target, self._settings.redfish, self._pins)) as session:
            yield System(session)
