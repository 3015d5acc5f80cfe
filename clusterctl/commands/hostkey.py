"""`hostkey`: the file that vouches for the site's hosts."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import Annotated

from cyclopts import Parameter
from msgspec.structs import replace

from clusterctl.commands.marks import in_person
from clusterctl.commands.parameters import Nodes
from clusterctl.context import Context
from clusterctl.errors import Failed, Status
from clusterctl.nodeset import fold
from clusterctl.output.report import Report, Row
from clusterctl.output.table import table
from clusterctl.runs.fanout import Attempt, Step, fan_out
from clusterctl.runs.outcome import Outcome, View, per_node
from clusterctl.runs.plan import Plan, Work
from clusterctl.runs.run import Run
from clusterctl.ssh.command import Destination
from clusterctl.ssh.host_key_check import KeysOnFile
from clusterctl.ssh.known_hosts import Entry, HostKey

Roles = Annotated[
    tuple[str, ...], Parameter(name="--role", help="The host of this role. Repeatable.")
]
_Hosts = Mapping[str, Destination]

_COMPLAINTS = {
    "revoked": "it offers a key that is revoked",
    "changed": "its key is not the one on file",
    "unlisted": "no key is on file for it",
}


@in_person
def list_keys(ctx: Context, nodes: Nodes = None, *, role: Roles = ()) -> Report:
    """Show the keys on file: all of them, or those that speak for some hosts.

    Example: clusterctl hostkey list -n @rack:R02
    """
    on_file = KeysOnFile()
    if not role and nodes is None and ctx.expression(None) is None:
        entries = on_file.known(ctx.ssh.route(Destination("any-host.invalid"))).entries
        return Report([_entry_row(entry) for entry in entries])
    hosts = _hosts(ctx, nodes, role)
    found = {name: on_file.entries(ctx.ssh.route(to)) for name, to in hosts.items()}
    missing = [name for name in hosts if not found[name]]
    return Report(
        [{"node": name, **_entry_row(entry)} for name in hosts for entry in found[name]],
        summary=f"No key is on file for {fold(missing)}" if missing else "",
    )


def scan(ctx: Context, nodes: Nodes = None, *, role: Roles = ()) -> Report:
    """Show the keys that hosts offer, without logging in or changing anything.

    Example: clusterctl hostkey scan -n @rack:R02
    """
    hosts = _hosts(ctx, nodes, role)
    return _read(ctx, hosts, _Scan(ctx, hosts).step, _row_per_key)


def verify(ctx: Context, nodes: Nodes = None, *, role: Roles = ()) -> Report:
    """Check that hosts offer the keys that are on file.

    Example: clusterctl hostkey verify -n @rack:R02
    """
    hosts = _hosts(ctx, nodes, role)
    found = _Scan(ctx, hosts)

    def step(attempt: Attempt) -> None:
        found.step(attempt)
        to, verdict = hosts[attempt.node], attempt.details["verdict"]
        certifiable = (
            verdict in ("changed", "unlisted") and ctx.settings.ssh.strict_host_key_checking
        )
        if certifiable and found.on_file.has_authority(ctx.ssh.route(to)):
            # Only a login shows whether ssh accepts the host's certificate.
            ctx.ssh.run(to, ["true"])
            attempt.details["verdict"] = "trusted"
        elif verdict != "trusted":
            raise Failed(_COMPLAINTS[verdict])

    return _read(ctx, hosts, step, per_node("verdict"))


def refresh(ctx: Context, nodes: Nodes = None, *, role: Roles = ()) -> Plan:
    """Trust the keys that hosts offer now, in place of those on file.

    The preview shows each new fingerprint. Exactly those keys are written.

    Example: clusterctl hostkey refresh -n exe0001 --dry-run
    """

    def prepare(hosts: _Hosts) -> Work:
        found = _Scan(ctx, hosts)
        most = ctx.settings.fanout.max
        scanned = fan_out(list(hosts), found.acceptable, limit=most, console=ctx.console)
        new = {o.node: found.keys[o.node] for o in scanned if o.ok and found.differs(o)}

        def act(run: Run) -> None:
            changed = ctx.host_keys().record({hosts[name]: keys for name, keys in new.items()})
            for outcome in scanned:
                details = outcome.details | {"changed": hosts[outcome.node] in changed}
                details["was"] = details.pop("verdict", None)
                run.record(replace(outcome, details=details))

        return Work(act, per_node("was", "changed"), _refresh_notes(scanned, new))

    return _plan(ctx, "trust the host keys that are offered now", nodes, role, prepare)


def remove(ctx: Context, nodes: Nodes = None, *, role: Roles = ()) -> Plan:
    """Take hosts' keys out of the file. Patterns, markers and comments stay.

    Example: clusterctl hostkey remove -n exe0001 --dry-run
    """

    def prepare(hosts: _Hosts) -> Work:
        def act(run: Run) -> None:
            changed, left = ctx.host_keys().forget(hosts.values()), KeysOnFile()
            for name, to in hosts.items():
                places = ", ".join(entry.place for entry in left.vouching(ctx.ssh.route(to)))
                error = f"{places} still vouches for it; edit that by hand" if places else None
                status = Status.FAILED if error else Status.OK
                run.record(Outcome(name, status, error, {"changed": to in changed}))

        return Work(act, per_node("changed"))

    return _plan(ctx, "remove host keys", nodes, role, prepare)


def _hosts(ctx: Context, nodes: str | None, roles: Sequence[str]) -> dict[str, Destination]:
    selected = [] if roles and nodes is None else ctx.select(nodes)
    hosts = {node: ctx.ssh.node(node) for node in selected}
    for to in map(ctx.ssh.role, roles):
        name = ctx.machines.canonical(to.host)
        # One machine may be on file under two names, or two ports.
        hosts[to.role if name in hosts else name] = to
    return hosts


def _read(ctx: Context, hosts: _Hosts, step: Step, view: View) -> Report:
    def act(run: Run) -> None:
        run.each(list(hosts), step, limit=ctx.settings.fanout.max)

    return ctx.read(list(hosts), Work(act, view))


def _plan(
    ctx: Context,
    action: str,
    nodes: str | None,
    roles: Sequence[str],
    prepare: Callable[[_Hosts], Work],
) -> Plan:
    hosts = _hosts(ctx, nodes, roles)
    of_roles = [name for name, to in hosts.items() if to.role]
    # A role's host need not be in the inventory, but it can be protected.
    exempt = set(of_roles) - set(ctx.protection.protected(of_roles, with_roles=False)[0])

    def prepare_admitted(admitted: Sequence[str]) -> Work:
        chosen = {name: hosts[name] for name in (*admitted, *sorted(exempt))}
        files = ctx.host_keys().check(chosen.values())
        work = prepare(chosen)
        return replace(work, notes=[f"File:    {', '.join(files)}", *work.notes])

    whose = f" (roles: {', '.join(roles)})" if roles else ""
    return Plan(action + whose, [name for name in hosts if name not in exempt], prepare_admitted)


class _Scan:
    def __init__(self, ctx: Context, hosts: _Hosts) -> None:
        self._ssh = ctx.ssh
        self._hosts = hosts
        self._routes = {name: ctx.ssh.route(to) for name, to in hosts.items()}
        self.on_file = KeysOnFile()
        self.keys: dict[str, list[HostKey]] = {}
        # A damaged file stops the command, and not each host.
        for route in self._routes.values():
            self.on_file.known(route)

    def step(self, attempt: Attempt) -> None:
        keys = self.keys[attempt.node] = self._ssh.offered_keys(self._hosts[attempt.node])
        attempt.details["verdict"] = self.on_file.verdict(self._routes[attempt.node], keys)
        attempt.details["keys"] = [_key_row(key) | {"key": key.text} for key in keys]

    def acceptable(self, attempt: Attempt) -> None:
        self.step(attempt)
        if attempt.details["verdict"] == "revoked":
            raise Failed(_COMPLAINTS["revoked"])

    def differs(self, outcome: Outcome) -> bool:
        own = self.on_file.own(self._routes[outcome.node])
        stale = any(entry.key not in self.keys[outcome.node] for entry in own)
        return stale or outcome.details["verdict"] != "trusted"


def _refresh_notes(scanned: Sequence[Outcome], new: Mapping[str, Sequence[HostKey]]) -> list[str]:
    lines = defaultdict(list)
    for outcome in scanned:
        if outcome.node in new:
            news = "NEW" if outcome.details["verdict"] == "unlisted" else "REPLACED by"
            for key in new[outcome.node]:
                lines[f"{news} {key.kind} {key.fingerprint}"].append(outcome.node)
        else:
            lines[f"left as it is: {outcome.error or 'its key is on file'}"].append(outcome.node)
    return [f"{fold(names)}: {line}" for line, names in lines.items()]


def _row_per_key(outcomes: Sequence[Outcome]) -> Report:
    rows = [o.row() | key for o in outcomes for key in o.details.get("keys", [{}])]
    columns = ("node", "status", "verdict", "type", "fingerprint", "error")
    return replace(per_node()(outcomes), columns=(), text=lambda: table(rows, columns))


def _key_row(key: HostKey) -> Row:
    return {"type": key.kind, "fingerprint": key.fingerprint}


def _entry_row(entry: Entry) -> Row:
    hosts = "(hashed)" if entry.hashed else entry.hosts
    marker = entry.key.marker.removeprefix("@") or None
    return {"hosts": hosts, "marker": marker, **_key_row(entry.key), "source": entry.place}
