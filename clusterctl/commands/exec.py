"""`exec`: run a command on many nodes."""

import os
import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from clusterctl.commands.parameters import Confirm, Nodes, Root, User, remote_user, require_command
from clusterctl.context import Context
from clusterctl.duration import Duration
from clusterctl.errors import Status, TargetError, UsageError
from clusterctl.output.report import Report
from clusterctl.output.text import counted
from clusterctl.runs.batches import Amount, Batches
from clusterctl.runs.outcome import Outcome, exit_code, summary
from clusterctl.runs.plan import Plan, Work
from clusterctl.ssh import answers, invocation
from clusterctl.ssh.command import Command, Destination, Execute
from clusterctl.ssh.execution import Execution, Output
from clusterctl.ssh.sudo import Sudo

if TYPE_CHECKING:
    from clusterctl.runs.run import Run

_NOT_FOUND = 127


def execute(
    ctx: Context,
    nodes: Nodes = None,
    *,
    command: Sequence[str] = (),
    script: Annotated[str | None, Parameter(allow_leading_hyphen=True)] = None,
    stdin: bool = False,
    dedup: bool = False,
    diff: bool = False,
    outdir: Path | None = None,
    root: Root = False,
    user: User = None,
    sudo: bool = False,
    sudo_credential: str | None = None,
    timeout: Duration | None = None,
    batch: Amount | None = None,
    canary: int = 0,
    max_failures: Amount | None = None,
    confirm: Confirm = False,
) -> Plan:
    """Run a command on many nodes at once.

    Example: clusterctl exec -n @rack:R02 --dedup -- uname -r

    Args:
        script: Run this shell text, or @FILE. What follows -- becomes its arguments.
        stdin: Read standard input once, and send it to every node.
        dedup: Show equal answers once, the most common first.
        diff: Show how each answer differs from the most common one.
        outdir: Write the exact output to NODE.stdout and NODE.stderr in this folder.
        sudo: Run as root through sudo. Asks once if any node wants a password.
        sudo_credential: Like --sudo, with the password of this credential.
        timeout: End the command on a node after this long.
        batch: Finish this many nodes, N or P%, before starting more.
        canary: Run on this many nodes first, and stop if any of them fails.
        max_failures: Start no more nodes once more than N or P% have failed. With --batch: 0.
    """
    if script is None:
        require_command(command, "exec -n NODES -- uname -r")
    if stdin and nodes == "-":
        raise UsageError("standard input cannot hold both the nodes (-n -) and --stdin")
    limit = timeout or ctx.settings.fanout.command_timeout
    seconds = (limit.seconds if limit else None) or None
    as_root = sudo or sudo_credential is not None
    action, argv = _invocation(command, script, wrapped=as_root or bool(seconds))
    line = invocation.checked_line(invocation.with_time_limit(argv, seconds) if seconds else argv)
    account, selected = remote_user(user, root), ctx.select(nodes)
    output: Output = "compared" if dedup or diff else "shown" if ctx.console.live else "kept"

    def prepare(admitted: Sequence[str]) -> Work:
        batches = Batches(admitted, batch, canary, max_failures)
        destinations = {node: ctx.ssh.node(node, account) for node in admitted}
        # Mistakes in ssh_config or a jump host's name are found now, and not once for each node.
        ctx.ssh.route(destinations[admitted[0]])
        _check_outdir(outdir)
        password = ctx.secrets.login(sudo_credential).password if sudo_credential else None
        remote = Command(line, ctx.console.read_input() if stdin else b"", seconds)
        transport: Execute = ctx.ssh.execute
        notes = batches.notes()
        # A gateway cannot slow a node down, and --outdir takes output of any size.
        if ctx.settings.fanout.gateways and not outdir:
            gateways = ctx.gateways()
            transport = gateways.execute
            notes += gateways.assign(destinations)
        elevated = Sudo(*map(invocation.limited_on_node, (transport, ctx.ssh.execute)))
        send = elevated.execute if as_root else invocation.limited_on_node(transport)
        execution = Execution(send, remote, destinations, ctx.console, output, outdir)

        def act(run: "Run") -> None:
            if outdir:
                outdir.mkdir(parents=True, exist_ok=True)
            step, width = batches.guarded(execution.step), ctx.settings.fanout.max
            for each in batches:
                skipped = [
                    o for o in run.each(each, step, limit=width) if o.status is Status.SKIPPED
                ]
                if as_root and skipped and not batches.why_stopped:
                    _settle(ctx, elevated, password, destinations[skipped[0].node])
                    run.each([outcome.node for outcome in skipped], step, limit=width)
            run.skip([node for node in admitted if node not in run.outcomes], batches.why_stopped)

        def view(outcomes: Sequence[Outcome]) -> Report:
            def text() -> str:
                groups = answers.grouped(outcomes, execution.fingerprints)
                return answers.against_majority(groups) if diff else answers.each_once(groups)

            notes = [summary(outcomes), *_hints(outcomes, command, script, batches)]
            return Report(
                [outcome.row() for outcome in outcomes],
                text=(lambda: "") if output == "shown" else text,
                summary="\n".join(notes),
                exit_code=exit_code(outcomes),
            )

        return Work(act, view, notes=notes)

    return Plan(action + " with sudo" * as_root, selected, prepare, ask=confirm, daily=True)


def _invocation(
    command: Sequence[str], script: str | None, *, wrapped: bool
) -> tuple[str, Sequence[str]]:
    """What the journal says, and what runs."""
    if script is None:
        argv = invocation.in_login_shell(command) if wrapped else command
        return f"run {shlex.join(command)}", argv
    text = invocation.script_text(script)
    name = script[1:] if script.startswith("@") else f"of {counted(len(text.splitlines()), 'line')}"
    return f"run the script {name}", invocation.script_argv(text, command)


def _check_outdir(outdir: Path | None) -> None:
    if outdir:
        existing = next(path for path in (outdir, *outdir.absolute().parents) if path.exists())
        if not (existing.is_dir() and os.access(existing, os.W_OK | os.X_OK)):
            raise UsageError(f"--outdir: {existing} is not a folder that can be written")


def _settle(ctx: Context, sudo: Sudo, password: str | None, to: Destination) -> None:
    """Some nodes' sudo wants a password. Only this thread may ask, and it asks once."""
    if password is None and not ctx.console.interactive:
        sudo.give_up("sudo needs a password: run this at a terminal, or give --sudo-credential")
        return
    if password is None:
        password = ctx.console.ask("Password for sudo: ", secret=True)
    try:
        sudo.try_password(password, to)
    except TargetError as error:
        sudo.give_up(f"the password for sudo could not be tried on {to.host}: {error}")


def _hints(
    outcomes: Sequence[Outcome], command: Sequence[str], script: str | None, batches: Batches
) -> list[str]:
    hints = []
    if batches.why_stopped and any(outcome.status is Status.SKIPPED for outcome in outcomes):
        hints.append(f"Stopped: {batches.why_stopped}. To go on: -n @last:retry")
    not_found = any(outcome.details.get("exitCode") == _NOT_FOUND for outcome in outcomes)
    if not_found and script is None and " " in command[0]:
        hints.append("What follows -- arrives word for word. For shell text, use --script.")
    return hints
