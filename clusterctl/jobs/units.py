"""Sizes, times and processor counts in each scheduler's spelling.

The schema has checked the text. A variable that is shown as it was written passes through.
"""

import math
import re
from decimal import Decimal

from clusterctl.duration import Duration
from clusterctl.errors import UsageError

_UNITS = ("", "K", "M", "G", "T")


def size(text: str, suffix: str = "") -> str:
    """A whole number and K, M, G or T, which are powers of 1024, followed by `suffix`."""
    found = re.fullmatch(r"([0-9.]+) ?([KMGT]?)I?B?", text.upper())
    if not found:
        return text
    number, unit = Decimal(found[1]), _UNITS.index(found[2])
    while number % 1 and unit > _UNITS.index("M"):
        number, unit = number * 1024, unit - 1
    return f"{math.ceil(number)}{_UNITS[unit]}{suffix if unit else ''}"


def seconds(text: str) -> int:
    if ":" not in text:
        return math.ceil(Duration(text).seconds)
    days, _, time = text.rpartition("-")
    hours, minutes, rest = map(int, time.split(":"))
    return ((int(days or 0) * 24 + hours) * 60 + minutes) * 60 + rest


def clock(text: str) -> str:
    """Hours, minutes and seconds, which is the one form that all schedulers read alike."""
    if "$" in text or re.fullmatch(r"[0-9:]+", text):
        return text
    minutes, rest = divmod(seconds(text), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{rest:02}"


def whole_cpus(count: float | str) -> str:
    if "$" in str(count):
        return str(count)
    if float(count) % 1:
        raise UsageError(f"cpu is {count}, and only Kubernetes shares out parts of a processor")
    return str(int(float(count)))


def cpu_quantity(count: float | str) -> str:
    if "$" in str(count):
        return str(count)
    thousandths = math.ceil(Decimal(str(count)) * 1000)
    return f"{thousandths}m" if thousandths % 1000 else str(thousandths // 1000)
