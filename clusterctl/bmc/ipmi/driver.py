"""One BMC over IPMI."""

import os
from collections.abc import Callable
from typing import TypeVar

from clusterctl.bmc.driver import BootOverride, BootTarget, Reading, Switch, Turn, Unavailable
from clusterctl.bmc.health import Event, Sensor, Survey
from clusterctl.bmc.ipmi import listings
from clusterctl.bmc.ipmi.dialect import Dialect, NoSession, Silence, WrongPrivilege, WrongSuite
from clusterctl.bmc.ipmi.ipmipower import Ipmipower
from clusterctl.bmc.ipmi.ipmitool import Ipmitool
from clusterctl.bmc.logins import Trial
from clusterctl.bmc.memory import Memory
from clusterctl.bmc.shell import Shell
from clusterctl.bmc.targets import Target
from clusterctl.config.model.bmc import Ipmi
from clusterctl.errors import Failed, OutcomeUnknown, TimedOut

T = TypeVar("T")

# The chassis commands of the IPMI 2.0 specification, section 28.
_CHASSIS = 0x00
_GET_STATUS, _CONTROL, _IDENTIFY, _SET_BOOT_OPTIONS, _GET_BOOT_OPTIONS = 1, 2, 4, 8, 9
_CONTROLS: dict[Switch, int] = {"off": 0, "on": 1, "reset": 3, "soft": 5}
_BOOT_FLAGS = 5
_VALID, _PERSISTENT, _UEFI = 0x80, 0x40, 0x20
_DEVICES: dict[BootTarget, int] = {"pxe": 1, "disk": 2, "cd": 5, "bios": 6, "usb": 15}
_DEVICE_NAMES = {device: name for name, device in _DEVICES.items()}
# OpenBMC has only 17, and old BMCs only 3. Suite 0 has no authentication, and is never used.
_SUITES = (17, 3)


class Tools:
    """What all IPMI drivers share."""

    def __init__(self, settings: Ipmi, shell: Shell, memory: Memory) -> None:
        self.settings = settings
        self.shell = shell
        self.memory = memory
        self.ipmipower = Ipmipower(settings, shell)
        self.ipmitool = Ipmitool(settings, shell)


