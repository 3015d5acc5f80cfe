"""infiniband-diags on a host of the fabric. Nothing here needs the nodes to answer."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

from clusterctl.errors import Failed
from clusterctl.fabric.cabling import Cabling
from clusterctl.fabric.links import Links, Port
from clusterctl.ssh.command import Completed

# The tools lie in sbin, which an ordinary account's PATH often lacks.
_LINKS = "PATH=$PATH:/usr/sbin:/sbin; iblinkinfo --line"
_COUNTERS = """PATH=$PATH:/usr/sbin:/sbin
while read -r lid port; do
    echo "port $lid $port"
    perfquery $1 "$lid" "$port" </dev/null || echo "no answer"
done
"""
_COUNTER = re.compile(r"(\w+):\.*([0-9]+)")

FAULTS = (
    "SymbolErrorCounter",
    "LinkErrorRecoveryCounter",
    "PortRcvErrors",
    "LocalLinkIntegrityErrors",
    "ExcessiveBufferOverrunErrors",
)
"""The counters that speak of this very link. A reboot or a busy fabric raises the others."""


class Connection(NamedTuple):
    """One cable of a node."""

    guid: str
    adapter: Port | None
    """None if the fabric does not see it."""
    switch: Port | None
    """For an adapter that is not seen, where it last was, if that port is still free."""

    @property
    def ends(self) -> list[Port]:
        return [port for port in (self.adapter, self.switch) if port]


class Identity(NamedTuple):
    guids: Sequence[str]
    host_names: Sequence[str]


class Diagnostics:
    def __init__(self, script: Callable[..., Completed], host: str, cabling: Cabling) -> None:
        self._script = script
        self._host = host
        self._cabling = cabling

    def links(self) -> Links:
        links = Links(self._script(_LINKS).checked(f"iblinkinfo on {self._host}"))
        if not links.ports:
            raise Failed(f"iblinkinfo on {self._host} found no link")
        return links

    def connections(
        self, links: Links, identities: Mapping[str, Identity], is_machine: Callable[[str], bool]
    ) -> dict[str, list[Connection]]:
        known, found = self._cabling.known(), {}
        for node, (guids, host_names) in identities.items():
            # An adapter that carries a machine's name is that one's, wherever it was before.
            before = {
                guid: place
                for guid, place in known.get(node, {}).items()
                if not (guid in links.adapters and is_machine(links.adapters[guid].host_name))
            }
            seen = links.of([*guids, *before], host_names)
            found[node] = [Connection(p.guid, p, p.peer and links.ports.get(p.peer)) for p in seen]
            for guid, place in before.items():
                switch = links.ports.get(place)
                if guid not in links.adapters and not (switch and switch.peer):
                    found[node].append(Connection(guid, None, switch))
        self._cabling.remember(
            {
                node: {c.guid: (c.switch.guid, c.switch.number) for c in own if c.switch}
                for node, own in found.items()
                if any(connection.adapter for connection in own)
            }
        )
        return found

    def counters(self, ports: Iterable[Port]) -> dict[Port, dict[str, int]]:
        """Ports that do not answer are left out."""
        answers = self._perfquery(ports, "", lambda: None)
        return {
            port: {
                name: int(count) for name, count in _COUNTER.findall(text) if "Select" not in name
            }
            for port, text in answers.items()
        }

    def clear(self, ports: Iterable[Port], sending: Callable[[], None]) -> set[Port]:
        """Returns the ports that were cleared."""
        return set(self._perfquery(ports, "--Reset_only", sending))

    def _perfquery(
        self, ports: Iterable[Port], option: str, sending: Callable[[], None]
    ) -> dict[Port, str]:
        # Without a subnet manager a port has no LID, and 0 would mean the asking host's own.
        asked = {f"{port.lid} {port.number}": port for port in ports if port.lid}
        request = "".join(f"{key}\n" for key in asked).encode()
        answer = self._script(_COUNTERS, option, stdin=request, sending=sending)
        sections = re.split(r"(?m)^port (\d+ \d+)$", answer.checked(f"perfquery on {self._host}"))
        pairs = zip(sections[1::2], sections[2::2], strict=True)
        return {asked[key]: text for key, text in pairs if "no answer" not in text}
