"""The six kinds of document."""

from typing import Annotated, Any, Literal

from msgspec import field

from clusterctl.config.model.fields import VERBATIM, Account, Name, Overrides, Section, Text
from clusterctl.config.model.nodes import InventorySpec
from clusterctl.config.model.settings import ClusterSettings, SiteSettings, Workstation

Profiles = dict[str, Overrides]


class Metadata(Section, frozen=True):
    name: Text = ""
    """What other documents call this one."""
    description: str = ""
    """What it is for."""
    labels: dict[str, Text] = field(default_factory=dict)
    """Free-form notes."""


class NamedMetadata(Metadata, frozen=True):
    name: Text = field()


class Header(Section, frozen=True, kw_only=True):
    api_version: Literal["clusterctl/v1alpha1"]
    """The version of the format."""
    metadata: Metadata | None = None


class ContextEntry(Section, frozen=True):
    """A cluster to act on, and how."""

    name: Text
    """What `--context` calls it."""
    cluster: Text
    """The Cluster document to act on."""
    user: Account | None = None
    """The default remote account."""
    overrides: Overrides = field(default_factory=dict)
    """Dotted paths into the merged configuration."""


class ConfigDocument(Header, frozen=True, kw_only=True):
    """One administrator's contexts."""

    kind: Literal["Config"]
    current_context: Text = ""
    """The context to use without `--context`."""
    contexts: tuple[ContextEntry, ...] = ()
    """A context in a later file replaces one of the same name."""
    profiles: Profiles = field(default_factory=dict)
    """Named tables of overrides, selected with `--profile`."""


class SiteSpec(SiteSettings, frozen=True):
    profiles: Profiles = field(default_factory=dict)
    """Named tables of overrides, selected with `--profile`."""


class SiteDocument(Header, frozen=True, kw_only=True):
    """What the clusters of one site share."""

    kind: Literal["Site"]
    metadata: NamedMetadata = field()
    spec: SiteSpec | None = None


class ClusterSpec(ClusterSettings, frozen=True, kw_only=True):
    site: Text
    """The Site that it belongs to."""
    inventories: tuple[Name, ...] = ()
    """Its NodeInventory documents. Unset: all, which is refused when several sites are loaded."""
    overrides: Overrides = field(default_factory=dict)
    """Dotted paths into the merged configuration."""
    profiles: Profiles = field(default_factory=dict)
    """Named tables of overrides, selected with `--profile`."""


class ClusterDocument(Header, frozen=True, kw_only=True):
    """One cluster of a site."""

    kind: Literal["Cluster"]
    metadata: NamedMetadata = field()
    spec: ClusterSpec


class InventoryDocument(Header, frozen=True, kw_only=True):
    """The machines, and what is known about them."""

    kind: Literal["NodeInventory"]
    spec: InventorySpec


class WorkstationSpec(Workstation, frozen=True):
    overrides: Overrides = field(default_factory=dict)
    """Dotted paths into the merged configuration."""
    profiles: Profiles = field(default_factory=dict)
    """Named tables of overrides, selected with `--profile`."""


class WorkstationDocument(Header, frozen=True, kw_only=True):
    """The machine that clusterctl runs on. Name it after the host to keep several in one file."""

    kind: Literal["Workstation"]
    spec: WorkstationSpec | None = None


class _Secret(Header, frozen=True, kw_only=True):
    """Values encrypted with sops."""

    kind: Literal["Secret"]
    metadata: NamedMetadata = field()
    data: dict[str, str] = field(default_factory=dict)
    """Text values."""
    binary_data: dict[str, str] = field(default_factory=dict)
    """Base64 values, decoded before use."""
    sops: dict[str, Any] = field(default_factory=dict)
    """Written by sops."""


KINDS: dict[str, Any] = {
    "Config": ConfigDocument,
    "Site": SiteDocument,
    "Cluster": ClusterDocument,
    "NodeInventory": InventoryDocument,
    "Workstation": WorkstationDocument,
    "Secret": Annotated[_Secret, VERBATIM],
}
