"""Sensors, from the old Thermal and Power resources and from the newer Sensors collection."""

from collections.abc import Iterator

from clusterctl.bmc.driver import Unavailable
from clusterctl.bmc.health import Health, Sensor
from clusterctl.bmc.redfish.resources import Resource, items, link, links, number, text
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
_WORSE = ("ok", "warning", "critical").index


def read(system: System) -> list[Sensor]:
    session = system.session
    # A configured system may be one of several machines behind its BMC.
    own = links(system.current().resource, "Links", "Chassis") if system.path else []
    every = map(session.find, own) if own else session.members("/redfish/v1/Chassis")
    found = [sensor for chassis in every for sensor in _of_chassis(system, chassis)]
    if not found:
        raise Unavailable("it shows no sensors")
    return found


def _of_chassis(system: System, chassis: Resource) -> Iterator[Sensor]:
    old: list[Sensor] = []
    for name, arrays in _OLD.items():
        resource = system.session.find(link(chassis, name))
        for array, kind, key, unit in arrays:
            for entry in filter(_is_present, items(resource, array)):
                old.append(_sensor(entry, kind, number(entry, key), unit))
    yield from old
    named = {sensor.sensor for sensor in old}
    for entry in filter(_is_present, system.session.members(link(chassis, "Sensors"))):
        kind = text(entry, "ReadingType").lower().replace("rotational", "fan") or "other"
        if (sensor := _sensor(entry, kind, number(entry, "Reading"), "")).sensor not in named:
            yield sensor


def _is_present(entry: object) -> bool:
    state = text(entry, "Status", "State")
    return bool(entry) and isinstance(entry, dict) and state not in ("Absent", "Disabled")


def _sensor(entry: Resource, kind: str, reading: float | None, unit: str) -> Sensor:
    health = _HEALTH.get(text(entry, "Status", "Health"), "ok")
    lower, upper = _thresholds(entry, "Lower"), _thresholds(entry, "Upper")
    # The fans and rails of a machine that is off read 0, which is no fault.
    if reading is not None and text(entry, "Status", "State") in ("Enabled", ""):
        crossed = [level for limit, level in lower if reading < limit]
        crossed += [level for limit, level in upper if reading > limit]
        health = max([health, *crossed], key=_WORSE)
    return Sensor(
        text(entry, "Name") or text(entry, "FanName") or text(entry, "Id") or kind,
        kind,
        reading,
        text(entry, "ReadingUnits").replace("Percent", "%") or unit,
        health,
        max((limit for limit, _ in lower), default=None),
        min((limit for limit, _ in upper), default=None),
    )


def _thresholds(entry: Resource, side: str) -> list[tuple[float, Health]]:
    found = []
    for old, new, level in _LEVELS:
        limit = number(entry, f"{side}Threshold{old}")
        if limit is None:
            limit = number(entry, "Thresholds", f"{side}{new}", "Reading")
        # iLO writes 0 for an upper threshold that is not set.
        if limit is not None and (limit or side == "Lower"):
            found.append((limit, level))
    return found
