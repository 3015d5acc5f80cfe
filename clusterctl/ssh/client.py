"""The one way to run something on another host."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property

from clusterctl.config.model import ssh as model
from clusterctl.errors import ConfigError, suggestion
from clusterctl.nodes.machines import Machines
from clusterctl.nodeset import checked_host
from clusterctl.ssh.capture import Capture
from clusterctl.ssh.client_config import ClientConfig
from clusterctl.ssh.command import Command, Completed, Destination, Sink

_LOOK_UP_SECONDS = 120.0


class Ssh:
    def __init__(
        self,
        settings: model.Ssh,
        fanout: model.Fanout,
        roles: Mapping[str, model.Role],
        default_user: str | None,
        machines: Machines,
    ) -> None:
        self._settings = settings
        self._fanout = fanout
        self._roles = roles
        self._default_user = default_user
        self._machines = machines

    @cached_property
    def _config(self) -> ClientConfig:
        return ClientConfig(self._settings)

    def node(self, name: str, user: str | None = None) -> Destination:
        address = self._settings.connect_by == "address" and self._machines.node(name).address
        host = address or self._machines.host(name)
        return Destination(host, user or self._default_user, self._settings.port)

    def role(self, name: str, user: str | None = None) -> Destination:
        if name not in self._roles:
            raise ConfigError(f'there is no role "{name}"{suggestion(name, self._roles)}')
        role = self._roles[name]
        account = user or role.user or self._default_user
        return Destination(checked_host(role.host), account, role=name)

    def execute(
        self,
        to: Destination,
        command: Command,
        sink: Sink,
        sending: Callable[[], None] = lambda: None,
    ) -> int:
        """Run a command once, and return its exit code. Safe to call from many threads.

        `sending` is called just before the command leaves. Raises Unreachable if it never left,
        and TimedOut or OutcomeUnknown if it did.
        """
        from clusterctl.ssh import in_process

        own_timeout = None if to.role else self._fanout.connect_timeout
        timeout = (own_timeout or self._settings.connect_timeout).seconds
        with in_process.connect(self._config.options(to), self._settings, timeout) as transport:
            return in_process.execute(transport, command, sink, sending)

    def run(
        self,
        to: Destination,
        argv: Sequence[str],
        *,
        stdin: bytes = b"",
        timeout: float | None = None,
        sending: Callable[[], None] = lambda: None,
    ) -> Completed:
        """Run one of the product's own commands, which always have a time limit."""
        configured = self._fanout.command_timeout
        limit = timeout or (configured and configured.seconds) or _LOOK_UP_SECONDS
        capture = Capture()
        command = Command.of(argv, stdin=stdin, timeout=limit)
        exit_code = self.execute(to, command, capture.write, sending)
        capture.refuse_if_truncated()
        return Completed(exit_code, bytes(capture.stdout), bytes(capture.stderr))
