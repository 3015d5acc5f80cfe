"""Machines, their names and their groups."""

from typing import Annotated

from msgspec import field

from clusterctl.config.model.fields import Argv, Name, NodeSet, RoleName, Section, Text, one_of
from clusterctl.duration import Duration


class Match(Section, frozen=True):
    prefixes: tuple[str, ...] = ()
    """The name starts with one of these."""
    pattern: str = ""
    """A regular expression that matches the whole short name. With `prefixes`, both must hold."""


class NamingRule(Section, frozen=True):
    """Templates may use `{name}`, `{bmcPrefix}` and `{domains.X}`."""

    match: Match = Match()
    """Which nodes the rule is for. Unset: all."""
    fqdn: str = ""
    """The template of the host name. Unset: the node's name."""
    bmc: str = ""
    """The template of the BMC's name. Unset: only a `bmcAddress` reaches the BMC."""


class Naming(Section, frozen=True):
    bmc_prefix: str = ""
    """What `{bmcPrefix}` stands for."""
    rules: tuple[NamingRule, ...] = (NamingRule(fqdn="{name}", bmc="{bmcPrefix}{name}"),)
    """The first rule that matches names a node."""


class ExecSource(Section, frozen=True):
    """Commands that answer for groups. `$GROUP` and `$NODE` stand for whole arguments."""

    role: RoleName
    """The role whose host runs them."""
    map: Argv
    """Prints the nodes of `$GROUP`."""
    all: Argv | None = None
    """Prints every node, for `@SOURCE:*`."""
    list: Argv | None = None
    """Prints the names of the groups."""
    reverse: Argv | None = None
    """Prints the groups of `$NODE`."""


class GroupSource(Section, frozen=True):
    """Exactly one of `static`, `attribute` and `exec`."""

    cache_ttl: Duration = Duration("0s")
    """How long the answers of an `exec` source are reused."""
    static: dict[str, NodeSet] | None = None
    """Group name to node set, which may name other groups."""
    attribute: str = ""
    """One group for each value of this attribute."""
    exec: ExecSource | None = None


class Groups(Section, frozen=True):
    default_source: str = ""
    """The source that `@group` tries first. The built-in `inventory` groups nodes by `class`."""
    sources: dict[str, Annotated[GroupSource, one_of("static", "attribute", "exec")]] = field(
        default_factory=dict
    )


class BootRule(Section, frozen=True):
    """What a set of nodes boots when it is reinstalled."""

    nodes: NodeSet
    """The nodes. A node may be in one rule only."""
    path: Name
    """The boot script, on the boot server."""
    static: bool = False
    """Keep it after the first boot."""


class NodeDefaults(Section, frozen=True):
    attributes: dict[str, Text] = field(default_factory=dict)
    """Attributes that every node of this document starts with."""


class NodeEntry(Section, frozen=True):
    """Facts about some nodes. A later entry refines an earlier one."""

    nodes: NodeSet
    """The nodes, in lower case."""
    attributes: dict[str, Text] = field(default_factory=dict)
    """Free-form facts. Each is a group: `@KEY:VALUE`."""
    rack: Text = ""
    """The rack; also an attribute."""
    level: Text = ""
    """The height in the rack, or a range as long as `nodes`; also an attribute."""
    address: str = ""
    """The IP address, or a range as long as `nodes`."""
    bmc_address: str = ""
    """The BMC's address or host name, or a range as long as `nodes`. Wins over naming rules."""
    cid: Text = ""
    """The asset number of one machine."""
    macs: tuple[Text, ...] = ()
    """The MAC addresses of one machine."""
    boot_path: str = ""
    """The boot script. Wins over the Cluster's `bootPaths`."""


class InventorySpec(Section, frozen=True):
    defaults: NodeDefaults | None = None
    nodes: tuple[NodeEntry, ...] = ()
    """The entries, applied in order."""
