"""clusterctl for Python programs: the same commands, through the same gate and journal.

    from clusterctl import api

    cluster = api.open_context()
    for outcome in cluster.run("@rack:R02", ["uname", "-r"]):
        print(outcome.node, outcome.status, outcome.stdout)

A node that fails is an outcome. A `ClusterctlError` means that nothing was sent.
"""

import logging
import math
import os
from collections.abc import Iterable, Sequence
from contextlib import closing
from pathlib import PurePath
from typing import Any, Literal, TypeVar, get_args

import msgspec

from clusterctl.commands import catalog
from clusterctl.context import Choices, Context
from clusterctl.duration import Duration
from clusterctl.errors import (
    ClusterctlError,
    ConfigError,
    ExitCode,
    Refused,
    Status,
    UsageError,
)
from clusterctl.nodes.inventory import Node
from clusterctl.nodeset import fold
from clusterctl.output.text import printable
from clusterctl.runs.console import Console
from clusterctl.runs.plan import Consent

__all__ = [
    "Cluster",
    "ClusterctlError",
    "CommandOutcome",
    "ConfigError",
    "Interrupted",
    "Node",
    "Outcome",
    "PowerOutcome",
    "Refused",
    "Status",
    "UsageError",
    "fold",
    "open_context",
]

Nodes = str | Iterable[str]
"""A node set such as "@rack:R02!exe1", or several of them."""
PowerAction = Literal["on", "off", "soft", "cycle", "reset"]

_log = logging.getLogger("clusterctl")


class Outcome(msgspec.Struct, frozen=True, rename="camel"):
    """What happened to one node."""

    node: str
    status: Status
    error: str | None = None

    @property
    def ok(self) -> bool:
        return self.status is Status.OK


class CommandOutcome(Outcome, frozen=True):
    exit_code: int | None = None
    """None if the command did not run to its end."""
    stdout: str = ""
    stderr: str = ""
    seconds: float = 0.0


class PowerOutcome(Outcome, frozen=True):
    state: str | None = None
    """On or Off, as the BMC last reported it."""
    bmc: str | None = None
    transport: str | None = None
    changed: bool | None = False
    """False if it was already so, and None if that is not known."""
    verified: bool = False
    """Whether the BMC's state proves that the action happened."""


class Interrupted(KeyboardInterrupt):
    """Ctrl-C during a call. `outcomes` tells what was sent and what was not."""

    def __init__(self, outcomes: Sequence[Outcome]) -> None:
        self.outcomes = outcomes


_Outcome = TypeVar("_Outcome", bound=Outcome)


def open_context(
    context: str | None = None,
    *,
    config: str | os.PathLike[str] | Iterable[str | os.PathLike[str]] = (),
    default_config: bool = True,
    profile: str | None = None,
    overrides: Iterable[str] = (),
) -> "Cluster":
    """Load the configuration as the command line does. `overrides` are PATH=VALUE, as for --set."""
    paths = [config] if isinstance(config, str | os.PathLike) else config
    absolute = [os.path.abspath(os.path.expanduser(path)) for path in paths]
    assignments = (overrides,) if isinstance(overrides, str) else tuple(overrides)
    choices = Choices(absolute, default_config, context, profile, assignments)
    with closing(Context(choices, Consent(), _Log())) as ctx:
        return Cluster(ctx.pinned_choices())


class Cluster:
    """One context. Each call reads the configuration afresh and leaves nothing open."""

    def __init__(self, choices: Choices) -> None:
        self._choices = choices

    @property
    def context(self) -> str:
        return str(self._choices.context)

    def select(self, nodes: Nodes) -> list[str]:
        """The machines that a node set names, in natural order. It may come to none."""
        with self._opened(Consent()) as ctx:
            return ctx.selector.select(_expression(nodes))

    def nodes(self, nodes: Nodes = "@all") -> list[Node]:
        """What the inventory says about each machine."""
        with self._opened(Consent()) as ctx:
            return [ctx.machines.node(name) for name in ctx.selector.select(_expression(nodes))]

    def run(
        self,
        nodes: Nodes,
        command: Sequence[str | PurePath],
        *,
        user: str | None = None,
        timeout: float | None = None,
        dry_run: bool = False,
        skip_protected: bool = False,
        force: bool = False,
    ) -> list[CommandOutcome]:
        """Run a command on each node, as `exec` does. `timeout` is in seconds."""
        if isinstance(command, str) or not command:
            raise UsageError('give the command as a list: ["uname", "-r"], or ["sh", "-c", LINE]')
        if timeout is not None and not 0.001 <= timeout < math.inf:
            raise UsageError("timeout is a positive number of seconds, or None")
        consent = _consent(dry_run=dry_run, force=force, skip_protected=skip_protected)
        limit = None if timeout is None else Duration(f"{round(timeout * 1000)}ms")
        options = {"command": tuple(map(str, command)), "user": user, "timeout": limit}
        return self._call("exec", nodes, consent, CommandOutcome, **options)

    def power_status(self, nodes: Nodes) -> list[PowerOutcome]:
        """Ask each BMC whether its machine is on, as `bmc status` does."""
        return self._call("bmc status", nodes, Consent(), PowerOutcome)

    def power(
        self,
        nodes: Nodes,
        action: PowerAction,
        *,
        yes: bool = False,
        dry_run: bool = False,
        skip_protected: bool = False,
        force: bool = False,
        lose_jobs: bool = False,
    ) -> list[PowerOutcome]:
        """Switch machines, as `bmc power` does. Nobody is asked, so it takes `yes=True`."""
        if action not in (actions := get_args(PowerAction)):
            raise UsageError(f'there is no power action "{action}"; use: {", ".join(actions)}')
        consent = _consent(
            dry_run=dry_run,
            yes=yes,
            force=force,
            skip_protected=skip_protected,
            lose_jobs=lose_jobs,
        )
        if not (yes or dry_run):
            raise Refused("nobody can be asked to confirm; pass yes=True to go ahead")
        return self._call(f"bmc power {action}", nodes, consent, PowerOutcome)

    def _opened(self, consent: Consent) -> closing[Context]:
        return closing(Context(self._choices, consent, _Log()))

    def _call(
        self, name: str, nodes: Nodes, consent: Consent, kind: type[_Outcome], **options: Any
    ) -> list[_Outcome]:
        with self._opened(consent) as ctx:
            ctx.command = name
            report = ctx.run(catalog.load(name)(ctx, nodes=_expression(nodes), **options))
        outcomes = [msgspec.convert(row, kind) for row in report.rows]
        if report.exit_code == ExitCode.INTERRUPTED:
            raise Interrupted(outcomes)
        return outcomes


def _consent(**switches: bool) -> Consent:
    """Text from a variable or a form, such as "no", would count as true."""
    for name, value in switches.items():
        if not isinstance(value, bool):
            raise UsageError(f"{name} is True or False, not {value!r}")
    return Consent(**switches)


def _expression(nodes: Nodes) -> str:
    """Never None, so that neither an empty list nor a slip falls back to $CLUSTERCTL_NODES."""
    if isinstance(nodes, str):
        return nodes
    parts = list(nodes)
    # Operators apply from left to right, so in a list one item's "!" would reach the others.
    if mixed := [part for part in parts[1:] if set(part) & set("!&^")]:
        raise UsageError(f'"{mixed[0]}" has an operator; give the whole node set as one string')
    return ",".join(parts)


class _Log(Console):
    def note(self, message: str) -> None:
        _log.info("%s", printable(message))

    def warn(self, message: str) -> None:
        _log.warning("%s", printable(message))

    def debug(self, message: str) -> None:
        _log.debug("%s", printable(message))
