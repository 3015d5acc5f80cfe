"""Routes into a site's networks."""

from typing import Annotated

from msgspec import Meta

from clusterctl.config.model.fields import VERBATIM, Account, Name, Section, Text


class Tunnel(Section, frozen=True):
    """An sshuttle tunnel."""

    remote: Name
    """The role or host at the far end."""
    subnets: Annotated[tuple[str, ...], Meta(min_length=1)]
    """Network names or CIDRs to route through it."""
    excludes: tuple[str, ...] = ()
    """What not to route. May use `{workstation.host}` and `{workstation.addresses.X}`."""
    dns: bool = False
    """Send DNS queries through the tunnel too."""
    user: Account | None = None
    """The account at the far end."""
    method: str = ""
    """sshuttle's firewall method."""
    options: Annotated[tuple[Text, ...], VERBATIM] = ()
    """Further arguments for sshuttle."""
    description: str = ""
    """What the tunnel is for."""
