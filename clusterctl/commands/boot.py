"""`boot` and `boot grub`: what nodes get when they boot from the network."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from clusterctl.commands.logs import Lines, log_report
from clusterctl.commands.parameters import Nodes
from clusterctl.context import Context
from clusterctl.errors import ConfigError, Status
from clusterctl.output.report import Report
from clusterctl.runs.outcome import Outcome, per_node
from clusterctl.runs.plan import Plan, Work

if TYPE_CHECKING:
    from clusterctl.provision.boot.server import BootServer, Change
    from clusterctl.runs.run import Run

BootPath = Annotated[
    str | None, Parameter(help="Boot this file of the boot server, whatever the rules say.")
]
_COLUMNS = ("link", "armed", "bootPath", "persistent")


def set_boot(
    ctx: Context, nodes: Nodes = None, *, boot_path: BootPath = None, persistent: bool = False
) -> Plan:
    """Arm nodes: give them their boot path at their next network boot.

    Example: clusterctl boot set -n @rack:R02

    Args:
        persistent: Keep a pxesrv link after its first use.
    """
    return _arm(ctx, "boot set", ctx.provisioning.boot, nodes, boot_path, persistent)


def unset(ctx: Context, nodes: Nodes = None) -> Plan:
    """Disarm nodes, so that a network boot no longer gets a boot path.

    Example: clusterctl boot unset -n @rack:R02
    """
    server = ctx.provisioning.boot
    return _plan("boot unset", server, ctx.select(nodes), server.plan_disarming)


def status(ctx: Context, nodes: Nodes = None) -> Report:
    """Show what nodes are armed with. Without -n: every armed node.

    Example: clusterctl boot status -n @rack:R02
    """
    return _status(ctx, ctx.provisioning.boot, nodes)


def list_scripts(ctx: Context) -> Report:
    """List the boot paths that the server has.

    Example: clusterctl boot list
    """
    paths = ctx.provisioning.boot.scripts()
    return Report([{"bootPath": path} for path in paths], names=paths)


def log(ctx: Context, nodes: Nodes = None, *, lines: Lines = 50) -> Report:
    """Show the end of the boot server's log, or its lines about some nodes.

    Example: clusterctl boot log -n exe0007
    """
    return _log(ctx, ctx.provisioning.boot, nodes, lines)


def sync(ctx: Context) -> Plan:
    """Bring the boot scripts up to date with a git pull on the server.

    Example: clusterctl boot sync
    """
    from clusterctl.provision.boot.checkout import Checkout

    services, server = ctx.settings.services, ctx.provisioning.boot
    is_http = server.layout.service == "http"
    path = (is_http and services.http.repo_path) or services.pxesrv.repo_path
    if not path:
        raise ConfigError(f"services.{'http' if is_http else 'pxesrv'}.repoPath is not set")
    checkout = Checkout(server.host, path)

    def prepare(_: Sequence[str]) -> Work:
        before = checkout.revision()

        def act(_: "Run") -> Report:
            after = checkout.pull()
            return Report(
                {"path": path, "before": before, "after": after, "changed": after != before}
            )

        return Work(act, notes=[f"It is at {before}."])

    return Plan(f"git pull in {path} on {server.host.name}", (), prepare)


def grub_show(ctx: Context, nodes: Nodes = None) -> Report:
    """Show the name of each node's GRUB link, and where it points if it exists.

    Example: clusterctl boot grub show -n exe0007
    """
    return _status(ctx, ctx.provisioning.grub, nodes)


def grub_set(ctx: Context, nodes: Nodes = None, *, boot_path: BootPath = None) -> Plan:
    """Link nodes to a GRUB configuration, until they are unset.

    Example: clusterctl boot grub set -n exe0007 --boot-path install-el9.cfg
    """
    return _arm(ctx, "boot grub set", ctx.provisioning.grub, nodes, boot_path, False)


def grub_unset(ctx: Context, nodes: Nodes = None) -> Plan:
    """Remove the GRUB links of nodes.

    Example: clusterctl boot grub unset -n exe0007
    """
    server = ctx.provisioning.grub
    return _plan("boot grub unset", server, ctx.select(nodes), server.plan_disarming)


def grub_log(ctx: Context, nodes: Nodes = None, *, lines: Lines = 50) -> Report:
    """Show the end of the TFTP server's log, or its lines about some nodes.

    Example: clusterctl boot grub log -n exe0007
    """
    return _log(ctx, ctx.provisioning.grub, nodes, lines)


def _arm(
    ctx: Context,
    action: str,
    server: "BootServer",
    nodes: str | None,
    boot_path: str | None,
    persistent: bool,
) -> Plan:
    def changes(admitted: Sequence[str]) -> dict[str, "Change"]:
        rules = ctx.provisioning.rules
        return server.plan_arming(admitted, lambda node: rules.choice(node, boot_path, persistent))

    # An armed node is wiped by its next boot, so the hosts of roles are protected.
    return _plan(action, server, ctx.select(nodes), changes, takes_down=True)


def _plan(
    action: str,
    server: "BootServer",
    nodes: Sequence[str],
    plan_changes: Callable[[Sequence[str]], dict[str, "Change"]],
    *,
    takes_down: bool = False,
) -> Plan:
    from clusterctl.provision.boot.changes import carry_out, preview

    def prepare(admitted: Sequence[str]) -> Work:
        changes = plan_changes(admitted)
        view = per_node(*_COLUMNS, "changed")
        return Work(lambda run: carry_out(server, changes, run), view, preview(changes))

    return Plan(action, nodes, prepare, takes_down=takes_down)


def _status(ctx: Context, server: "BootServer", nodes: str | None) -> Report:
    from clusterctl.provision.addresses import Gap
    from clusterctl.provision.boot.changes import details

    if not (selected := ctx.select_if_given(nodes)):
        armed = server.armed(ctx.machines.inventory.nodes)
        rows = [{"node": node, **details(server, node, own)} for node, own in armed.items()]
        strays = server.armed_entries() - {slot.name for own in armed.values() for slot in own}
        summary = "" if rows else "No node is armed."
        if strays:
            summary = f"Armed, for no machine of the inventory: {', '.join(sorted(strays))}"
        return Report(rows, ("node", *_COLUMNS), summary=summary)
    slots = server.read()

    def outcome(node: str) -> Outcome:
        try:
            return Outcome(node, Status.OK, None, details(server, node, slots(node)))
        except Gap as gap:
            return Outcome(node, Status.FAILED, str(gap))

    return per_node(*_COLUMNS)([outcome(node) for node in selected])


def _log(ctx: Context, server: "BootServer", nodes: str | None, lines: int) -> Report:
    from clusterctl.provision.addresses import for_each

    def words(node: str) -> set[str]:
        return {*server.names(node), node, ctx.machines.node(node).address or node}

    by_node = for_each(ctx.select_if_given(nodes) or (), words)
    wanted = set[str]().union(*by_node.values()) or None
    return log_report(server.host, server.layout.log_path, lines, wanted)
