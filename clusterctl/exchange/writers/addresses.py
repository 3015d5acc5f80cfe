"""Nodes and their addresses, for /etc/hosts and DHCP servers."""

from collections.abc import Callable

from clusterctl.exchange.exported import HEADING, Exported
from clusterctl.nodes.inventory import Node
from clusterctl.nodeset import ip_address


def hosts(exported: Exported, host: Callable[[str], str], bmc: Callable[[str], str | None]) -> str:
    """`bmc` gives the name that the naming rules have for a node's BMC."""
    lines = []
    for node in exported.having("an address", lambda node: node.address):
        names = [name for name in (host(node.name), node.name) if not ip_address(name)]
        lines += [f"{node.address}\t{' '.join(dict.fromkeys(names))}\n"] * bool(names)
    for node in exported.nodes:
        if ip_address(node.bmc_address) and "." not in node.name and (name := bmc(node.name)):
            lines.append(f"{node.bmc_address}\t{name}\n")
    return HEADING + "".join(lines)


def dhcpd(exported: Exported) -> str:
    """A declaration holds one MAC address, so each further one gets its own."""
    lines = []
    for node in _with_lease(exported):
        for number, mac in enumerate(node.macs, 1):
            label = node.name if number == 1 else f"{node.name}_mac{number}"
            lines += [
                f"host {label} {{",
                f"  hardware ethernet {mac};",
                f"  fixed-address {node.address};",
                f'  option host-name "{node.name}";',
                "}",
            ]
    return HEADING + "".join(f"{line}\n" for line in lines)


def dnsmasq(exported: Exported) -> str:
    return HEADING + "".join(
        f"dhcp-host={','.join(node.macs)},{node.address},{node.name}\n"
        for node in _with_lease(exported)
    )


def _with_lease(exported: Exported) -> list[Node]:
    return exported.having("a MAC or an IPv4 address", lambda n: n.macs and "." in n.address)
