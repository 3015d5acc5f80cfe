"""`dhcp`: what the DHCP server knows, logs and sees."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from clusterctl.commands.logs import Lines, log_report
from clusterctl.commands.marks import in_person
from clusterctl.commands.parameters import Nodes, Root
from clusterctl.context import Context
from clusterctl.duration import Duration
from clusterctl.errors import Failed, Status, UsageError
from clusterctl.output.report import Report, Row
from clusterctl.output.text import decoded
from clusterctl.provision.addresses import Addresses, Gap, for_each
from clusterctl.runs.outcome import Outcome, per_node

if TYPE_CHECKING:
    from clusterctl.provision.dhcp.declaration import Declaration
    from clusterctl.ssh.command import Stream

_COLUMNS = ("name", "address", "macs", "filename", "source")
# The default log is the whole system's, where other programs name nodes too.
_SERVERS = r"(^| )(dhcpd|dnsmasq-dhcp|dnsmasq-tftp)(\[[0-9]+\])?: "
_A_MINUTE = Duration("60s")


def hosts(ctx: Context, nodes: Nodes = None, *, refresh: bool = False) -> Report:
    """List the host declarations, or check those of some nodes against the inventory.

    Example: clusterctl dhcp hosts -n @rack:R02

    Args:
        refresh: Read the server's files even if a recent copy is at hand.
    """
    selected = ctx.select_if_given(nodes)
    declarations = _declarations(ctx, refresh)
    if not selected:
        return Report([_row(each) for each in declarations], _COLUMNS)
    addresses = Addresses(ctx.machines, lambda: declarations)
    return per_node(*_COLUMNS[1:])([_checked(node, addresses) for node in selected])


def _declarations(ctx: Context, refresh: bool) -> Sequence["Declaration"]:
    server = ctx.provisioning.dhcp
    if refresh or not (copy := server.recent_copy()):
        return server.declarations
    ctx.console.note(f"From a copy made {copy[0]:.0f} s ago; --refresh reads the server again.")
    return copy[1]


def _row(declaration: "Declaration") -> Row:
    return {
        "name": declaration.name,
        "address": ",".join(declaration.addresses),
        "macs": list(declaration.macs),
        "filename": declaration.filename,
        "nextServer": declaration.next_server,
        "source": declaration.source,
    }


def _checked(node: str, addresses: Addresses) -> Outcome:
    declared = addresses.candidates(node)
    problems = "; ".join(dict.fromkeys(addresses.problems(node)))
    details = _row(declared[0]) if len(declared) == 1 else {}
    return Outcome(node, Status.FAILED if problems else Status.OK, problems or None, details)


@in_person
def config(ctx: Context, nodes: Nodes = None) -> Report:
    """Print the server's configuration with all that it includes, or some nodes' declarations.

    Example: clusterctl dhcp config -n exe0007
    """
    server = ctx.provisioning.dhcp
    if selected := ctx.select_if_given(nodes):
        addresses = Addresses(ctx.machines, lambda: server.declarations)

        def declared(node: str) -> list[Row]:
            if not (found := addresses.candidates(node)):
                raise Gap("no declaration is named after it")
            return [{"node": node, "source": each.source, "text": each.text} for each in found]

        rows = [row for own in for_each(selected, declared).values() for row in own]
    else:
        rows = [{"source": path, "text": text} for path, text in server.files().items()]
    texts = (f"# {row['source']}\n{row['text'].rstrip()}\n" for row in rows)
    return Report(rows, text=lambda: "".join(texts).replace("\r\n", "\n"))


def log(ctx: Context, nodes: Nodes = None, *, lines: Lines = 50) -> Report:
    """Show the end of the server's log, or its lines about some nodes.

    Example: clusterctl dhcp log -n exe0007
    """
    settings, provisioning = ctx.settings.services.dhcp, ctx.provisioning
    host = provisioning.dhcp.host
    selected = ctx.select_if_given(nodes) or ()
    words = {word for node in selected for word in provisioning.addresses.log_words(node)}
    return log_report(host, settings.log_path, lines, words or None, _SERVERS)


@in_person
def capture(
    ctx: Context,
    nodes: Nodes = None,
    *,
    duration: Duration = _A_MINUTE,
    count: int = 0,
    interface: str | None = None,
    root: Root = False,
) -> Report:
    """Watch DHCP packets on the server, all of them or those of some nodes.

    Example: clusterctl dhcp capture -n exe0007 --duration 5m

    Args:
        duration: Stop after this long.
        count: Stop after this many packets.
        interface: Listen here, not on services.dhcp.interface.
    """
    from clusterctl.provision.dhcp.capture import capture_argv
    from clusterctl.provision.service_host import ServiceHost
    from clusterctl.ssh.capture import Capture
    from clusterctl.ssh.command import Command, Completed

    if count < 0 or not duration.seconds:
        raise UsageError("--count and --duration must be greater than zero")
    settings = ctx.settings.services.dhcp
    host = ServiceHost(ctx.ssh, "dhcp", settings.role, "root" if root else None)
    by_node = for_each(ctx.select_if_given(nodes) or (), ctx.provisioning.addresses.macs)
    macs = [mac for own in by_node.values() for mac in own]
    argv = capture_argv(interface or settings.interface, macs, duration.seconds, count)
    seen = Capture()

    def sink(stream: "Stream", chunk: bytes) -> None:
        seen.write(stream, chunk)
        if ctx.console.live:
            ctx.console.show(decoded(chunk), error=stream == "stderr")

    code = ctx.ssh.execute(host.destination, Command.of(argv, timeout=duration.seconds + 30), sink)
    seen.refuse_if_truncated()
    text = Completed(code, bytes(seen.stdout), bytes(seen.stderr)).checked(
        f"tcpdump on {host.name}"
    )
    if not text.strip():
        raise Failed(f"no DHCP packet was seen on {host.name} in {duration}")
    return Report([{"line": line} for line in text.strip().splitlines()], text=lambda: "")
