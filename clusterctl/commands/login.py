"""`login`: a shell or one command on one host, through the real ssh client."""

import re
import shlex
from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from clusterctl.commands.parameters import Root, User, remote_user
from clusterctl.context import Context
from clusterctl.errors import Refused, Status, UsageError, suggestion
from clusterctl.nodeset import fold
from clusterctl.output.report import Report
from clusterctl.runs.outcome import Outcome
from clusterctl.runs.plan import Plan, Work

if TYPE_CHECKING:
    from clusterctl.runs.run import Run

_SSH_OR_COMMAND = 255
_WITH_USER = re.compile(r"([\w.-]+)@(.+)")


def login(
    ctx: Context,
    host: Annotated[str | None, Parameter(name=("--nodes", "-n"))] = None,
    *,
    command: Sequence[str] = (),
    root: Root = False,
    user: User = None,
    tty: Annotated[bool, Parameter(alias="-t")] = False,
) -> Plan:
    """Open a shell on a role's host or a node, or run one command there. Exits as ssh does.

    Example: clusterctl login exe0001 -- uptime

    Args:
        host: A role or one node, also as USER@HOST. Default: the role login, or the only role.
        tty: Give the command a terminal, as top or an editor needs.
    """
    if host and (with_user := _WITH_USER.fullmatch(host)):
        if user not in (None, with_user[1]):
            raise UsageError(f"{host} and --user name different accounts; give one of them")
        user, host = with_user.groups()
    name, account = _default_role(ctx) if host is None else host, remote_user(user, root)
    is_role = name in ctx.settings.hosts
    name = name if is_role else _one_node(ctx, name)
    to = ctx.ssh.role(name, account) if is_role else ctx.ssh.node(name, account)
    # A command for a node passes the gate as it would with exec.
    gated = [name] if command and not is_role else []

    def act(run: "Run") -> Report:
        for node in gated:
            run.record(Outcome(node, Status.UNKNOWN, "interrupted after it was sent"))
        code = ctx.ssh.interactive(to, command, tty=tty)
        for node in gated:
            status = Status.UNKNOWN if code == _SSH_OR_COMMAND else Status.FAILED
            run.record(Outcome(node, status, f"exit {code}") if code else Outcome(node, Status.OK))
        return Report({"name": name, "exitCode": code}, text=lambda: "", exit_code=code)

    def prepare(_: Sequence[str]) -> Work:
        return Work(act, notes=[f"Client:  {shlex.join(ctx.ssh.openssh_argv(to))}"])

    action = f"run {shlex.join(command)} on {name}" if command else f"log in to {name}"
    return Plan(action, gated, prepare, ask=False, daily=True)


def _default_role(ctx: Context) -> str:
    roles = list(ctx.settings.hosts)
    if "login" in roles:
        return "login"
    if len(roles) == 1:
        return roles[0]
    choice = f" or one of the roles {', '.join(roles)}" if roles else ""
    raise UsageError(f"name a node{choice}, as in: clusterctl login exe0001")


def _one_node(ctx: Context, expression: str) -> str:
    node, *others = selected = ctx.select(expression)
    if others:
        raise UsageError(f"login is for one host, and this is {fold(selected)}; exec takes many")
    if ctx.protection.unknown([node]) and not ctx.consent.force:
        hint = suggestion(node, ctx.settings.hosts) or "; --force logs in all the same"
        raise Refused(f'"{node}" is neither a role nor in the inventory{hint}')
    return node
