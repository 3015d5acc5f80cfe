"""Runs commands through the gateways of ClusterShell's tree mode, which do the logging in."""

import math
import shlex
import threading
from collections.abc import Callable, Mapping, Sequence

from clusterctl.config.model.settings import Settings
from clusterctl.errors import OutcomeUnknown, Unreachable
from clusterctl.ssh.client import Ssh
from clusterctl.ssh.command import Command, Destination, Sink
from clusterctl.ssh.gateway_channel import GatewayChannel, gateway_command
from clusterctl.ssh.relayed import GatewayLost, Relayed

# A gateway process keeps two descriptors for every command that it has ever run.
_COMMANDS_PER_PROCESS = 1000
_SECONDS_TO_START = 30
_SECONDS_OF_GRACE = 5


class _Gateway:
    def __init__(self, role: str, argv: Sequence[str], seconds: float) -> None:
        self.role = role
        self.load = 0
        self._argv = argv
        self._seconds = seconds
        self._channels: list[GatewayChannel] = []
        self._commands = 0
        self._refusal = ""
        self._lock = threading.Lock()

    @property
    def trouble(self) -> str:
        return self._refusal or (self._channels[-1].trouble if self._channels else "")

    def reserve(self) -> tuple[GatewayChannel, int] | None:
        """Room for one command, unless there is trouble."""
        with self._lock:
            for spent in [channel for channel in self._channels[:-1] if channel.idle]:
                self._channels.remove(spent)
                spent.close()
            if not self.trouble and self._commands % _COMMANDS_PER_PROCESS == 0:
                try:
                    self._channels.append(GatewayChannel(self._argv, self._seconds))
                except Unreachable as error:
                    self._refusal = str(error)
            if self.trouble:
                return None
            self._commands += 1
            return self._channels[-1], self._channels[-1].reserve()

    def close(self) -> None:
        for channel in list(self._channels):
            channel.close()


class Gateways:
    """Safe to use from many threads. Nothing is started until a command needs it."""

    def __init__(
        self,
        ssh: Ssh,
        settings: Settings,
        select: Callable[[str], Sequence[str]],
        warn: Callable[[str], None],
    ) -> None:
        self._select = select
        self._ssh = ssh
        self._settings = settings
        self._warn = warn
        self._gateways: dict[str, _Gateway] = {}
        self._serving: dict[Destination, list[_Gateway]] = {}
        self._reported: set[str] = set()
        self._lock = threading.Lock()

    def assign(self, destinations: Mapping[str, Destination]) -> list[str]:
        """Give each node the gateways of the first entry that holds it. Returns preview lines."""
        left, notes = dict(destinations), []
        for entry in self._settings.fanout.gateways:
            nodes = [node for node in self._select(entry.nodes) if node in left]
            gateways = [self._gateway(role, entry.python) for role in entry.roles]
            self._serving.update({left.pop(node): gateways for node in nodes})
            notes += [f"Through: {', '.join(entry.roles)} for {len(nodes)} of them"] * bool(nodes)
        return notes

    def _gateway(self, role: str, python: str) -> _Gateway:
        if role not in self._gateways:
            to = self._ssh.role(role)
            client = self._ssh.openssh_argv(to, "-T", "-oBatchMode=yes")
            seconds = self._ssh.route(to).timeout + _SECONDS_TO_START
            argv = [*client, shlex.join(gateway_command(python))]
            self._gateways[role] = _Gateway(role, argv, seconds)
        return self._gateways[role]

    def close(self) -> None:
        for gateway in self._gateways.values():
            gateway.close()

    def execute(
        self,
        to: Destination,
        command: Command,
        sink: Sink,
        sending: Callable[[], None] = lambda: None,
    ) -> int:
        """As `Ssh.execute`. A command goes to another gateway only if it has not left yet."""
        if not (gateways := self._serving.get(to)):
            return self._ssh.execute(to, command, sink, sending)
        while gateway := self._least_loaded(gateways):
            try:
                if room := gateway.reserve():
                    return self._relay(gateway.role, *room, to, command, sink, sending)
            finally:
                with self._lock:
                    gateway.load -= 1
        reasons = "; ".join(f"{gateway.role}: {gateway.trouble}" for gateway in gateways)
        raise Unreachable(f"no gateway can be used ({reasons})")

    def _least_loaded(self, gateways: Sequence[_Gateway]) -> _Gateway | None:
        with self._lock:
            for dead in [g for g in gateways if g.trouble and g.role not in self._reported]:
                self._reported.add(dead.role)
                self._warn(f"The gateway {dead.role} cannot be used: {dead.trouble}")
            best = min((g for g in gateways if not g.trouble), key=lambda g: g.load, default=None)
            if best:
                best.load += 1
            return best

    def _relay(
        self,
        role: str,
        channel: GatewayChannel,
        number: int,
        to: Destination,
        command: Command,
        sink: Sink,
        sending: Callable[[], None],
    ) -> int:
        relayed = Relayed(command, sink)
        connecting = (
            self._settings.fanout.connect_timeout or self._settings.ssh.connect_timeout
        ).seconds
        backstop = command.timeout and command.timeout + connecting + _SECONDS_OF_GRACE
        stdin = [command.stdin] if isinstance(command.stdin, bytes) else command.stdin
        task_info = self._task_info(to, connecting)
        try:
            sending()
            events = channel.start(number, to.host, relayed.line, stdin, backstop, task_info)
            return relayed.follow(events, backstop and backstop + _SECONDS_TO_START)
        except GatewayLost:
            raise OutcomeUnknown(f"the gateway {role} was lost: {channel.trouble}") from None
        finally:
            channel.release(number)

    def _task_info(self, to: Destination, connecting: float) -> dict[str, object]:
        ssh = self._settings.ssh
        options = [
            "-T",
            "-oStrictHostKeyChecking=yes",
            f"-oServerAliveInterval={math.ceil(ssh.server_alive_interval.seconds)}",
            f"-oServerAliveCountMax={ssh.server_alive_count_max}",
            *([f"-p{to.port}"] if to.port else []),
        ]
        return {
            # Our fan-out is the limit. A command must not wait on the gateway as well.
            "fanout": 2**20,
            "grooming_delay": 0,
            "connect_timeout": math.ceil(connecting),
            "ssh_options": " ".join(options),
            "ssh_user": to.user,
        }