class IpmiDriver:
    def __init__(self, target: Target, turn: Turn, trial: Trial, tools: Tools) -> None:
        _check_login(target, tools.settings)
        tools.shell.connect()
        self.turn = turn
        self._target = target
        self._trial = trial
        self._tools = tools
        self._ipmitool = tools.ipmitool
        self._by_ipmipower = tools.settings.backend == "ipmipower"
        self._proven: Dialect | None = None

    def power(self, *, for_change: bool = False) -> Reading:
        if self._by_ipmipower:
            answer = self._read(lambda way: self._tools.ipmipower.run(self._target, way, "stat"))
            return Reading(answer.capitalize())
        return Reading("On" if self._chassis_status() & 1 else "Off")

    def switch(self, switch: Switch) -> None:
        # In IPMI 1.5, ipmipower may need to repeat a packet to open its session at all.
        if self._by_ipmipower and self._tools.settings.lanplus:
            self._change(lambda way: self._tools.ipmipower.run(self._target, way, switch))
        else:
            self._command(_CONTROL, _CONTROLS[switch])

    def working(self) -> bool:
        return False

    def boot_override(self) -> BootOverride:
        flags = self._query(_GET_BOOT_OPTIONS, _BOOT_FLAGS, 0, 0)[2:]
        if len(flags) < 2:
            raise Unavailable("it does not show its boot flags")
        if not (flags[0] & _VALID and (device := flags[1] >> 2 & 15)):
            return BootOverride(None)
        name = _DEVICE_NAMES.get(device, f"device {device}")
        mode = "uefi" if flags[0] & _UEFI else "legacy"
        return BootOverride(name, bool(flags[0] & _PERSISTENT), mode)

    def override_boot(self, target: BootTarget | None, *, persistent: bool) -> BootOverride | None:
        if target and target not in _DEVICES:
            raise Unavailable(f"IPMI cannot ask for a boot from {target}")
        flags = _VALID | _PERSISTENT * persistent | _UEFI * (self._target.boot_mode == "uefi")
        wanted = (flags, _DEVICES[target] << 2) if target else (0, 0)
        self._command(_SET_BOOT_OPTIONS, _BOOT_FLAGS, *wanted, 0, 0, 0)
        try:
            found = self.boot_override()
        except (Unavailable, NoSession, Silence, TimedOut):
            return None
        if found.target not in (target, None):
            raise Failed(f"it accepted the boot change, and still shows {found.target}")
        # Some BMCs act on the flags, and always read them back as invalid.
        return found if found.target == target else None

    def identify(self, *, lit: bool) -> None:
        self._command(_IDENTIFY, *((0, 1) if lit else (0,)))

    def sensors(self) -> list[Sensor]:
        measured = listings.sensors(self._listing("sensor"))
        if not (found := [*measured, *listings.states(self._listing("sdr", "elist"))]):
            raise Unavailable("it shows no sensors")
        return found

    def events(self) -> list[Event]:
        return list(listings.events(self._listing("sel", "elist")))

    def firmware(self) -> Survey:
        return listings.firmware(self._listing("mc", "info"))

    def console(self) -> list[str]:
        """The command that attaches to the serial console, on the host of the tools."""
        way = self._dialect()
        pipe = self._tools.shell.offer(f"{self._target.login.password}\n")
        # ssh's own escape character is the tilde.
        return [*self._ipmitool.argv(self._target, way, pipe), "-e", "&", "sol", "activate"]

    def close(self) -> None:
        pass

    def _chassis_status(self) -> int:
        if not (status := self._query(_GET_STATUS)):
            raise Unavailable("its chassis status is empty")
        return status[0]

    def _query(self, *request: int) -> bytes:
        return self._read(lambda way: self._ipmitool.raw(self._target, way, _CHASSIS, *request))

    def _listing(self, *words: str) -> list[str]:
        return self._ipmitool.listing(self._target, self._dialect(), words)

    def _command(self, *request: int) -> None:
        target = self._target
        self._change(lambda way: self._ipmitool.raw(target, way, _CHASSIS, *request, once=True))

    def _change(self, send: Callable[[Dialect], object]) -> None:
        way, sent_before = self._dialect(), self.turn.sent
        for last in (False, True):
            self.turn.sending()
            try:
                send(way)
                return
            except NoSession:
                # The tool repeats no packet here, so one that is lost costs the whole session.
                self.turn.sent = sent_before
                if last:
                    raise
            except (Silence, TimedOut) as error:
                raise OutcomeUnknown(f"no answer after it was sent: {error}") from None

    def _dialect(self) -> Dialect:
        """Found by a read, so that a change never has to be tried twice."""
        if self._proven is None:
            self._chassis_status()
        assert self._proven is not None
        return self._proven

    def _read(self, ask: Callable[[Dialect], T]) -> T:
        if self._proven:
            return ask(self._proven)
        with self._trial.login():
            return self._negotiate(ask)

    def _negotiate(self, ask: Callable[[Dialect], T]) -> T:
        memory, fixed = self._tools.memory.dialects, self._tools.settings.cipher_suite
        last = Dialect(*memory.get(self._target.host, (_SUITES[0], False)))
        suites = [fixed] if fixed else sorted(_SUITES, key=lambda n: n != last.cipher_suite)
        way, untried = Dialect(suites[0], last.asks_highest_privilege), suites[1:]
        while True:
            try:
                answer = ask(way)
            except WrongSuite as error:
                if not untried:
                    tried = " or ".join(map(str, suites))
                    raise NoSession(f"no session with cipher suite {tried}: {error}") from None
                way = way._replace(cipher_suite=untried.pop())
            except WrongPrivilege:
                if way.asks_highest_privilege != last.asks_highest_privilege:
                    raise
                way = way._replace(asks_highest_privilege=not way.asks_highest_privilege)
            else:
                self._proven = way
                self._trial.accepted()
                memory[self._target.host] = (way.cipher_suite, way.asks_highest_privilege)
                return answer


def _check_login(target: Target, settings: Ipmi) -> None:
    """The tools would cut such a password short, and so count a wrong login."""
    login, longest = target.login, 20 if settings.lanplus else 16
    if len(os.fsencode(login.password)) > longest or len(os.fsencode(login.username)) > 16:
        why = f"a user name has at most 16 bytes, and a password {longest}"
    elif any(character < " " for character in login.username + login.password):
        why = "it holds a control character"
    else:
        return
    raise Unavailable(f'IPMI cannot use the credential "{login.credential}": {why}')
