"""Which keys vouch for the site's hosts, and changes to that."""

import os
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from clusterctl.nodes.machines import Machines
from clusterctl.nodeset import NodeSetError
from clusterctl.ssh import host_key_file
from clusterctl.ssh.client import Ssh
from clusterctl.ssh.command import Destination
from clusterctl.ssh.known_hosts import HostKey, KnownHosts, without_port


class HostKeys:
    def __init__(self, ssh: Ssh, machines: Machines) -> None:
        self._ssh = ssh
        self._machines = machines

    def _place(self, to: Destination) -> tuple[str, Sequence[str]]:
        """The name under which a host is looked up, and the files that may be changed."""
        route = self._ssh.route(to)
        return route.key_name, route.own_key_files

    def check(self, destinations: Iterable[Destination]) -> list[str]:
        """Refuse now what `forget` or `record` would refuse. Returns the files that they write."""
        files = list(self._by_file(dict.fromkeys(destinations, ())))
        for file in files:
            host_key_file.require_writable(file)
        KnownHosts(files)
        return files

    def forget(self, destinations: Iterable[Destination]) -> set[Destination]:
        """Take away the keys of these hosts. Returns the hosts that had any."""
        return self.record(dict.fromkeys(destinations, ()))

    def record(self, keys: Mapping[Destination, Sequence[HostKey]]) -> set[Destination]:
        """Replace the keys of these hosts, in one write. Returns the hosts that changed."""
        names = {to: self._place(to)[0] for to in keys}
        aliases = {name: self._aliases(to, name) for to, name in names.items()}
        changed: set[str] = set()
        for file, wanted in self._by_file(keys).items():
            changed |= host_key_file.rewrite(file, wanted, aliases)
        return {to for to, name in names.items() if name in changed}

    def _by_file(
        self, keys: Mapping[Destination, Sequence[HostKey]]
    ) -> dict[str, dict[str, Sequence[HostKey]]]:
        """New keys go to a host's first file, as with ssh. Old ones leave all of them."""
        wanted: dict[str, dict[str, Sequence[HostKey]]] = defaultdict(dict)
        for to, own in keys.items():
            name, files = self._place(to)
            wanted[files[0]][name] = own
            for file in filter(os.path.isfile, files[1:]):
                wanted[file].setdefault(name, ())
        return wanted

    def _aliases(self, to: Destination, name: str) -> set[str]:
        try:
            node = self._machines.canonical(to.host)
        except NodeSetError:
            return set()
        hosts = {to.host, node, self._machines.host(node), self._machines.node(node).address}
        return {name.replace(without_port(name), host.lower(), 1) for host in hosts if host}
