"""Everything that is needed to talk to each node's BMC."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence

import msgspec

from clusterctl.bmc.driver import Transport
from clusterctl.config.model.bmc import Bmc, Vendor
from clusterctl.errors import ConfigError
from clusterctl.nodes.machines import Machines
from clusterctl.nodeset import fold
from clusterctl.secrets.store import Login

_NO_PROFILE = Vendor()
_NO_NAME = "no BMC name; give the naming rule a bmc template, or the inventory entry a bmcAddress"


class Target(msgspec.Struct, frozen=True):
    """One node's BMC, with its vendor's profile applied."""

    host: str
    rack: str
    login: Login
    order: tuple[Transport, ...]
    system_path: str
    reset_types: tuple[str, ...]
    min_tls_version: str
    tls_verify: bool
    boot_mode: str


def resolve(
    nodes: Sequence[str],
    machines: Machines,
    settings: Bmc,
    login: Callable[[str], Login] | None,
    only: Transport | None = None,
) -> tuple[dict[str, Target], dict[str, str]]:
    """The BMC of each node that has one, and for the others why not. No `login`, no password."""
    targets, gaps = {}, {}
    for node in nodes:
        try:
            targets[node] = _target(node, machines, settings, login, only)
        except ConfigError as error:
            gaps[node] = str(error)
    sharing = defaultdict(list)
    for node, target in targets.items():
        # IPMI cannot tell the systems behind one BMC apart.
        sharing[target.host, "" if "ipmi" in target.order else target.system_path].append(node)
    for (host, _), names in sharing.items():
        if len(names) > 1:
            gaps |= dict.fromkeys(names, f"they all have the BMC {host}, which cannot be right")
    return {node: target for node, target in targets.items() if node not in gaps}, gaps


def explained(gaps: Mapping[str, str]) -> list[str]:
    nodes = defaultdict(list)
    for node, why in gaps.items():
        nodes[why].append(node)
    return [f"{fold(names)}: {why}" for why, names in nodes.items()]


def host(node: str, machines: Machines) -> str:
    if not (name := machines.bmc(node)):
        raise ConfigError(_NO_NAME)
    return name


def url_host(name: str) -> str:
    return f"[{name}]" if ":" in name else name


def _target(
    name: str,
    machines: Machines,
    settings: Bmc,
    login: Callable[[str], Login] | None,
    only: Transport | None,
) -> Target:
    node, redfish, bmc = machines.node(name), settings.redfish, host(name, machines)
    vendor = settings.vendors.get(node.attributes.get("vendor", ""), _NO_PROFILE)
    credential = vendor.credential or settings.credential
    if login and not credential:
        raise ConfigError("no credential for the BMC; set bmc.credential")
    boot_mode = node.attributes.get("bootMode") or vendor.boot_mode or settings.ipmi.boot_mode
    if boot_mode.lower() not in ("uefi", "legacy"):
        raise ConfigError(f'the attribute bootMode is "{boot_mode}", and must be uefi or legacy')
    by_authority = redfish.tls_verify or bool(redfish.ca_file)
    return Target(
        bmc,
        node.rack,
        login(credential) if login else Login(credential, "", ""),
        (only,) if only else tuple(dict.fromkeys(vendor.order or settings.order)),
        vendor.system_path or redfish.system_path,
        vendor.reset_types,
        vendor.min_tls_version or redfish.min_tls_version,
        by_authority if vendor.tls_verify is None else vendor.tls_verify,
        boot_mode.lower(),
    )
