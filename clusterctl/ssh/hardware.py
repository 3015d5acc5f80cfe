"""What a node says about its hardware."""

import re
from collections.abc import Iterable

from clusterctl.errors import Failed
from clusterctl.output.report import Row

_DMI = {
    "vendor": "sys_vendor",
    "model": "product_name",
    "serial": "product_serial",
    "bios": "bios_version",
}
# A fact that cannot be read stays empty: only root may read the serial number.
_SCRIPT = "; ".join(
    [
        "export LC_ALL=C",
        *(f'echo "{key}: $(cat /sys/class/dmi/id/{file})"' for key, file in _DMI.items()),
        'echo "kernel: $(uname -r)"',
        "lscpu",
        "cat /proc/meminfo",
    ]
)
QUERY = ("sh", "-c", _SCRIPT)

_FACT = re.compile(r"^[ \t]*([^:\n]+):(.*)$", re.MULTILINE)
# Firmware and kernel keep a little more on one machine than on its twin. A module is 1% or more.
_MEMORY_TOLERANCE = 1.005


def facts(answer: str) -> Row:
    said = {key: " ".join(text.split()) or None for key, text in _FACT.findall(answer)}
    if not said.get("kernel"):
        raise Failed("it did not answer the hardware query")
    kibibytes = _number(said.get("MemTotal"))
    return {
        **{key: said.get(key) for key in ("vendor", "model", "serial")},
        "cpu": said.get("Model name"),
        "sockets": _number(said.get("Socket(s)")),
        "cpus": _number(said.get("CPU(s)")),
        "memoryBytes": kibibytes and kibibytes * 1024,
        "bios": said.get("bios"),
        "kernel": said["kernel"],
    }


def _number(text: str | None) -> int | None:
    found = re.match(r"[0-9]{1,18}\b", text or "")
    return int(found[0]) if found else None


def memory_classes(sizes: Iterable[int]) -> dict[int, int]:
    """For each size, the smallest one that means the same modules."""
    classes, floor = {}, 0
    for size in sorted(sizes):
        if size > floor * _MEMORY_TOLERANCE:
            floor = size
        classes[size] = floor
    return classes
