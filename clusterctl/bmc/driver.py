"""What Redfish and IPMI both offer, and the ways in which they can say no."""

import threading
from typing import Literal, Protocol

import msgspec

from clusterctl.bmc.health import Event, Sensor, Survey
from clusterctl.errors import Failed, Unreachable
from clusterctl.runs.fanout import Attempt

Transport = Literal["redfish", "ipmi"]
Switch = Literal["on", "off", "soft", "reset"]
BootTarget = Literal["pxe", "http", "disk", "cd", "usb", "bios"]


class Distrusted(Unreachable):
    """A wrong certificate or a rejected password. No other transport may be tried."""


class Unavailable(Failed):
    """This transport cannot give what was asked for. Another one might."""


class NotOffered(Failed):
    """The firmware has no such way to switch the machine. Nothing was sent."""


class InPost(Failed):
    """The firmware takes no boot changes while the machine runs its self-test."""


class Reading(msgspec.Struct, frozen=True):
    state: str
    """On, Off, PoweringOn, ..., as Redfish spells them."""
    last_reset: str | None = None


class BootOverride(msgspec.Struct, frozen=True):
    target: str | None
    """None if the machine follows its own boot order."""
    persistent: bool = False
    mode: str | None = None


class Turn:
    """One node's use of one transport. It holds one of that transport's slots while it talks."""

    def __init__(self, attempt: Attempt, slots: threading.Semaphore) -> None:
        self._attempt = attempt
        self._slots = slots
        self.details = attempt.details
        self.sent = False

    def sending(self) -> None:
        self._attempt.sending()
        self.sent = True

    def pause(self, seconds: float) -> None:
        """Waiting for one machine must not keep the request to another from being sent."""
        self._slots.release()
        try:
            self._attempt.pause(seconds)
        finally:
            self._slots.acquire()


class Driver(Protocol):
    """One BMC, over one transport."""

    turn: Turn

    def power(self, *, for_change: bool = False) -> Reading:
        """With `for_change`, nothing that was remembered decides which machine is read."""

    def switch(self, switch: Switch) -> None:
        """Send one request, once. The power state must have been read before."""

    def working(self) -> bool:
        """Whether the BMC is still at the last switch. Raises Failed if it gave up."""

    def boot_override(self) -> BootOverride: ...

    def override_boot(self, target: BootTarget | None, *, persistent: bool) -> BootOverride | None:
        """Set or clear the override, and return it as it reads back, if it does."""

    def identify(self, *, lit: bool) -> None: ...

    def sensors(self) -> list[Sensor]: ...

    def events(self) -> list[Event]: ...

    def firmware(self) -> Survey: ...

    def close(self) -> None: ...
