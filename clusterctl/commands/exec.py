"""`exec`: run a command on many nodes."""

import time
from collections import defaultdict
from collections.abc import Sequence
from typing import TYPE_CHECKING

from clusterctl.commands.parameters import Confirm, Nodes, Root, User, remote_user, require_command
from clusterctl.context import Context
from clusterctl.duration import Duration
from clusterctl.errors import Failed
from clusterctl.nodeset import fold
from clusterctl.output.report import Report
from clusterctl.output.text import decoded
from clusterctl.runs.fanout import Attempt
from clusterctl.runs.outcome import Outcome, exit_code, summary
from clusterctl.runs.plan import Plan, Work
from clusterctl.ssh.capture import Budget, Capture
from clusterctl.ssh.command import Command

if TYPE_CHECKING:
    from clusterctl.runs.run import Run


def execute(
    ctx: Context,
    nodes: Nodes = None,
    *,
    command: Sequence[str] = (),
    dedup: bool = False,
    root: Root = False,
    user: User = None,
    timeout: Duration | None = None,
    confirm: Confirm = False,
) -> Plan:
    """Run a command on many nodes at once.

    Example: clusterctl exec -n @rack:R02 --dedup -- uname -r

    Args:
        dedup: Show equal answers once, the most common first.
        timeout: Give up on a node after this long.
    """
    require_command(command, "exec -n NODES -- uname -r")
    limit = timeout or ctx.settings.fanout.command_timeout
    remote = Command.of(command, timeout=limit.seconds if limit else None)
    budget = Budget()

    def prepare(admitted: Sequence[str]) -> Work:
        destinations = {node: ctx.ssh.node(node, remote_user(user, root)) for node in admitted}
        gateways = ctx.gateways() if ctx.settings.fanout.gateways else None
        notes = gateways.assign(destinations) if gateways else []
        way = gateways or ctx.ssh

        def step(attempt: Attempt) -> None:
            capture, started = Capture(budget), time.monotonic()
            details = attempt.details
            details.update(exitCode=None)
            try:
                to = destinations[attempt.node]
                details["exitCode"] = way.execute(to, remote, capture.write, attempt.sending)
            finally:
                details.update(stdout=decoded(capture.stdout), stderr=decoded(capture.stderr))
                details["seconds"] = round(time.monotonic() - started, 3)
            capture.refuse_if_truncated()
            if details["exitCode"]:
                raise Failed(f"exit {details['exitCode']}")

        def act(run: "Run") -> None:
            run.each(admitted, step, limit=ctx.settings.fanout.max)

        return Work(act, lambda outcomes: _report(outcomes, dedup=dedup), notes)

    return Plan(f"run {remote.line}", ctx.select(nodes), prepare, ask=confirm, daily=True)


def _report(outcomes: Sequence[Outcome], *, dedup: bool) -> Report:
    return Report(
        [outcome.row() for outcome in outcomes],
        text=lambda: _grouped(outcomes) if dedup else _prefixed(outcomes),
        summary=summary(outcomes),
        exit_code=exit_code(outcomes),
    )


def _lines(outcome: Outcome) -> tuple[str, ...]:
    output = outcome.details.get("stdout", "") + outcome.details.get("stderr", "")
    ending = [] if outcome.ok else [f"[{outcome.status}: {outcome.error}]"]
    return (*output.splitlines(), *ending)


def _prefixed(outcomes: Sequence[Outcome]) -> str:
    return "".join(f"{o.node}: {line}\n" for o in outcomes for line in _lines(o))


def _grouped(outcomes: Sequence[Outcome]) -> str:
    groups = defaultdict(list)
    for outcome in outcomes:
        groups[_lines(outcome)].append(outcome.node)
    return "".join(
        f"--- {fold(nodes)} ({len(nodes)})\n" + "".join(f"{line}\n" for line in lines)
        for lines, nodes in sorted(groups.items(), key=lambda group: -len(group[1]))
    )
