"""Reads what ipmitool prints about sensors, events and the BMC itself."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime

from clusterctl.bmc.health import Event, Health, Sensor, Survey, worst

_UNITS = {
    "degrees C": ("temperature", "Cel"),
    "RPM": ("fan", "RPM"),
    "Volts": ("voltage", "V"),
    "Amps": ("current", "A"),
    "Watts": ("power", "W"),
    "percent": ("percent", "%"),
}
_HEALTH: dict[str, Health] = {"ok": "ok", "nc": "warning", "cr": "critical", "nr": "critical"}
# `sdr elist` calls every discrete sensor ok, so its states are judged. The first match counts.
_STATES: tuple[tuple[str, Health], ...] = (
    ("deasserted", "ok"),
    ("predictive|non-critical|redundancy|: sufficient|degraded|^ac out-of-range", "warning"),
    ("throttled|limit exceeded|limit reached|intrusion|device disabled|rebuild", "warning"),
    (r"fail|\bfault|\blost|\b[ips]err|trip|uncorrectable|fatal|critical", "critical"),
    ("non-recoverable|insufficient|config(uration)? error|(240va|interlock) power", "critical"),
)
_READING = re.compile(r"(-?[0-9.]+|0x[0-9a-f]+)( |$)")
# 1.8.18 prints the year with four digits, and 1.8.19 with two.
_TIME = re.compile(r"(\d\d)/(\d\d)/(\d{4}|\d\d) (\d\d):(\d\d):(\d\d)")


def sensors(lines: Iterable[str]) -> Iterator[Sensor]:
    """From `sensor`. A discrete sensor has no range, and one without a reading is absent."""
    for line in lines:
        fields = [field.strip() for field in line.rsplit("|", 9)]
        if len(fields) == 10 and fields[3] in _HEALTH:
            name, reading, unit, state, *limits = fields
            kind, unit = _UNITS.get(unit, ("other", unit))
            lower = [limit for limit in map(_number, limits[:3]) if limit is not None]
            upper = [limit for limit in map(_number, limits[3:]) if limit is not None]
            bounds = max(lower, default=None), min(upper, default=None)
            yield Sensor(name, kind, _number(reading), unit, _HEALTH[state], *bounds)


def states(lines: Iterable[str]) -> Iterator[Sensor]:
    """From `sdr elist`: the discrete sensors that assert something."""
    rows = [[field.strip() for field in line.rsplit("|", 4)] for line in lines]
    rows = [row for row in rows if len(row) == 5 and row[2] == "ok"]
    names = Counter(row[0] for row in rows)
    for name, _, _, entity, said in rows:
        if found := [state for state in said.split(", ") if state and not _READING.match(state)]:
            # Dell calls each supply's sensor "Status".
            unique = f"{name} {entity}" if names[name] > 1 else name
            health = worst(*map(_judged, found))
            yield Sensor(unique, "state", None, "", health, state=", ".join(found))


def _judged(state: str) -> Health:
    return next((health for words, health in _STATES if re.search(words, state, re.I)), "ok")


def events(lines: Iterable[str]) -> Iterator[Event]:
    """From `sel elist`."""
    for line in lines:
        fields = [field.strip() for field in line.split("|")]
        if len(fields) >= 4:
            message = ", ".join(filter(None, fields[3:]))
            yield Event(_time(f"{fields[1]} {fields[2]}"), None, message, "SEL")


def firmware(lines: Iterable[str]) -> Survey:
    """From `mc info`."""
    facts = {key.strip(): text.strip() for key, _, text in (line.partition(":") for line in lines)}
    model = f"{facts.get('Manufacturer Name', '')} {facts.get('Product ID', '')}".strip()
    return Survey(model, {"BMC": facts.get("Firmware Revision", "")})


def _number(text: str) -> float | None:
    try:
        value = float(text)
    except ValueError:
        return None
    return value if math.isfinite(value) else None


def _time(text: str) -> datetime | None:
    if not (found := _TIME.match(text)):
        return None
    month, day, year, hour, minute, second = map(int, found.groups())
    century = 0 if year > 99 else 1900 if year >= 70 else 2000
    try:
        return datetime(year + century, month, day, hour, minute, second, tzinfo=UTC)
    except ValueError:
        return None
