"""Sensors, from the old Thermal and Power resources and from the newer ones that replace them."""

from collections.abc import Iterator

from clusterctl.bmc.driver import Unavailable
from clusterctl.bmc.health import Health, Sensor, worst
from clusterctl.bmc.redfish.resources import Resource, items, link, links, number, text
from clusterctl.bmc.redfish.session import Session
from clusterctl.bmc.redfish.system import System

# The resource, its array, the kind of sensor, the property with the reading, and the unit.
_OLD = {
    "Thermal": (
        ("Temperatures", "temperature", "ReadingCelsius", "Cel"),
        ("Fans", "fan", "Reading", "RPM"),
    ),
    "Power": (
        ("Voltages", "voltage", "ReadingVolts", "V"),
        ("PowerControl", "power", "PowerConsumedWatts", "W"),
        ("PowerSupplies", "supply", "LastPowerOutputWatts", "W"),
    ),
}
_LEVELS: tuple[tuple[str, str, Health], ...] = (
    ("NonCritical", "Caution", "warning"),
    ("Critical", "Critical", "critical"),
    ("Fatal", "Fatal", "critical"),
)
_HEALTH: dict[str, Health] = {"Warning": "warning", "Critical": "critical"}
# A sensor only measures, so the newer model keeps the health of these parts elsewhere.
_PARTS = {
    "ThermalSubsystem": ("Fans", "fan", "FanRedundancy"),
    "PowerSubsystem": ("PowerSupplies", "supply", "PowerSupplyRedundancy"),
}


def read(system: System) -> list[Sensor]:
    session = system.session
    # A configured system may be one of several machines behind its BMC.
    own = links(system.current().resource, "Links", "Chassis") if session.target.system_path else []
    every = map(session.find, own) if own else session.members("/redfish/v1/Chassis")
    found = [sensor for chassis in every for sensor in _of_chassis(system, chassis)]
    if not found:
        raise Unavailable("it shows no sensors")
    return found


def _of_chassis(system: System, chassis: Resource) -> Iterator[Sensor]:
    """Where two resources describe one thing, the second counts only if it says worse."""
    known: dict[str, Health] = {}
    for source in (_old, _measured, _parts):
        found = [
            sensor
            for sensor in source(system.session, chassis)
            if sensor.sensor not in known
            or worst(sensor.health, known[sensor.sensor]) != known[sensor.sensor]
        ]
        known |= {sensor.sensor: sensor.health for sensor in found}
        yield from found


def _old(session: Session, chassis: Resource) -> Iterator[Sensor]:
    for name, arrays in _OLD.items():
        resource = session.find(link(chassis, name))
        for array, kind, key, unit in arrays:
            for entry in filter(_is_present, items(resource, array)):
                yield _sensor(chassis, entry, kind, number(entry, key), unit)
        for entry in filter(_is_present, items(resource, "Redundancy")):
            yield _sensor(chassis, entry, "redundancy")


def _measured(session: Session, chassis: Resource) -> Iterator[Sensor]:
    for entry in filter(_is_present, session.members(link(chassis, "Sensors"))):
        kind = text(entry, "ReadingType").lower().replace("rotational", "fan") or "other"
        yield _sensor(chassis, entry, kind, number(entry, "Reading"))


def _parts(session: Session, chassis: Resource) -> Iterator[Sensor]:
    for name, (collection, kind, groups) in _PARTS.items():
        subsystem = session.find(link(chassis, name))
        for entry in filter(_is_present, session.members(link(subsystem, collection))):
            yield _sensor(chassis, entry, kind)
        for entry in filter(_is_present, items(subsystem, groups)):
            yield _sensor(chassis, {"Name": f"{kind} redundancy"} | entry, "redundancy")


def _is_present(entry: object) -> bool:
    state = text(entry, "Status", "State")
    # Firmware disables a supply that has failed.
    unused = state == "Disabled" and text(entry, "Status", "Health") not in _HEALTH
    return bool(entry) and isinstance(entry, dict) and state != "Absent" and not unused


def _sensor(
    chassis: Resource, entry: Resource, kind: str, reading: float | None = None, unit: str = ""
) -> Sensor:
    state = text(entry, "Status", "State")
    health = _HEALTH.get(text(entry, "Status", "Health"), "ok")
    lower, upper = _thresholds(entry, "Lower"), _thresholds(entry, "Upper")
    if reading is not None and state in ("Enabled", ""):
        # The fans and rails of a machine that is off read 0, which is no fault.
        idle = text(chassis, "PowerState") == "Off" and kind != "temperature"
        crossed = [level for limit, level in lower if reading < limit and not idle]
        crossed += [level for limit, level in upper if reading > limit]
        health = worst(health, *crossed)
    return Sensor(
        text(entry, "Name") or text(entry, "FanName") or text(entry, "Id") or kind,
        kind,
        reading,
        text(entry, "ReadingUnits").replace("Percent", "%") or unit,
        health,
        max((limit for limit, _ in lower), default=None),
        min((limit for limit, _ in upper), default=None),
        None if state in ("Enabled", "") else state,
    )


def _thresholds(entry: Resource, side: str) -> list[tuple[float, Health]]:
    found = []
    for old, new, level in _LEVELS:
        limit = number(entry, f"{side}Threshold{old}")
        if limit is None and text(entry, "Thresholds", f"{side}{new}", "Activation") != "Disabled":
            limit = number(entry, "Thresholds", f"{side}{new}", "Reading")
        # iLO writes 0 for an upper threshold that is not set.
        if limit is not None and (limit or side == "Lower"):
            found.append((limit, level))
    return found
