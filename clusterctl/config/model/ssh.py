"""How hosts are reached."""

from typing import Annotated, Literal

from msgspec import Meta, field

from clusterctl.config.model.fields import (
    NO_EFFECT,
    VERBATIM,
    Account,
    AtLeastOne,
    AtLeastZero,
    Host,
    LocalPath,
    Name,
    NodeSet,
    Port,
    Program,
    RoleName,
    Section,
    Text,
)
from clusterctl.duration import Duration

SshOptions = Annotated[dict[str, Text], VERBATIM]


class Role(Section, frozen=True):
    """An infrastructure host, named for its job."""

    host: Host
    """Its host name or address."""
    user: Account | None = None
    """The account to log in as. Unset: the context's user, else what ssh_config says."""
    description: str = ""
    """What the host is for."""
    forward_agent: bool = False
    """Forward the SSH agent."""
    forward_x11: bool = False
    """Forward X11."""
    control_master: bool = False
    """Let OpenSSH share one connection to this host."""
    legacy_algorithms: bool = False
    """Also offer the SHA-1 algorithms that old servers need."""
    options: SshOptions = field(default_factory=dict)
    """ssh_config options for this host."""
    proxy_jump: str = ""
    """Comma-separated roles or qualified hosts, each with an optional `user@` and `:port`."""


class Ssh(Section, frozen=True):
    known_hosts_file: LocalPath = ""
    """The only file that vouches for host keys. Unset: the files that ssh itself would read."""
    strict_host_key_checking: bool = True
    """Refuse a host whose key is not on file. A changed key is always refused."""
    include: tuple[LocalPath, ...] = ("~/.ssh/config", "/etc/ssh/ssh_config")
    """The ssh_config files that apply. Missing ones are skipped."""
    connect_timeout: Duration = Duration("10s")
    """How long to wait for a host to answer and accept the login."""
    connection_attempts: AtLeastOne = 2
    """How often to try a host that drops the connection before the login."""
    server_alive_interval: Duration = Duration("60s")
    """How often to check that a silent host is still there."""
    server_alive_count_max: AtLeastZero = 3
    """How many of those checks may go unanswered."""
    control_path: Annotated[str, VERBATIM] = ""
    """Where OpenSSH puts the socket of a role with `controlMaster`."""
    control_persist: Duration = Duration("5m")
    """How long that socket outlives its last use."""
    send_env: tuple[str, ...] = ()
    """Environment variables to pass to the remote side."""
    options: SshOptions = field(default_factory=dict)
    """ssh_config options for every host."""
    legacy_key_types: bool | str | tuple[str, ...] = False
    """Also accept `ssh-rsa` keys with SHA-1 signatures, or the key types listed."""
    binary: Program = "ssh"
    """The OpenSSH client."""
    scp_binary: Annotated[Program, NO_EFFECT] = "scp"
    """Has no effect: `copy` streams files over the SSH connection."""
    port: Port | None = None
    """The SSH port of nodes. Unset: what ssh_config says."""
    proxy_jump: str = ""
    """The way to nodes: comma-separated roles or qualified hosts, as in a role's `proxyJump`."""
    transport: Literal["auto", "paramiko", "openssh"] = "auto"
    """`auto` is paramiko, and OpenSSH for the hosts that need something only it has."""
    keep_connections: Duration = Duration("2m")
    """How long a background process keeps an unused connection open. `0s` keeps none."""
    connect_by: Literal["name", "address"] = "name"
    """Reach a node by its host name, or by its inventory address where it has one."""


class Gateways(Section, frozen=True):
    """Hosts that run ClusterShell's gateway, and log in to nodes on the workstation's behalf."""

    roles: Annotated[tuple[RoleName, ...], Meta(min_length=1)]
    """The roles that share the work, and stand in for each other."""
    nodes: NodeSet
    """The nodes that they serve."""
    python: Name = "python3"
    """The Python on those hosts that has ClusterShell."""


class Fanout(Section, frozen=True):
    max: AtLeastOne = 64
    """How many nodes are worked on at once."""
    connect_timeout: Duration | None = None
    """Replaces `ssh.connectTimeout` for nodes."""
    command_timeout: Duration | None = None
    """How long a remote command may run. Unset: no limit for `exec`, and 2m for look-ups."""
    gateways: tuple[Gateways, ...] = ()
    """`exec` reaches a node through the first of these that holds it."""
    offload: Annotated[str | bool, NO_EFFECT] | None = None
    """Has no effect."""
    offload_above: Annotated[int, NO_EFFECT] | None = None
    """Has no effect."""
