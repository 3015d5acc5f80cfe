"""What the known_hosts files make of the keys that a host offers."""

from collections.abc import Sequence
from functools import cache

from clusterctl.ssh.host_key_file import own_entries
from clusterctl.ssh.known_hosts import (
    AUTHORITY,
    REVOKED,
    Entry,
    HostKey,
    KnownHosts,
    Verdict,
    without_port,
)
from clusterctl.ssh.route import Route


class KeysOnFile:
    """Each file is read once, when it is first needed."""

    def __init__(self) -> None:
        self._read = cache(KnownHosts)

    def known(self, route: Route) -> KnownHosts:
        return self._read(route.key_files)

    def entries(self, route: Route) -> list[Entry]:
        """As with ssh, lines without a port speak for a host that has no key with its port."""
        known, name = self.known(route), route.key_name
        found = known.entries_for(name)
        if without_port(name) == name or any(not entry.key.marker for entry in found):
            return found
        return sorted({*found, *known.entries_for(without_port(name))})

    def vouching(self, route: Route) -> list[Entry]:
        return [entry for entry in self.entries(route) if entry.key.marker != REVOKED]

    def own(self, route: Route) -> list[Entry]:
        """The lines that `refresh` and `remove` may change."""
        entries = own_entries(self.known(route), route.key_name)
        return [entry for entry in entries if entry.file in route.own_key_files]

    def has_authority(self, route: Route) -> bool:
        keys = self.known(route).likely_keys_for(route.key_name)
        return any(key.marker == AUTHORITY for key in keys)

    def verdict(self, route: Route, offered: Sequence[HostKey]) -> Verdict:
        """One trusted key is enough, unless another is revoked or contradicts its own line."""
        known, name = self.known(route), route.key_name
        kinds = {key.kind for key in known.likely_keys_for(name)}
        compared = [key for key in offered if key.kind in kinds] or offered
        verdicts = {key.kind: known.judge(name, key) for key in compared}
        if "revoked" in verdicts.values():
            return "revoked"
        if "trusted" not in verdicts.values():
            return "changed" if "changed" in verdicts.values() else "unlisted"
        doubted = {kind for kind, verdict in verdicts.items() if verdict == "changed"}
        if doubted and any(not k.marker and k.kind in doubted for k in known.keys_for(name)):
            return "changed"
        return "trusted"
