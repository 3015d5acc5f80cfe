"""What a BMC knows about its hardware, and where one machine differs from its like."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping
from datetime import datetime
from typing import Literal, NamedTuple, get_args

import msgspec

Health = Literal["ok", "warning", "critical"]
Setting = str | int | float | bool | None

# Settings that name one machine, and so differ on each.
_IDENTITY = re.compile(
    r"serial_?(num|no$)|(service|asset)_?tag|[ug]uid|mac_?addr|(server|host|initiator)_?name", re.I
)


def worst(*healths: Health) -> Health:
    return max(healths, key=get_args(Health).index)


class Sensor(msgspec.Struct, frozen=True):
    sensor: str
    kind: str
    reading: float | None
    unit: str
    health: Health
    lower: float | None = None
    upper: float | None = None
    """With `lower`, the nearest thresholds."""
    state: str | None = None
    """What it says in words, such as "Failure detected"."""


class Event(msgspec.Struct, frozen=True):
    time: datetime | None
    severity: str | None
    message: str
    log: str


class Survey(msgspec.Struct, frozen=True):
    """A machine's firmware versions or BIOS settings."""

    model: str
    values: Mapping[str, Setting]


class Difference(NamedTuple):
    name: str
    value: Setting
    majority: Setting
    agreeing: int
    """How many of the model's nodes have the majority's value. 0 if no value is the commonest."""


def differences(surveys: Mapping[str, Survey]) -> dict[str, list[Difference]]:
    """By node, where it differs from most nodes of its model. What it lacks counts as None."""
    models: dict[str, dict[str, Mapping[str, Setting]]] = defaultdict(dict)
    for node, survey in surveys.items():
        models[survey.model][node] = survey.values
    found: dict[str, list[Difference]] = {node: [] for node in surveys}
    for alike in models.values():
        names = {name for values in alike.values() for name in values}
        for name in sorted(name for name in names if not _IDENTITY.search(name)):
            votes = Counter(values.get(name) for values in alike.values()).most_common(2)
            if len(votes) == 1:
                continue
            majority, count = votes[0] if votes[0][1] > votes[1][1] else (None, 0)
            for node, values in alike.items():
                if not count or values.get(name) != majority:
                    found[node].append(Difference(name, values.get(name), majority, count))
    return found
