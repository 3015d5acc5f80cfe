"""Lengths of time as people write them: 30s, 5m, 1h30m."""

import re

_UNITS = {"ns": 1e-9, "us": 1e-6, "µs": 1e-6, "ms": 1e-3, "s": 1, "m": 60, "h": 3600, "d": 86400}
_PART = rf"([0-9]{{1,9}}(?:\.[0-9]+)?)({'|'.join(_UNITS)})"

PATTERN = f"^({_PART})+$"
EXPECTED = "a duration with a unit, such as 30s, 5m or 1h30m"


class Duration(str):
    """Prints as it was written."""

    __slots__ = ()

    def __new__(cls, text: str) -> "Duration":
        if not re.fullmatch(PATTERN, text):
            raise ValueError(f"must be {EXPECTED}")
        return super().__new__(cls, text)

    @property
    def seconds(self) -> float:
        return sum(float(number) * _UNITS[unit] for number, unit in re.findall(_PART, self))
