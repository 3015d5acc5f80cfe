"""What the formats of DHCP configuration have in common."""

import msgspec

from clusterctl.errors import ClusterctlError


class DhcpError(ClusterctlError):
    """The server's configuration cannot be understood."""


class Declaration(msgspec.Struct, array_like=True, gc=False):
    name: str
    source: str
    """Its file and line."""
    text: str = ""
    macs: tuple[str, ...] = ()
    addresses: tuple[str, ...] = ()
    """IP addresses, or host names that the server resolves."""
    filename: str = ""
    next_server: str = ""


class Include(msgspec.Struct):
    path: str
    """A file, or a directory that stands for the files in it."""
    source: str
    hosts_only: bool = False
    """Each line is the value of a dnsmasq `dhcp-host`."""
    suffixes: tuple[str, ...] = ()
    """Of a directory, `*.x` takes only such files and `.x` leaves them out."""
    filename: str = ""
    next_server: str = ""


Entry = Declaration | Include
