"""The merged tree that dotted paths address."""

from typing import Annotated, Any, Literal

from msgspec import field

from clusterctl.config.model.bmc import Bmc
from clusterctl.config.model.credentials import Credential
from clusterctl.config.model.fields import (
    NO_EFFECT,
    Account,
    AtLeastOne,
    AtLeastZero,
    LocalPath,
    NodeSet,
    Program,
    Section,
    rule,
)
from clusterctl.config.model.nodes import BootRule, Groups, Naming
from clusterctl.config.model.services import Services
from clusterctl.config.model.slurm import Slurm
from clusterctl.config.model.ssh import Fanout, Role, Ssh
from clusterctl.config.model.tunnels import Tunnel
from clusterctl.duration import Duration

# Left untyped here, so that only the `job` commands pay for importing its model.
Jobs = Annotated[Any, rule(x_model="clusterctl.config.model.jobs:Jobs")]
SopsKeyType = Literal["age", "pgp", "kms", "gcp_kms", "azure_kv", "hc_vault", "hckms"]


class Safety(Section, frozen=True):
    protected_hosts: tuple[NodeSet, ...] = ()
    """Node sets that no change touches without `--force`."""
    confirm_above: AtLeastZero = 8
    """Above this many hosts, a change is confirmed by typing their count."""
    slurm_aware: bool = True
    """Ask Slurm before anything that would end running jobs."""
    power_on_batch: AtLeastOne = 8
    """How many machines are powered on at once."""
    power_on_stagger: Duration = Duration("5s")
    """The pause between those batches."""


class Workstation(Section, frozen=True):
    host: str = ""
    """What `{workstation.host}` stands for in a tunnel."""
    addresses: dict[str, str] = field(default_factory=dict)
    """What `{workstation.addresses.X}` stands for in a tunnel."""
    identities: tuple[LocalPath, ...] = ()
    """The age and SSH keys that decrypt secrets."""
    sops_key_types: tuple[SopsKeyType, ...] = ("age",)
    """The kinds of key that a Secret may be encrypted to."""
    browser: Program | None = None
    """The program that opens a BMC's web page. Unset: the desktop's."""
    sshuttle_binary: Program = "sshuttle"
    """The sshuttle that runs tunnels."""
    sops_binary: Program = "sops"
    """The sops that decrypts a Secret, 3.10.0 or later."""
    pager: Annotated[str, NO_EFFECT] | None = None
    """Has no effect: pipe the output into a pager."""


class SiteSettings(Section, frozen=True):
    domains: dict[str, str] = field(default_factory=dict)
    """Name to DNS domain."""
    networks: dict[str, str] = field(default_factory=dict)
    """Name to CIDR."""
    naming: Naming = Naming()
    hosts: dict[str, Role] = field(default_factory=dict)
    credentials: dict[str, Credential] = field(default_factory=dict)
    ssh: Ssh = field(default_factory=Ssh)
    fanout: Fanout = Fanout()
    safety: Safety = Safety()
    bmc: Bmc = field(default_factory=Bmc)
    tunnels: dict[str, Tunnel] = field(default_factory=dict)
    services: Services = Services()
    jobs: Jobs = None


class ClusterSettings(Section, frozen=True):
    slurm: Slurm = Slurm()
    groups: Groups = field(default_factory=Groups)
    boot_paths: tuple[BootRule, ...] = ()
    """What nodes boot when they are reinstalled."""
    jobs: Jobs = None


class Settings(SiteSettings, frozen=True):
    """Everything that one context's layers add up to."""

    slurm: Slurm = Slurm()
    groups: Groups = field(default_factory=Groups)
    boot_paths: tuple[BootRule, ...] = ()
    workstation: Workstation = field(default_factory=Workstation)
    default_user: Account | None = None
    """The remote account, from the context's `user`."""
