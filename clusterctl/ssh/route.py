"""Everything that is needed to connect to one host, as a value that another process can use."""

import os
import pwd
import re
from functools import cache

import msgspec

from clusterctl.ssh.known_hosts import lookup_name

_OFF = ("no", "false", "none", "")


class Caller(msgspec.Struct, frozen=True):
    """The process for which a connection is made."""

    environment: dict[bytes, bytes]
    directory: bytes
    can_prompt: bool
    """Whether ssh could ask somebody for a passphrase."""

    def variable(self, name: str) -> str:
        return os.fsdecode(self.environment.get(name.encode(), b""))

    def path(self, text: str) -> str:
        """A path from ssh_config, with its `~` and `${VAR}` filled in."""
        text = re.sub(r"\$\{(\w+)\}", lambda found: self.variable(found[1]), text)
        if text.startswith("~/") and (home := self.variable("HOME")):
            text = home + text[1:]
        return os.path.join(os.fsdecode(self.directory), os.path.expanduser(text))


class SharedMaster(msgspec.Struct, frozen=True):
    """Where ssh shares a connection to a role or a jump host with the user's other logins."""

    path: str
    persist: str


class Route(msgspec.Struct, frozen=True):
    key: str
    """Equal only for the same context, host, user, way there, identity and trust."""
    host: str
    """As it was asked for, before ssh_config's HostName."""
    hostname: str
    options: dict[str, list[str]]
    """What `ssh -G` said."""
    client: tuple[str, ...]
    """ssh with its arguments, without the host and the way there."""
    via: "Route | None"
    is_node: bool
    transport: str
    timeout: float
    attempts: int
    keep: float
    master: "SharedMaster | None" = None

    def option(self, name: str) -> str:
        return self.options.get(name, [""])[0]

    def enabled(self, name: str) -> bool:
        # `ProxyCommand false` names a program, and is how people bar a host.
        return self.option(name) not in (("", "none") if name == "proxycommand" else _OFF)

    @property
    def user(self) -> str:
        return self.option("user")

    @property
    def port(self) -> int:
        return int(self.option("port"))

    @property
    def key_name(self) -> str:
        """The name under which the host's key is on file."""
        return self.option("hostkeyalias").lower() or lookup_name(self.hostname, self.port)

    @property
    def own_key_files(self) -> tuple[str, ...]:
        """The known_hosts files that may be changed."""
        return _paths(self.option("userknownhostsfile"))

    @property
    def key_files(self) -> tuple[str, ...]:
        return (*self.own_key_files, *_paths(self.option("globalknownhostsfile")))

    def expand(self, text: str) -> str:
        """Fill in ssh_config's `%` tokens."""
        if "%" not in text:
            return text
        account, workstation = pwd.getpwuid(os.getuid()), os.uname().nodename
        tokens = {
            "%": "%",
            "d": account.pw_dir,
            "h": self.hostname,
            "i": str(account.pw_uid),
            "k": self.option("hostkeyalias") or self.host,
            "L": workstation.partition(".")[0],
            "l": workstation,
            "n": self.host,
            "p": str(self.port),
            "r": self.user,
            "u": account.pw_name,
        }
        return re.sub("%(.)", lambda found: tokens.get(found[1], found[0]), text)


@cache
def _paths(text: str) -> tuple[str, ...]:
    # ssh prints them unquoted, so a space only separates where a path begins after it.
    return tuple(os.path.expanduser(p) for p in re.split(" (?=[/~])", text) if p not in _OFF)
