"""The links of the fabric, as `iblinkinfo --line` prints them."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

_LINE = re.compile(
    r'(?P<guid>0x\w{16}) "(?P<name>.*?)" +(?P<lid>\d+) +(?P<port>\d+)\[[ \d]*\] '
    r"==\( *(?:(?P<width>\d+)X +(?P<speed>.*?) +)?(?P<state>\w+)/ *(?P<physical>[\w ]+)\)==> +"
    r'(?:(?P<peer>0x\w{16}) +\d+ +(?P<peer_port>\d+)\[[ \d]*\] ".*" \((?P<hint>.*)\))?'
)
_SPEED = re.compile(r"[0-9]+(\.[0-9]+)?")

Place = tuple[str, int]
"""A GUID and a port number."""


class Port(NamedTuple):
    guid: str
    number: int
    name: str
    """The description that its adapter or switch gives."""
    lid: int
    state: str
    physical: str
    width: int
    speed: float
    """Gb/s on one lane."""
    peer: Place | None
    could_be: str

    @property
    def rate(self) -> float:
        return self.width * self.speed

    @property
    def host_name(self) -> str:
        return self.name.partition(" ")[0].lower()

    @property
    def label(self) -> str:
        return f"{self.name}[{self.number}]"


def guid_of_mac(mac: str) -> str:
    digits = mac.replace(":", "")
    return f"0x{digits[:6]}0300{digits[6:]}"


def _port(found: re.Match[str]) -> Port:
    speed = _SPEED.match(found["speed"] or "")
    return Port(
        guid=found["guid"],
        number=int(found["port"]),
        name=found["name"].strip(),
        lid=int(found["lid"]),
        state=found["state"],
        physical=found["physical"],
        width=int(found["width"] or 0),
        speed=float(speed[0]) if speed else 0,
        peer=(found["peer"], int(found["peer_port"])) if found["peer"] else None,
        could_be=" ".join((found["hint"] or "").replace("Could be", "").split()),
    )


class Links:
    def __init__(self, text: str) -> None:
        ports = map(_port, filter(None, map(_LINE.match, text.split("\n"))))
        self.ports = {(port.guid, port.number): port for port in ports}
        # A switch has one GUID for all its ports, and an adapter one for each.
        sizes = Counter(guid for guid, _ in self.ports)
        self.adapters = {p.guid: p for p in self.ports.values() if sizes[p.guid] == 1 and p.peer}
        self._by_host = defaultdict(list)
        rates = defaultdict[str, Counter[float]](Counter)
        for port in self.adapters.values():
            self._by_host[port.host_name].append(port)
            if port.peer and port.state == "Active":
                rates[port.peer[0]][port.rate] += 1
        self._usual = {switch: _usual(counts) for switch, counts in rates.items()}

    def of(self, guids: Iterable[str], host_names: Sequence[str]) -> list[Port]:
        """An adapter carries its host's name only while that runs. Its GUID holds always."""
        found = {self.adapters[guid] for guid in guids if guid in self.adapters}
        return sorted(found.union(*(self._by_host.get(name, ()) for name in host_names)))

    def problem(self, port: Port, min_rate: int | None) -> str:
        if port.state != "Active":
            advice = "; no subnet manager has set it up" if port.state.startswith("Init") else ""
            return f"{port.state}, not Active{advice}"
        link = f"degraded: {port.width}X at {port.speed:g} Gb/s a lane is {port.rate:g} Gb/s"
        if min_rate:
            return f"{link}, below {min_rate}" if port.rate < min_rate else ""
        usual = self._usual[port.peer[0]] if port.peer else 0
        if port.rate < usual:
            return f"{link}, and {usual:g} is usual on its switch"
        return link if port.width == 1 else ""


def _usual(counts: Counter[float]) -> float:
    return max(counts, key=lambda rate: (counts[rate], rate))
