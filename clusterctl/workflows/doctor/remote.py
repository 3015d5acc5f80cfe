"""The checks that log in to the roles' hosts. They change nothing."""

import re
from collections.abc import Iterator, Sequence

from clusterctl.context import Context
from clusterctl.errors import ClusterctlError, Status
from clusterctl.nodeset import fold
from clusterctl.output.text import counted
from clusterctl.runs.fanout import Attempt, fan_out
from clusterctl.slurm.controller import TO_SEE_JOBS
from clusterctl.workflows.doctor.findings import Finding
from clusterctl.workflows.doctor.needs import Need

_OLDEST_TESTED_SLURM = (22, 5)
_PROBE = """
program() { [ -n "$(command -v "$1")" ]; }
tool() { program "$1" || [ -x "/usr/sbin/$1" ] || [ -x "/sbin/$1" ]; }
readable() { [ -r "$1" ]; }
writable() { [ -w "$1" ]; }
number=0
while [ $# -gt 0 ]; do
    if "$1" "$2"; then echo "has $number"; fi
    number=$((number + 1))
    shift 2
done
"""


def roles(ctx: Context, wanted: Sequence[Need]) -> Iterator[Finding]:
    """One login to each role's host, all at once. Slurm is asked if its host answers."""
    ssh, settings = ctx.ssh, ctx.settings

    def probe(attempt: Attempt) -> None:
        own = [need for need in wanted if need.role == attempt.node]
        argv = ["sh", "-c", _PROBE, "sh", *(word for n in own for word in (n.kind, n.name))]
        lines = ssh.run(ssh.role(attempt.node), argv).checked("sh").splitlines()
        attempt.details["found"] = [need.finding(f"has {i}" in lines) for i, need in enumerate(own)]

    limit = settings.fanout.max
    for outcome in fan_out(list(settings.hosts), probe, limit=limit, console=ctx.console):
        role, host = outcome.node, settings.hosts[outcome.node].host
        if not outcome.ok:
            fix = f"correct hosts.{role}, or find the cause with: clusterctl login {role}"
            lost = outcome.status is Status.UNREACHABLE
            yield Finding(
                role, f"{host}: {outcome.error}", "unreachable" if lost else "failed", fix
            )
            continue
        yield Finding(role, f"{host} lets you in")
        yield from outcome.details["found"]
        if role == settings.slurm.role:
            yield from _slurm(ctx)


def _slurm(ctx: Context) -> Iterator[Finding]:
    slurm = ctx.slurm
    try:
        states, exempt, hidden = slurm.states(), slurm.exempt, slurm.hidden_jobs
        version = slurm.clients.read(["sinfo", "--version"])[0].strip()
    except ClusterctlError as error:
        fix = "make sinfo work on that host; until then, commands that end jobs are refused"
        yield Finding("Slurm", str(error), "failed", fix)
        return
    yield Finding("Slurm", f"{version}, with {counted(len(states), 'node')}")
    if tuple(map(int, re.findall("[0-9]+", version))) < _OLDEST_TESTED_SLURM:
        yield Finding("Slurm", "older than any that is tested", "warning", "use 22.05 or later")
    if hidden and ctx.checks_jobs:
        yield Finding("Slurm", hidden, "failed", TO_SEE_JOBS)
    inventory = ctx.machines.inventory.nodes
    if missing := fold(node for node in inventory if node not in states and node not in exempt):
        fix = "list them in slurm.exempt if they run no jobs; the job check refuses them"
        yield Finding("Slurm", f"does not report {missing}", "warning", fix)
    if inventory and (unknown := fold(node for node in states if node not in inventory)):
        fix = "add them to the inventory; changes to them are refused"
        yield Finding("Slurm", f"has nodes that the inventory lacks: {unknown}", "warning", fix)
    yield _accounting(ctx)


def _accounting(ctx: Context) -> Finding:
    try:
        names = [row["name"] for row in ctx.slurm.accounting.accounts()]
    except ClusterctlError as error:
        fix = "start slurmdbd; only slurm account, slurm user and slurm job history need it"
        return Finding("Slurm accounting", str(error), "warning", fix)
    if (default := ctx.settings.slurm.default_account.lower()) and default not in names:
        fix = f"correct slurm.defaultAccount, or run: clusterctl slurm account add {default}"
        return Finding("Slurm accounting", f'there is no account "{default}"', "warning", fix)
    return Finding("Slurm accounting", counted(len(names), "account"))


def protected_hosts(ctx: Context) -> Iterator[Finding]:
    """Entries may name groups that only a remote source knows."""
    if entries := ctx.settings.safety.protected_hosts:
        _, broken = ctx.protection.protected([], with_roles=False)
        for why in broken:
            fix = "correct safety.protectedHosts; until then, every change is refused"
            yield Finding("protected hosts", why, "failed", fix)
        if not broken:
            yield Finding("protected hosts", ", ".join(entries))
