"""Makes one connection, with the transport that its host needs."""

import itertools
import random
import shutil
import tempfile
import threading
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, TypeVar

from clusterctl.errors import Unreachable
from clusterctl.ssh import wires
from clusterctl.ssh.connection import Connection, Dropped, NeedsOpenSsh, NeedsTerminal, Wire
from clusterctl.ssh.known_hosts import AUTHORITY, HostKey
from clusterctl.ssh.route import Caller, Route
from clusterctl.ssh.trust import Trust

if TYPE_CHECKING:
    from clusterctl.ssh.openssh.connection import OpenSsh

T = TypeVar("T")
Jump = Callable[[bool], Connection]
"""The connection to a route's jump host. The argument demands one that ssh holds."""

_ONLY_OPENSSH = (
    "bindaddress",
    "bindinterface",
    "forwardagent",
    "gssapidelegatecredentials",
    "gssapikeyexchange",
    "hostbasedauthentication",
    "knownhostscommand",
    "nohostauthenticationforlocalhost",
    "pkcs11provider",
    "proxyusefdpass",
    "revokedhostkeys",
    "verifyhostkeydns",
)


class Dialer:
    def __init__(self, trust: Trust, *, prompts: bool) -> None:
        self._trust = trust
        self._prompts = prompts
        self._sockets = ""
        self._numbers = itertools.count()
        self._lock = threading.Lock()

    def connect(self, route: Route, caller: Caller, jump: Jump, deadline: float) -> Connection:
        def in_process(dial: Callable[[], Wire]) -> Connection:
            from clusterctl.ssh.in_process.connection import connect

            if why := self._beyond_paramiko(route):
                raise NeedsOpenSsh(why)
            return connect(route, caller, self._trust, dial, deadline)

        def openssh(way: list[str]) -> Connection:
            from clusterctl.ssh.openssh.connection import OpenSsh

            # ssh would skip a damaged line, and with it perhaps a revocation.
            self._trust.known(route)
            return OpenSsh(route, caller, self._socket_path(), way, prompts=self._prompts)

        return self._either(route, caller, jump, deadline, in_process, openssh)

    def offered_keys(self, route: Route, caller: Caller, jump: Jump) -> list[HostKey]:
        from clusterctl.ssh.in_process.connection import offered_keys
        from clusterctl.ssh.openssh import master

        return self._either(
            route,
            caller,
            jump,
            None,
            lambda dial: offered_keys(route, dial),
            lambda way: master.offered_keys(route, caller, way),
            prefer_paramiko=True,
        )

    def _beyond_paramiko(self, route: Route) -> str:
        if needed := next(filter(route.enabled, _ONLY_OPENSSH), None):
            return f"its ssh option {needed} needs OpenSSH"
        keys = self._trust.known(route).likely_keys_for(route.key_name)
        return "host certificates need OpenSSH" * any(key.marker == AUTHORITY for key in keys)

    def _either(
        self,
        route: Route,
        caller: Caller,
        jump: Jump,
        deadline: float | None,
        in_process: Callable[[Callable[[], Wire]], T],
        openssh: Callable[[list[str]], T],
        *,
        prefer_paramiko: bool = False,
    ) -> T:
        if route.transport != "openssh" or prefer_paramiko:
            try:
                return _retried(
                    route, lambda: self._dialled(route, caller, jump, deadline, in_process)
                )
            except NeedsOpenSsh as error:
                if route.transport == "paramiko":
                    raise Unreachable(f"{error} (ssh.transport is paramiko)") from None
        return _retried(route, lambda: openssh(_way(route, jump)))

    def _dialled(
        self,
        route: Route,
        caller: Caller,
        jump: Jump,
        deadline: float | None,
        use: Callable[[Callable[[], Wire]], T],
    ) -> T:
        proxies: list[wires.Proxy] = []

        def dial() -> Wire:
            seconds = max(deadline - time.monotonic(), 0.1) if deadline else route.timeout
            if route.via:
                return through(jump(False), route.via, route.hostname, route.port, seconds)
            if route.enabled("proxycommand"):
                proxies.append(wires.Proxy(route, caller))
                return proxies[-1]
            return wires.tcp(route, seconds)

        try:
            return use(dial)
        except Dropped as error:
            if not proxies:
                raise
            why = f"its ProxyCommand ended: {proxies[-1].complaint or error}"
            raise (Dropped if self._prompts or not caller.can_prompt else NeedsTerminal)(
                why
            ) from None

    def _socket_path(self) -> str:
        with self._lock:
            self._sockets = self._sockets or tempfile.mkdtemp(prefix="clusterctl-ssh-")
            return f"{self._sockets}/{next(self._numbers)}"

    def close(self) -> None:
        if self._sockets:
            shutil.rmtree(self._sockets, ignore_errors=True)


def through(jump: Connection, via: Route, host: str, port: int, seconds: float) -> Wire:
    try:
        return jump.open_tcp(host, port, seconds)
    except Unreachable as error:
        kind = Unreachable if jump.alive else Dropped
        raise kind(f"{via.host} cannot connect to port {port} of {host}: {error}") from None


def _way(route: Route, jump: Jump) -> list[str]:
    if not route.via:
        return []
    held_by_ssh: OpenSsh = jump(True)  # type: ignore[assignment]
    return held_by_ssh.way_to(route)


def _retried(route: Route, attempt: Callable[[], T]) -> T:
    for _ in range(route.attempts - 1):
        try:
            return attempt()
        except Dropped:
            time.sleep(random.uniform(0.1, 0.3))
    return attempt()
