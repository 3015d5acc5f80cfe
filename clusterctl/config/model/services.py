"""The site's boot, configuration and network services."""

from typing import Annotated, Literal

from msgspec import field

from clusterctl.config.model.credentials import SecretRef
from clusterctl.config.model.fields import (
    NO_EFFECT,
    Account,
    Argv,
    AtLeastOne,
    LocalPath,
    NodeSet,
    RoleName,
    Section,
    Text,
    matching,
    one_of,
)
from clusterctl.duration import Duration

# After an address, a digit would spell another node's address.
_SUFFIX = "|[A-Za-z_.+@-][A-Za-z0-9_.+@-]*"


class Dhcp(Section, frozen=True):
    role: RoleName = ""
    """The role of the DHCP server."""
    config_path: str = "/etc/dhcp/dhcpd.conf"
    """Its configuration file."""
    format: Literal["isc", "dnsmasq"] = "isc"
    """Whose configuration that is: ISC dhcpd's or dnsmasq's."""
    cache_ttl: Duration = Duration("2m")
    """How long `dhcp hosts` reuses what it has read. A change always reads the server."""
    log_path: str = "/var/log/syslog"
    """Where it logs."""
    interface: str = ""
    """The interface to capture on. Unset: all."""


class Pxesrv(Section, frozen=True):
    role: RoleName = ""
    """The role of the pxesrv host."""
    root: str = "/srv/pxesrv"
    """Where the per-node links live."""
    boot_path: str = "/srv/pxesrv/boot"
    """Where the boot scripts live."""
    static_suffix: Annotated[str, matching(_SUFFIX, "the end of a file name, such as .static")] = ""
    """The suffix of a link that pxesrv does not remove after use."""
    log_path: str = "/var/log/pxesrv.log"
    """Where it logs."""
    repo_path: str = ""
    """The git checkout of the boot scripts."""


class Tftp(Section, frozen=True):
    role: RoleName = ""
    """The role of the TFTP server."""
    root: str = "/srv/tftp"
    """The directory that it serves."""
    grub_path: str = "/srv/tftp/grub"
    """Where GRUB looks for its configuration."""
    log_path: str = ""
    """Where it logs. With it, a reinstall disarms a node once that has fetched its file."""


class Http(Section, frozen=True):
    role: RoleName = ""
    """The role of the web server."""
    root: str = ""
    """The directory that it serves."""
    base_url: Annotated[str, matching(r"|[a-z]+://[!-#%-~]+", "a URL")] = ""
    """The URL of that directory. Unset: scripts name boot paths by relative URLs."""
    ipxe_path: str = ""
    """The directory of the per-MAC iPXE scripts. With it, a site needs no pxesrv."""
    log_path: str = ""
    """Its access log. With it, a reinstall disarms a node once that has fetched its script."""
    repo_path: str = ""
    """The git checkout of the boot scripts."""


class NodeSecret(Section, frozen=True):
    """A secret file that nodes are given."""

    target: Annotated[str, matching(r"/[^\x00-\x1f]*[^/\x00-\x1f]", "the absolute path of a file")]
    """Its path on the node."""
    source: LocalPath = ""
    """An age-encrypted file that holds it. `{name}` stands for the node's name."""
    secret_ref: SecretRef | None = None
    """A key of a Secret that holds it. In the key, `{name}` stands for the node's name."""
    nodes: NodeSet | None = None
    """The nodes that get it. Unset: all."""
    mode: Annotated[str, matching("[0-7]{3,4}", 'a file mode in quotes, such as "0600"')] = "0600"
    """Its mode."""
    owner: Text = ""
    """Its owner."""
    group: Text = ""
    """Its group."""


class Cinc(Section, frozen=True):
    binary: str = "cinc-solo"
    """The program on the node."""
    solo_config_path: str = "/etc/cinc/solo"
    """The file on the node that names the archive and the run list."""
    url: str = ""
    """The cookbook archive that a reinstalled node is pointed at."""
    run_list: str = ""
    """The run list that goes with `url`."""
    user: Account = "root"
    """The account on the nodes for `cinc` and `secrets push`."""
    archive_path: Annotated[str, NO_EFFECT] = ""
    """Has no effect: clusterctl builds no cookbook archive."""
    base_cookbook: Annotated[str, NO_EFFECT] = ""
    """Has no effect: clusterctl builds no cookbook archive."""
    roles_path: Annotated[str, NO_EFFECT] = ""
    """Has no effect: clusterctl builds no cookbook archive."""
    secrets: tuple[Annotated[NodeSecret, one_of("source", "secretRef")], ...] = ()
    """The secret files that nodes are given."""


class Reinstall(Section, frozen=True):
    """How a node is followed from its reset to its new installation."""

    user: Account = "root"
    """The account that a new installation lets in."""
    identity: LocalPath = ""
    """The private key that it accepts. Unset: the usual ones."""
    check: Argv | None = None
    """A command that succeeds only on an installation made in the last `$SECONDS_SINCE_RESET`.
    Unset: the root file system is on a disk, and was made after the reset and before this boot."""
    timeout: Duration = Duration("1h")
    """How long a node may take."""
    poll_interval: Duration = Duration("15s")
    """The pause between two looks at a node."""


class Fabric(Section, frozen=True):
    role: RoleName = ""
    """The role whose host has infiniband-diags."""
    guid_format: Literal["mellanox"] = "mellanox"
    """How a GUID follows from a MAC: `mellanox` puts 0300 between its halves."""
    min_rate: AtLeastOne | None = None
    """A link below this many Gb/s is degraded. Unset: one below what is usual on its switch."""


class Dns(Section, frozen=True):
    server: str = ""
    """The server to ask, with an optional port. Unset: the system's."""
    timeout: Duration = Duration("5s")
    """How long one query may take."""
    max_concurrent: AtLeastOne = 16
    """How many queries run at once."""
    aliases: tuple[str, ...] = ()
    """The site's service names."""


class Mail(Section, frozen=True):
    host: str = ""
    """The mail relay."""
    sender: str = field(name="from", default="")
    """The sender's address."""
    domain: str = ""
    """The recipients' domain."""
    subject_prefix: str = ""
    """The start of each subject."""


class Services(Section, frozen=True):
    dhcp: Dhcp = Dhcp()
    pxesrv: Pxesrv = Pxesrv()
    tftp: Tftp = Tftp()
    http: Http = Http()
    cinc: Cinc = Cinc()
    reinstall: Reinstall = Reinstall()
    fabric: Fabric = Fabric()
    dns: Dns = Dns()
    mail: Annotated[Mail, NO_EFFECT] | None = None
    """Has no effect: clusterctl sends no mail."""
