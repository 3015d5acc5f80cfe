"""Takes one machine to a power state, and watches it get there."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from clusterctl.bmc.driver import Distrusted, Driver, NotOffered, Reading, Switch
from clusterctl.duration import Duration
from clusterctl.errors import Failed, OutcomeUnknown, TargetError, TimedOut, Unreachable

_FIRST_POLL_SECONDS = 0.1
_LONGEST_POLL_SECONDS = 2.0
# IPMI's own power cycle stays off for at least a second, so that the supplies drain.
_OFF_SECONDS = 1.0
# Some firmware moves LastResetTime only when the power was cut, so the wait for it is short.
_PROOF_SECONDS = 10.0


class Switching:
    """Keeps `state`, `changed` and `verified` of the node's outcome true at every moment."""

    def __init__(self, driver: Driver, timeout: Duration, *, wait: bool) -> None:
        self._driver = driver
        self._timeout = timeout
        self._wait = wait
        self._details = driver.turn.details
        self._details.update(changed=False, verified=False)
        self._read(for_change=True)

    @property
    def is_off(self) -> bool:
        return self._reading.state in ("Off", "PoweringOff")

    def on(self) -> None:
        if self._reading.state == "PoweringOff":
            self._await("Off")
        self._reach("on", "On", under_way="PoweringOn", wait=self._wait)

    def off(self) -> None:
        self._reach("off", "Off", wait=self._wait)

    def soft(self) -> None:
        self._reach("soft", "Off", under_way="PoweringOff", wait=self._wait)

    def cycle(self) -> None:
        # A native cycle reads On before and after, so it would prove nothing. Some BMCs lack it.
        with self.switched_off():
            self.on()

    @contextmanager
    def switched_off(self) -> Iterator[None]:
        """The block switches the machine on again. If it cannot, the error says so."""
        if self._reading.state == "Off":
            yield
            return
        self._reach("off", "Off", wait=True)
        self._details["verified"] = False
        self._driver.turn.pause(_OFF_SECONDS)
        try:
            yield
        except (Failed, Unreachable, TimedOut) as error:
            if self._reading.state != "Off":
                raise
            kind = TimedOut if isinstance(error, TimedOut) else Failed
            raise kind(f"it was switched off, and is still off: {error}") from None

    def boot(self) -> None:
        if self.is_off:
            self.on()
            return
        try:
            self.reset()
        except NotOffered:
            self.cycle()
        except Failed:
            # It refused because it had gone off meanwhile.
            if self._details["changed"] is not False or not self.is_off:
                raise
            self.on()

    def reset(self) -> None:
        if self.is_off:
            raise Failed("it is off, so there is nothing to reset; use: bmc power boot")
        before = self._reading
        try:
            self._send("reset")
        except OutcomeUnknown:
            self._poll()
            if not self._sees_restart(before, self._reading):
                raise
            self._details["changed"] = True
        except Failed:
            self._poll()
            raise
        if self._wait:
            seen = {self._reading, *self._await("On", until_done=True)}
            restarted = self._sees_restart(before, *seen)
            if self._reading.state != "On":
                self._await("On")
            self._details["verified"] = restarted

    def _sees_restart(self, before: Reading, *seen: Reading) -> bool:
        """Whether a reading proves it. Where one still can, that is waited for a little."""
        if any(_restarted(before, reading) for reading in seen):
            return True
        if self._wait and before.last_reset:
            for _ in ticks(min(self._timeout.seconds, _PROOF_SECONDS), self._driver.turn.pause):
                if isinstance(self._poll(), Distrusted):
                    break
                if _restarted(before, self._reading):
                    return True
        return False

    def _reach(self, switch: Switch, wanted: str, *, under_way: str = "", wait: bool) -> None:
        if self._reading.state not in (wanted, under_way):
            try:
                self._send(switch)
            except OutcomeUnknown as error:
                self._settle(wanted, error, wait=wait)
            except NotOffered:
                raise
            except Failed:
                # iDRAC and iLO refuse to do what someone else has just done.
                self._poll()
                if self._reading.state not in (wanted, under_way):
                    raise
        if wait and self._reading.state != wanted:
            self._await(wanted)
        self._details["verified"] = self._reading.state == wanted

    def _send(self, switch: Switch) -> None:
        before, self._details["changed"] = self._details["changed"], None
        try:
            self._driver.switch(switch)
        except OutcomeUnknown:
            raise
        except TargetError:
            self._details["changed"] = before
            raise
        self._details["changed"] = True

    def _settle(self, wanted: str, lost: OutcomeUnknown, *, wait: bool) -> None:
        """The answer was lost. The request is not sent again, but the state can still tell."""
        if not wait:
            raise lost
        try:
            self._await(wanted)
        except TargetError:
            raise OutcomeUnknown(f"{lost}; it was last seen {self._reading.state}") from None
        self._details["changed"] = True

    def _await(self, wanted: str, *, until_done: bool = False) -> set[Reading]:
        """Poll until the state is `wanted`. Returns all that was read on the way."""
        seen, silence = set[Reading](), None
        for _ in ticks(self._timeout.seconds, self._driver.turn.pause):
            # A BMC is often too busy to answer while its machine changes state.
            silence = self._poll()
            if isinstance(silence, Distrusted):
                break
            if not silence:
                seen.add(self._reading)
                there = self._reading.state == wanted
                if there and not until_done:
                    return seen
                if not self._driver.working() and there:
                    return seen
        sent = self._details["changed"] is not False
        if silence:
            raise OutcomeUnknown(f"accepted, and then: {silence}") if sent else silence
        state = "not done" if self._reading.state == wanted else self._reading.state
        how = "accepted, but" if sent else "nothing was sent, as it is"
        raise TimedOut(f"{how} still {state} after {self._timeout}")

    def _poll(self) -> TargetError | None:
        try:
            self._read()
        except (Unreachable, TimedOut, Failed) as error:
            return error
        return None

    def _read(self, *, for_change: bool = False) -> None:
        self._reading = self._driver.power(for_change=for_change)
        self._details["state"] = self._reading.state


def _restarted(before: Reading, now: Reading) -> bool:
    """A machine that was starting anyway proves nothing by reading On."""
    new_time = now.last_reset not in (None, before.last_reset)
    return new_time or now.state not in ("On", before.state)


def ticks(seconds: float, pause: Callable[[float], None]) -> Iterator[None]:
    """The moments to poll: now, then ever more slowly, and a last time when `seconds` are over."""
    deadline, interval = time.monotonic() + seconds, _FIRST_POLL_SECONDS
    yield
    while (left := deadline - time.monotonic()) > 0:
        pause(min(interval, left))
        interval = min(interval * 2, _LONGEST_POLL_SECONDS)
        yield
