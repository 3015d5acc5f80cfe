"""Checks the ways into a site: its networks, tunnels and jump hosts."""

import ipaddress
import re
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter

from clusterctl.errors import suggestion
from clusterctl.value import Path, Value

_HOP = re.compile(r"\s*(?:ssh://)?(?:\S+@)?(\[[0-9A-Fa-f:.]+\]|\w[\w.-]*)(?::[0-9]{1,5})?\s*")


def network_mistakes(tree: Value) -> Iterator[str]:
    networks, roles = tree.at("networks").entries, tree.at("hosts").entries
    for name, value in networks.items():
        if _is_given(value) and not _is_network(value.text()):
            yield value.problem(["networks", name], "must be a CIDR, such as 10.0.0.0/16")
    for name, tunnel in tree.at("tunnels").entries.items():
        for index, subnet in enumerate(tunnel.at("subnets").items):
            text = subnet.text()
            if _is_given(subnet) and text not in networks and not _is_network(text):
                message = f'there is no network "{subnet.shown()}"{suggestion(text, networks)}'
                yield subnet.problem(["tunnels", name, "subnets", index], message)
    yield from _hop_mistakes(tree, ("ssh", "proxyJump"))
    for name in roles:
        yield from _hop_mistakes(tree, ("hosts", name, "proxyJump"))
    yield from _loop(roles)


def _is_given(value: Value) -> bool:
    return bool(value.text()) and not value.is_unresolved


def _is_network(text: str) -> bool:
    try:
        ipaddress.ip_network(text, strict=False)
    except ValueError:
        return False
    return True


def _hops(jump: Value) -> list[str | None]:
    """The host of each hop, or None where it cannot be read."""
    if not _is_given(jump) or jump.text() == "none":
        return []
    return [found[1] if (found := _HOP.fullmatch(hop)) else None for hop in jump.text().split(",")]


def _hop_mistakes(tree: Value, path: Path) -> Iterator[str]:
    jump, roles = tree.at(*path), tree.at("hosts").entries
    for host in _hops(jump):
        if host is None:
            yield jump.problem(path, "each hop must be [user@]host[:port], with commas between")
        elif host not in roles and not re.search("[.:]", host):
            message = f'"{host}" is neither a role nor a qualified host{suggestion(host, roles)}'
            yield jump.problem(path, message)


def _loop(roles: dict[str, Value]) -> Iterator[str]:
    # Only the first hop is reached by its own proxyJump. Each later one is reached through it.
    hops = {name: _hops(role.at("proxyJump")) for name, role in roles.items()}
    first_hops = {name: [name] if name in way else way[:1] for name, way in hops.items()}
    try:
        TopologicalSorter(first_hops).prepare()
    except CycleError as error:
        loop = error.args[1][::-1]
        path = ("hosts", loop[0], "proxyJump")
        yield roles[loop[0]].at("proxyJump").problem(path, f"is a loop: {' -> '.join(loop)}")
