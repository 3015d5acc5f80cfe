"""One simulated BMC: what it knows, and the ways in which it can misbehave."""

import time
from dataclasses import dataclass, field
from enum import Enum, auto

from clusterctl.demo.machines import Machine


class Quirk(Enum):
    """Each is a behaviour that real firmware has been reported to have."""

    GPU_BOARD_FIRST = auto()
    GPU_BOARD_LAST = auto()
    TWO_HOSTS = auto()
    REFUSES_NO_CHANGE = auto()
    """409 for On when on, and 400 for anything else when off."""
    SWITCHED_MEANWHILE = auto()
    """Somebody else's request for the same thing arrives just before each reset."""
    SLOW_RESET = auto()
    IDLE_RESET = auto()
    """Accepts a reset and does nothing."""
    ACTION_INFO = auto()
    NO_RESET_TYPES = auto()
    NO_GRACEFUL_SHUTDOWN = auto()
    NO_POWER_CYCLE = auto()
    NO_LAST_RESET_TIME = auto()
    NEEDS_IF_MATCH = auto()
    WEAK_ETAG = auto()
    GZIP_ETAG = auto()
    REQUOTED_ETAG = auto()
    """These three need If-Match, and refuse the tag that they sent."""
    REFUSES_IF_MATCH = auto()
    BOOT_ON_SETTINGS = auto()
    BOOT_ON_SD = auto()
    BOOT_NOT_ON_SETTINGS = auto()
    MODE_RESETS = auto()
    MODE_REFUSED = auto()
    IN_POST = auto()
    """Refuses boot changes while the machine is on."""
    SUCCESS_AS_ERROR = auto()
    ERROR_AS_SUCCESS = auto()
    ERROR_NOT_JSON = auto()
    NO_LICENCE = auto()
    BUSY = auto()
    TASK = auto()
    """202, with a task that is not found just before and after it runs."""
    TASK_FAILS = auto()
    OTHER_PASSWORD = auto()
    PAGES_PLAIN_LINK = auto()
    """Pages are joined by @odata.nextLink instead of Members@odata.nextLink."""
    PAGES_LOOP = auto()
    REDIRECTS_AWAY = auto()
    LINKS_AWAY = auto()
    DROPS_REUSED = auto()
    DROPS_AFTER_CHANGE = auto()
    """Carries a change out and never answers, over either transport."""
    OLD_TLS = auto()
    NOT_JSON = auto()
    HUGE_REPLY = auto()
    TRICKLES = auto()
    NEW_SENSORS = auto()
    """Has the Sensors collection instead of Thermal and Power."""
    NO_REDFISH = auto()
    NO_IPMI = auto()
    ONLY_SUITE_17 = auto()
    ONLY_SUITE_3 = auto()


WRONG_LOGINS_UNTIL_LOCKED = 5


@dataclass
class Bmc:
    machine: Machine
    quirks: set[Quirk] = field(default_factory=set)
    system: str = "/redfish/v1/Systems/1"
    elsewhere: str = ""
    """The URL to which it redirects or links."""
    lit: bool = False
    asset_tag: str = ""
    inlet: int = 22
    bios_version: str = "2.4.1"
    hyperthreading: str = "Disabled"
    log_entries: int = 2
    slow_seconds: float = 1.5
    flag_seconds: float = 60
    """How long boot flags last that were set over IPMI."""
    flags_expire: float | None = None
    wrong_logins: int = 0
    switches: list[str] = field(default_factory=list)
    """Each power request that arrived, as a Redfish reset type."""
    task_polls: int = 0
    _pending: tuple[float, str] | None = None

    def has(self, *quirks: Quirk) -> bool:
        return not self.quirks.isdisjoint(quirks)

    def admits(self, right_password: bool) -> bool:
        right = right_password and not self.has(Quirk.OTHER_PASSWORD)
        self.wrong_logins += not right
        return right and self.wrong_logins < WRONG_LOGINS_UNTIL_LOCKED

    def catch_up(self) -> None:
        """Do what has fallen due since the last request."""
        now = time.monotonic()
        if self.flags_expire and now >= self.flags_expire:
            self.machine.boot_target = self.flags_expire = None
        if self._pending and now >= self._pending[0]:
            reset_type, self._pending = self._pending[1], None
            self.apply(reset_type)

    def switch(self, reset_type: str) -> None:
        if self.has(Quirk.SLOW_RESET):
            self._pending = (time.monotonic() + self.slow_seconds, reset_type)
        elif not self.has(Quirk.IDLE_RESET, Quirk.TASK_FAILS):
            self.apply(reset_type)

    def apply(self, reset_type: str) -> None:
        if reset_type == "ForceRestart" and not self.machine.powered:
            return
        if reset_type != "On":
            self.machine.power_off()
        if reset_type not in ("ForceOff", "GracefulShutdown"):
            self.flags_expire = None
            self.machine.power_on()


class Fleet:
    """The BMC of each machine, made when it is first asked for."""

    def __init__(self) -> None:
        self._bmcs: dict[str, Bmc] = {}

    def of(self, machine: Machine) -> Bmc:
        if machine.name not in self._bmcs:
            self._bmcs.setdefault(machine.name, Bmc(machine))
        return self._bmcs[machine.name]
