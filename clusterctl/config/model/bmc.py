"""How service processors and power strips are reached."""

from typing import Annotated, Literal

from msgspec import Meta, field

from clusterctl.config.model.fields import (
    AS_TYPED,
    NO_EFFECT,
    Account,
    AtLeastOne,
    CredentialName,
    LocalPath,
    Port,
    RoleName,
    Section,
    matching,
)
from clusterctl.duration import Duration

Order = Annotated[tuple[Literal["redfish", "ipmi"], ...], Meta(min_length=1)]
BootMode = Literal["uefi", "legacy"]
TlsVersion = Annotated[Literal["1.0", "1.1", "1.2", "1.3"], AS_TYPED]


class Redfish(Section, frozen=True):
    tls_verify: bool = False
    """Check certificates against the system's authorities instead of pinning them."""
    ca_file: LocalPath = ""
    """Check certificates against the authorities in this PEM file instead of pinning them."""
    pin_store: LocalPath = ""
    """The file of pinned certificates. Unset: one in the state directory."""
    min_tls_version: TlsVersion = "1.2"
    """The oldest TLS version to accept."""
    timeout: Duration = Duration("30s")
    """How long one request may take."""
    max_concurrent: AtLeastOne = 256
    """How many BMCs are asked at once."""
    system_path: str = ""
    """The ComputerSystem resource. Unset: discovered."""
    port: Port = 443
    """The HTTPS port."""
    via: RoleName = ""
    """The role through whose SSH connection the BMCs are reached. Unset: directly."""


class Ipmi(Section, frozen=True):
    via: RoleName = ""
    """The role whose host runs the IPMI tools. Unset: this machine."""
    backend: Literal["ipmipower", "ipmitool"] = "ipmipower"
    """The tool that switches power."""
    driver: Literal["LAN_2_0", "LAN", "lan_2_0", "lan"] = "LAN_2_0"
    """The IPMI protocol, by its FreeIPMI name."""
    password_transport: Annotated[Literal["file", "stdin", "env"], NO_EFFECT] = "file"
    """Has no effect: the tools always read the password from a pipe."""
    ipmipower_path: str = "ipmipower"
    """ipmipower, on the host that runs it."""
    ipmitool_path: str = "ipmitool"
    """ipmitool, on the host that runs it."""
    timeout: Duration = Duration("60s")
    """How long one call of the tool may take."""
    max_concurrent: AtLeastOne = 64
    """How many BMCs are asked at once."""
    port: Port = 623
    """The UDP port."""
    cipher_suite: Annotated[int, Meta(ge=1, le=17)] | None = None
    """The only cipher suite to use. Unset: 17, and 3 where a BMC lacks that."""
    workarounds: tuple[Annotated[str, matching("[a-z0-9]+", "a FreeIPMI workaround")], ...] = ()
    """FreeIPMI's workaround flags, such as `opensesspriv`."""
    boot_mode: BootMode = "uefi"
    """The mode that a boot override asks for. A node's `bootMode` attribute wins."""

    @property
    def lanplus(self) -> bool:
        return self.driver.upper() == "LAN_2_0"


class Vendor(Section, frozen=True):
    """What differs for nodes with this `vendor` attribute."""

    credential: CredentialName = ""
    """Replaces `bmc.credential`."""
    order: Order | None = None
    """Replaces `bmc.order`."""
    reset_types: tuple[str, ...] = ()
    """The Redfish reset types that work, whatever the firmware advertises."""
    system_path: str = ""
    """Replaces `bmc.redfish.systemPath`."""
    min_tls_version: TlsVersion | None = None
    """Replaces `bmc.redfish.minTlsVersion`."""
    tls_verify: bool | None = None
    """Replaces `bmc.redfish.tlsVerify`."""
    boot_mode: BootMode | None = None
    """Replaces `bmc.ipmi.bootMode`."""


class Pdu(Section, frozen=True):
    name_format: str = "pdu%s-%s"
    """A power strip's name, from its row and its rack."""
    domain: str = ""
    """Its DNS domain."""
    user: Account = "admin"
    """The account to log in as."""
    credential: CredentialName = ""
    """The credential for its login."""


class Bmc(Section, frozen=True):
    credential: CredentialName = ""
    """The credential for BMC logins."""
    order: Order = ("redfish", "ipmi")
    """The transports to try."""
    power_timeout: Duration = Duration("2m")
    """How long to wait for a machine to reach the wanted power state."""
    redfish: Redfish = Redfish()
    ipmi: Ipmi = Ipmi()
    vendors: dict[str, Vendor] = field(default_factory=dict)
    pdu: Pdu = Pdu()

    @property
    def has_credential(self) -> bool:
        return bool(self.credential) or any(vendor.credential for vendor in self.vendors.values())
