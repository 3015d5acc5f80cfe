"""One BMC over Redfish."""

from clusterctl.bmc.driver import BootOverride, BootTarget, Driver, Reading, Switch, Unavailable
from clusterctl.bmc.health import Event, Sensor, Survey
from clusterctl.bmc.memory import Memory
from clusterctl.bmc.redfish import boot, records, sensors
from clusterctl.bmc.redfish.replies import Refusal
from clusterctl.bmc.redfish.resources import links
from clusterctl.bmc.redfish.session import Session
from clusterctl.bmc.redfish.system import System

# LocationIndicatorActive replaced IndicatorLED, of whose values a BMC may refuse any with 400.
_LIGHT: dict[bool, tuple[tuple[str, object], ...]] = {
    True: (
        ("LocationIndicatorActive", True),
        ("IndicatorLED", "Blinking"),
        ("IndicatorLED", "Lit"),
    ),
    False: (("LocationIndicatorActive", False), ("IndicatorLED", "Off")),
}


class RedfishDriver:
    def __init__(self, session: Session, memory: Memory) -> None:
        self.session = session
        self.turn = session.turn
        self.system = System(session, memory)

    def power(self, *, for_change: bool = False) -> Reading:
        return self.system.power(for_change=for_change)

    def switch(self, switch: Switch) -> None:
        self.system.switch(switch)

    def working(self) -> bool:
        return self.system.working()

    def boot_override(self) -> BootOverride:
        return boot.read(self.system)

    def override_boot(self, target: BootTarget | None, *, persistent: bool) -> BootOverride:
        return boot.write(self.system, target, persistent=persistent)

    def identify(self, *, lit: bool) -> None:
        system, refusals = self.system.for_change(), []
        for path in (self.system.path, *links(system.resource, "Links", "Chassis")):
            reply = system if path == self.system.path else self.session.fetch(path)
            for key, value in (form for form in _LIGHT[lit] if form[0] in reply.resource):
                try:
                    self.session.patch(path, {key: value}, reply.etag)
                    return
                except Refusal as refusal:
                    if refusal.http_status != 400:
                        raise
                    refusals.append(refusal)
        raise refusals[0] if refusals else Unavailable("it has no identify light")

    def sensors(self) -> list[Sensor]:
        return sensors.read(self.system)

    def events(self) -> list[Event]:
        return records.events(self.system)

    def firmware(self) -> Survey:
        return records.firmware(self.system)

    def close(self) -> None:
        self.session.close()


def system_of(driver: Driver) -> System:
    """For work that only Redfish can do."""
    assert isinstance(driver, RedfishDriver)
    return driver.system
