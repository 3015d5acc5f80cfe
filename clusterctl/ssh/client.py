"""The one way to run something on another host."""

import os
import resource
import shlex
import signal
import socket
import subprocess
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

from clusterctl.config.model.settings import Settings
from clusterctl.errors import ConfigError, Unreachable, reason
from clusterctl.nodes.machines import Machines
from clusterctl.runs.console import Console
from clusterctl.ssh import site_config
from clusterctl.ssh.capture import Capture
from clusterctl.ssh.command import Command, Completed, Destination, Input, Sink
from clusterctl.ssh.connection import JumpFailed, NeedsTerminal
from clusterctl.ssh.keeper.client import Keeper, NotKept
from clusterctl.ssh.known_hosts import HostKey, matches
from clusterctl.ssh.route import Caller, Route
from clusterctl.ssh.routing import Router, role_destination

if TYPE_CHECKING:
    from clusterctl.ssh.pool import Pool

_LOOK_UP_SECONDS = 120.0
_SPARE_DESCRIPTORS = 24
_DESCRIPTORS_PER_COMMAND = 8


class Ssh:
    """Safe to use from many threads."""

    def __init__(
        self, context: str, settings: Settings, machines: Machines, console: Console
    ) -> None:
        self._context = context
        self._settings = settings
        self._machines = machines
        self._console = console
        self._caller = _this_process(console)
        self._lock = threading.Lock()
        self._made_router: Router | None = None
        self._made_pool: Pool | None = None
        self._keeper = Keeper()
        self._asking: set[str] = set()
        self._variables: dict[tuple[str, ...], dict[str, str]] = {}
        self._dead_jumps: dict[str, tuple[float, str]] = {}
        descriptors = resource.getrlimit(resource.RLIMIT_NOFILE)[0] - _SPARE_DESCRIPTORS
        self._room = threading.Semaphore(max(1, descriptors // _DESCRIPTORS_PER_COMMAND))

    @property
    def _router(self) -> Router:
        with self._lock:
            if self._made_router is None:
                self._made_router = Router(self._context, self._settings, self._caller)
                self._warn_of_overruled_options()
            return self._made_router

    @property
    def _pool(self) -> "Pool":
        with self._lock:
            if self._made_pool is None:
                from clusterctl.ssh.pool import Pool

                self._made_pool = Pool(prompts=True)
            return self._made_pool

    def _warn_of_overruled_options(self) -> None:
        ssh = self._settings.ssh
        for options in (ssh.options, *(role.options for role in self._settings.hosts.values())):
            for key in site_config.overruled(options, ssh):
                self._console.note(
                    f"The ssh option {key} has no effect:"
                    " ssh.knownHostsFile and ssh.strictHostKeyChecking decide whom to trust."
                )

    def close(self) -> None:
        self._keeper.close()
        if self._made_pool:
            self._made_pool.close()

    def node(self, name: str, user: str | None = None) -> Destination:
        ssh = self._settings.ssh
        address = ssh.connect_by == "address" and self._machines.node(name).address
        account = user or self._settings.default_user
        host = address or self._machines.host(name)
        return Destination(host, account, ssh.port, proxy_jump=ssh.proxy_jump)

    def role(self, name: str, user: str | None = None) -> Destination:
        return role_destination(self._settings, name, user)

    def route(self, to: Destination) -> Route:
        """Resolve the options and the jump hosts, without connecting."""
        return self._router.route(to)

    def execute(
        self,
        to: Destination,
        command: Command,
        sink: Sink,
        sending: Callable[[], None] = lambda: None,
    ) -> int:
        """Run a command once, and return its exit code: 255 if a signal ended it.

        `sending` is called just before the command leaves. Raises Unreachable if it never left,
        and TimedOut or OutcomeUnknown if it did.
        """
        route = self.route(to)
        jump = route.via.key if route.via else ""
        until, why = self._dead_jumps.get(jump, (0, ""))
        if time.monotonic() < until:
            raise Unreachable(why)
        try:
            with self._room:
                return self._execute(route, command, sink, _once(sending))
        except JumpFailed as error:
            # Otherwise each wave of a fan-out would wait for the same dead host.
            self._dead_jumps[jump] = (time.monotonic() + route.timeout, str(error))
            raise

    def _execute(
        self, route: Route, command: Command, sink: Sink, sending: Callable[[], None]
    ) -> int:
        request = (route, self._caller, command, self._session_variables(route), sink, sending)
        # The keeper has no terminal, so what needs one is connected here, and stays here.
        asks = {route.key, route.via.key if route.via else route.key}
        if route.keep and self._asking.isdisjoint(asks):
            try:
                return self._keeper.execute(*request)
            except NotKept as why:
                self._console.debug(f"{route.host}: its connection is not kept: {why}")
            except NeedsTerminal:
                if not self._caller.can_prompt:
                    raise
                self._asking |= asks
        return self._pool.execute(*request)

    def _session_variables(self, route: Route) -> dict[str, str]:
        """What SendEnv and SetEnv pass on."""
        sent, given = route.options.get("sendenv", []), route.options.get("setenv", [])
        if (kind := (*sent, "", *given)) not in self._variables:
            passed = {name: text for name, text in os.environ.items() if matches(name, sent)}
            self._variables[kind] = passed | dict(each.partition("=")[::2] for each in given)
        return self._variables[kind]

    def run(
        self,
        to: Destination,
        argv: Sequence[str],
        *,
        stdin: Input = b"",
        timeout: float | None = None,
        sending: Callable[[], None] = lambda: None,
    ) -> Completed:
        """Run one of the product's own commands, which always have a time limit."""
        configured = self._settings.fanout.command_timeout
        limit = timeout or (configured and configured.seconds) or _LOOK_UP_SECONDS
        capture = Capture()
        command = Command.of(argv, stdin=stdin, timeout=limit)
        exit_code = self.execute(to, command, capture.write, sending)
        capture.refuse_if_truncated()
        return Completed(exit_code, bytes(capture.stdout), bytes(capture.stderr))

    def forward(
        self, through: Destination, host: str, port: int, timeout: float | None = None
    ) -> socket.socket:
        """A socket to `host`, as `through` sees it. All of them share one connection."""
        from clusterctl.ssh.wires import as_socket

        route = self.route(through)
        wire = self._pool.open_tcp(route, self._caller, host, port, timeout or route.timeout)
        return as_socket(wire)

    def offered_keys(self, to: Destination) -> list[HostKey]:
        """The host's keys, each proved in a handshake and none judged. Jump hosts are judged."""
        with self._room:
            return self._pool.offered_keys(self.route(to), self._caller)

    def openssh_argv(self, to: Destination, *flags: str) -> list[str]:
        """The real client with the site's trust and jump hosts. It ends with `--` and the host."""
        return self._router.openssh_argv(to, flags)

    def interactive(self, to: Destination, argv: Sequence[str] = (), *, tty: bool = False) -> int:
        """Hand the terminal to ssh: a shell, or `argv`. Returns ssh's exit code."""
        line = [shlex.join(argv)] if argv else []
        client = [*self.openssh_argv(to, *["-t"] * tty), *line]
        try:
            process = subprocess.Popen(client)
        except OSError as error:
            raise ConfigError(f"cannot run {client[0]}: {reason(error)}") from None
        try:
            code = process.wait()
        except KeyboardInterrupt:
            process.send_signal(signal.SIGTERM)
            process.wait()
            raise
        return code if code >= 0 else 128 - code


def _this_process(console: Console) -> Caller:
    directory = b"/"
    with suppress(OSError):
        directory = os.getcwdb()
    askpass = os.environ.get("SSH_ASKPASS_REQUIRE") in ("force", "prefer")
    return Caller(dict(os.environb), directory, console.interactive or askpass)


def _once(action: Callable[[], None]) -> Callable[[], None]:
    """A stale connection is only found out after `sending`, and then another one is tried."""
    pending = [action]

    def call() -> None:
        if pending:
            pending.pop()()

    return call
