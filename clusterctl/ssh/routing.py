"""Turns a destination into a route: its ssh options, and the jump hosts on the way."""

import hashlib
import os
import re
import shlex
from collections.abc import Iterable, Sequence
from functools import cache

import msgspec

from clusterctl.config.model.settings import Settings
from clusterctl.errors import ConfigError, suggestion
from clusterctl.nodeset import checked_host, is_host
from clusterctl.ssh import site_config
from clusterctl.ssh.client_config import ClientConfig, ask, read_directives
from clusterctl.ssh.command import Destination
from clusterctl.ssh.route import Caller, Route, SharedMaster
from clusterctl.ssh.trust import stamp

_MAX_HOPS = 16
_ACCOUNT = re.compile(r"\w[\w.@\\$-]*")
_HOP = re.compile(r"(ssh://)?((?P<user>.+)@)?(?P<host>\[.+\]|[^:]+)(:(?P<port>[0-9]{1,5}))?")
_PORTS = range(1, 2**16)
_LENDS_CREDENTIALS = ("ForwardAgent", "ForwardX11", "GSSAPIDelegateCredentials")
_IDENTITY_VARIABLES = ("SSH_AUTH_SOCK", "KRB5CCNAME", "HOME")


class Router:
    def __init__(self, context: str, settings: Settings, caller: Caller) -> None:
        self._context = context
        self._settings = settings
        self._caller = caller
        ssh = settings.ssh
        tables = [ssh.options, *(role.options for role in settings.hosts.values())]
        directives = [(key.lower(), text) for table in tables for key, text in table.items()]
        directives += read_directives(ssh.include)
        self._named = {key for key, _ in directives}
        self._config = ClientConfig(directives)
        self._file = site_config.stored("ssh_config", site_config.config_text(ssh, self._named))
        self._routes: dict[tuple[Destination, str], Route] = {}
        self._stamp = cache(lambda path: stamp([caller.path(path)]))

    def role(self, name: str, user: str | None = None) -> Destination:
        return role_destination(self._settings, name, user)

    def route(self, to: Destination) -> Route:
        return self._route(to, None, (), is_node=not to.role)

    def _route(
        self, to: Destination, via: Route | None, passed: Sequence[str], *, is_node: bool = False
    ) -> Route:
        name = to.role or to.host
        if len(passed) > _MAX_HOPS:
            loop = " -> ".join(dict.fromkeys(passed))
            raise ConfigError(f"the jump hosts form a loop: {loop} -> {name}")
        client = self._client(to)
        options, hostname = self._config.options(client, checked_host(to.host))
        ssh = self._settings.ssh
        own_timeout = self._settings.fanout.connect_timeout if is_node else None
        route = Route(
            key="",
            host=to.host,
            hostname=hostname,
            options=options,
            client=client,
            via=None,
            is_node=is_node,
            transport=ssh.transport,
            timeout=(own_timeout or ssh.connect_timeout).seconds,
            attempts=ssh.connection_attempts,
            keep=0 if to.host_key else ssh.keep_connections.seconds,
        )
        if via is None:
            for hop in self._hops(to, route):
                via = self._jump(hop, via, (*passed, name))
        route = msgspec.structs.replace(route, via=via, key=self._key(route, via))
        return route if is_node else msgspec.structs.replace(route, master=self._master(to, route))

    def _sharing(self, to: Destination, route: Route) -> list[str]:
        ssh = self._settings.ssh
        if to.role and self._settings.hosts[to.role].control_master:
            # A change to the host key files leaves the old master behind.
            name = hashlib.sha256(f"{route.key}{stamp(route.key_files)}".encode()).hexdigest()
            return as_flags(site_config.sharing(ssh, name).items())
        return self._unshared

    @property
    def _unshared(self) -> list[str]:
        """A connection that the user's own ssh opened was not checked against the site's file."""
        return ["-oControlPath=none"] if self._settings.ssh.known_hosts_file else []

    def _master(self, to: Destination, route: Route) -> SharedMaster | None:
        flags = self._sharing(to, route)
        if flags == self._unshared and (flags or not route.enabled("controlmaster")):
            return None
        said = ask([route.client[0], *flags, *route.client[1:]], route.host)
        path, persist = said.get("controlpath"), said["controlpersist"][0]
        return SharedMaster(path[0], persist) if path else None

    def _jump(self, hop: Destination, via: Route | None, passed: Sequence[str]) -> Route:
        known_as = (hop, via.key if via else "")
        if known_as not in self._routes:
            self._routes[known_as] = self._route(hop, via, passed)
        return self._routes[known_as]

    def _hops(self, to: Destination, route: Route) -> list[Destination]:
        if to.proxy_jump not in ("", "none"):
            return [self._site_hop(hop) for hop in to.proxy_jump.split(",")]
        if not route.enabled("proxyjump"):
            return []
        return [_hop(hop) for hop in route.expand(route.option("proxyjump")).split(",")]

    def _site_hop(self, text: str) -> Destination:
        hop, roles = _hop(text), self._settings.hosts
        if hop.host in roles:
            return msgspec.structs.replace(self.role(hop.host, hop.user), port=hop.port)
        if not re.search("[.:]", hop.host):
            hint = suggestion(hop.host, roles)
            raise ConfigError(f'proxyJump: "{hop.host}" is no role and no qualified host{hint}')
        return hop

    def _client(self, to: Destination) -> tuple[str, ...]:
        ssh = self._settings.ssh
        options: list[tuple[str, str]] = []
        if to.host_key:
            file = site_config.stored("host_key", f"* {' '.join(to.host_key.split()[:2])}\n")
            options += site_config.trust(file, strict=True, named=self._named).items()
            # Nothing vouches for this key yet, so its holder gets nothing that it could reuse.
            options += [(name, "no") for name in _LENDS_CREDENTIALS]
        if to.identity:
            options += [("IdentityFile", site_config.quoted_path(to.identity))]
            options += [("IdentitiesOnly", "yes")]
        if to.proxy_jump == "none":
            options += [("ProxyJump", "none")]
        if to.role:
            options += site_config.role_options(self._settings.hosts[to.role], ssh)
        if to.user and not _ACCOUNT.fullmatch(to.user):
            raise ConfigError(f"{to.user!r} is not a user name")
        account = ["-l", to.user] if to.user else []
        port = ["-p", str(to.port)] if to.port else []
        return (ssh.binary, "-F", self._file, *account, *port, *as_flags(options))

    def _key(self, route: Route, via: Route | None) -> str:
        identities = [
            *route.options.get("identityfile", ()),
            *route.options.get("certificatefile", ()),
        ]
        parts = (
            # Behind another VPN or ProxyCommand account, the same name is another machine.
            os.fsencode(self._context),
            route.host,
            route.hostname,
            route.options,
            route.client[0],
            route.transport,
            via and via.key,
            [self._stamp(route.expand(path)) for path in identities],
            [self._caller.environment.get(name.encode()) for name in _IDENTITY_VARIABLES],
            os.fsencode(os.path.expandvars(route.option("proxycommand"))),
            os.fsencode(os.path.expandvars(route.option("identityagent"))),
        )
        return hashlib.sha256(msgspec.msgpack.encode(parts)).hexdigest()

    def openssh_argv(self, to: Destination, flags: Sequence[str]) -> list[str]:
        route = self.route(to)
        return self._argv(route, [*flags, *self._sharing(to, route)])

    def _argv(self, route: Route, flags: Sequence[str]) -> list[str]:
        way = []
        if via := route.via:
            shared = site_config.control_options(via.master).items() if via.master else ()
            hop = ["-W", f"[{route.hostname}]:{route.port}", *(as_flags(shared) or self._unshared)]
            way = [proxy_flag(self._argv(via, hop))]
        return [route.client[0], *flags, *way, *route.client[1:], "--", route.host]


def role_destination(settings: Settings, name: str, user: str | None) -> Destination:
    if name not in settings.hosts:
        raise ConfigError(f'there is no role "{name}"{suggestion(name, settings.hosts)}')
    role = settings.hosts[name]
    account = user or role.user or settings.default_user
    return Destination(checked_host(role.host), account, role=name, proxy_jump=role.proxy_jump)


def as_flags(options: Iterable[tuple[str, str]]) -> list[str]:
    return [f"-o{key}={value}" for key, value in options]


def proxy_flag(argv: Sequence[str]) -> str:
    return f"-oProxyCommand={shlex.join(argv).replace('%', '%%')}"


def _hop(text: str) -> Destination:
    found = _HOP.fullmatch(text.strip())
    port = int(found["port"]) if found and found["port"] else None
    if (
        not found
        or not is_host(host := found["host"].strip("[]"))
        or (port is not None and port not in _PORTS)
    ):
        raise ConfigError(f'proxyJump: "{text}" is not of the form [user@]host[:port]')
    return Destination(host, found["user"], port)
