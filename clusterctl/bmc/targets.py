"""Everything that is needed to talk to each node's BMC."""

from collections.abc import Callable, Sequence

import msgspec

from clusterctl.config.model.bmc import Bmc, Vendor
from clusterctl.errors import ConfigError
from clusterctl.nodes.machines import Machines
from clusterctl.nodeset import fold
from clusterctl.secrets.store import Login


class Target(msgspec.Struct, frozen=True):
    """One node's BMC, with its vendor's profile applied."""

    host: str
    login: Login
    order: tuple[str, ...]
    system_path: str
    reset_types: tuple[str, ...]
    min_tls_version: str
    tls_verify: bool


def resolve(
    nodes: Sequence[str], machines: Machines, settings: Bmc, login: Callable[[str], Login]
) -> dict[str, Target]:
    hosts = {node: machines.bmc(node) or "" for node in nodes}
    if nameless := [node for node, host in hosts.items() if not host]:
        raise ConfigError(
            f"{fold(nameless)}: no BMC name; give the naming rule a bmc template,"
            " or the inventory entry a bmcAddress"
        )
    targets = {}
    for node, host in hosts.items():
        vendor = settings.vendors.get(machines.node(node).attributes.get("vendor", ""), Vendor())
        if not (credential := vendor.credential or settings.credential):
            raise ConfigError(f"{node}: no credential for its BMC; set bmc.credential")
        targets[node] = Target(
            host,
            login(credential),
            vendor.order or settings.order,
            vendor.system_path or settings.redfish.system_path,
            vendor.reset_types,
            vendor.min_tls_version or settings.redfish.min_tls_version,
            settings.redfish.tls_verify if vendor.tls_verify is None else vendor.tls_verify,
        )
    return targets
