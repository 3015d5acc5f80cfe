"""`tunnel`: routes into the site's networks, with sshuttle."""

import shlex
import shutil
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated
from urllib.parse import quote, unquote

from cyclopts import Parameter

from clusterctl import storage
from clusterctl.context import Context
from clusterctl.errors import ConfigError, ExitCode, Status, TargetError, UsageError, suggestion
from clusterctl.output.report import Report, Row
from clusterctl.output.times import iso_time
from clusterctl.runs.plan import Plan, Work
from clusterctl.ssh.command import Destination
from clusterctl.ssh.sshuttle import Routes, connection_arguments
from clusterctl.ssh.tunnel_process import TunnelProcess

if TYPE_CHECKING:
    from clusterctl.runs.run import Run

Every = Annotated[bool, Parameter(name="--all", help="Every tunnel of the site.")]

_SECONDS_AFTER_LOGIN = 60
_NO_TUNNELS = "The site has no tunnels."


def list_tunnels(ctx: Context) -> Report:
    """List the site's tunnels and the networks that they carry.

    Example: clusterctl tunnel list
    """
    rows = [
        {
            "name": name,
            "state": _state(ctx, name)["state"],
            "remote": tunnel.remote,
            "subnets": _routes(ctx, name).subnets,
            "dns": tunnel.dns,
            "description": tunnel.description,
        }
        for name, tunnel in ctx.settings.tunnels.items()
    ]
    return Report(rows, summary="" if rows else _NO_TUNNELS)


def status(ctx: Context, *names: str) -> Report:
    """Show which tunnels run. Exits 1 if one has died, or one that is named does not run.

    Example: clusterctl tunnel status
    """
    rows = [_state(ctx, name) for name in _chosen(names, not names, _known(ctx))]
    bad = ("died", "stopped") if names else ("died",)
    code = ExitCode.FAILED if any(row["state"] in bad for row in rows) else ExitCode.OK
    columns = ("name", "state", "pid", "since", "subnets", "error")
    return Report(rows, columns, summary="" if rows else _NO_TUNNELS, exit_code=code)


def start(ctx: Context, *names: str, every: Every = False) -> Plan:
    """Start tunnels in the background, and wait until they carry traffic.

    sshuttle changes the workstation's firewall, so it may ask for your sudo password.

    Example: clusterctl tunnel start ipmi

    Args:
        names: The tunnels. Default: the only one.
    """
    chosen = _chosen(names, every, list(ctx.settings.tunnels))

    def prepare(_: Sequence[str]) -> Work:
        changes, notes = {}, []
        for name in chosen:
            routes, to = _routes(ctx, name), _far_end(ctx, name)
            route = ctx.ssh.route(to)
            arguments = connection_arguments(ctx.ssh.openssh_argv(to, "-oControlPath=none"), route)
            argv = [_sshuttle(ctx), *routes.arguments(), *arguments]
            changes[name] = partial(
                _process(ctx, name).start,
                argv,
                to.host,
                routes.subnets,
                seconds=route.timeout + _SECONDS_AFTER_LOGIN,
                ask=ctx.console.interactive,
            )
            notes.append(f"{name}: {shlex.join(argv)}")
        return Work(partial(_change, ctx, changes), notes=notes)

    return Plan(f"start the tunnel {', '.join(chosen)}", [], prepare, ask=False, daily=True)


def stop(ctx: Context, *names: str, every: Every = False) -> Plan:
    """Stop tunnels, and wait until their firewall rules are gone.

    Example: clusterctl tunnel stop --all

    Args:
        names: The tunnels. Default: the only one.
    """
    changes = {name: _process(ctx, name).stop for name in _chosen(names, every, _known(ctx))}
    work = Work(partial(_change, ctx, changes))
    return Plan(f"stop the tunnel {', '.join(changes)}", [], lambda _: work, ask=False, daily=True)


def _change(ctx: Context, changes: Mapping[str, Callable[[], bool]], _: "Run") -> Report:
    rows, code = [], ExitCode.OK
    for name, change in changes.items():
        try:
            result: Row = {"status": Status.OK.value, "changed": change()}
        except TargetError as error:
            result = {"status": error.status.value, "changed": False, "error": str(error)}
            code = max(code, error.exit_code)
        rows.append(_state(ctx, name) | result)
    return Report(rows, ("name", "status", "state", "changed", "subnets", "error"), exit_code=code)


def _chosen(names: Sequence[str], every: bool, known: Sequence[str]) -> list[str]:
    if names and every:
        raise UsageError("give names or --all, not both")
    choice = f"; there are: {', '.join(known)}" if known else "; the site has none"
    for name in names:
        if name not in known:
            raise UsageError(f'there is no tunnel "{name}"{suggestion(name, known) or choice}')
    if not (names or every or len(known) == 1):
        raise UsageError(f"name a tunnel{choice}")
    return list(dict.fromkeys(names or known))


def _known(ctx: Context) -> list[str]:
    """A tunnel that has left the configuration may still run."""
    started = (unquote(path.stem) for path in _folder(ctx).glob("*.tunnel"))
    running = [name for name in started if _process(ctx, name).running()]
    return list(dict.fromkeys([*ctx.settings.tunnels, *running]))


def _folder(ctx: Context) -> Path:
    """Where workstations share a home directory, one's process ID means nothing on another."""
    site, here = ctx.resolved.scope.site, storage.state_dir() / "tunnels" / storage.this_machine()
    return here / f"{quote(site.name if site else '', safe='')}.site"


def _process(ctx: Context, name: str) -> TunnelProcess:
    return TunnelProcess(_folder(ctx) / f"{quote(name, safe='')}.tunnel")


def _state(ctx: Context, name: str) -> Row:
    process = _process(ctx, name)
    if record := process.running():
        since = iso_time(record.started)
        facts = {"pid": record.pid, "since": since, "remote": record.remote}
        return {"name": name, "state": "running", **facts, "subnets": list(record.subnets)}
    if process.died:
        return {"name": name, "state": "died", "error": process.last_words()}
    return {"name": name, "state": "stopped"}


def _routes(ctx: Context, name: str) -> Routes:
    settings = ctx.settings
    return Routes(name, settings.tunnels[name], settings.networks, settings.workstation)


def _far_end(ctx: Context, name: str) -> Destination:
    tunnel = ctx.settings.tunnels[name]
    if tunnel.remote in ctx.settings.hosts:
        return ctx.ssh.role(tunnel.remote, tunnel.user)
    node = ctx.machines.canonical(tunnel.remote)
    if ctx.machines.knows(node):
        return ctx.ssh.node(node, tunnel.user)
    return Destination(node, tunnel.user or ctx.settings.default_user)


def _sshuttle(ctx: Context) -> str:
    program = ctx.settings.workstation.sshuttle_binary
    if not (path := shutil.which(program)):
        raise ConfigError(f"cannot find {program}; install it, or set workstation.sshuttleBinary")
    return path
