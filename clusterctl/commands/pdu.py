"""`pdu`: the racks' power strips."""

import os
import shlex
import subprocess
from collections import defaultdict
from collections.abc import Sequence
from contextlib import ExitStack

from clusterctl.bmc import pdu
from clusterctl.commands.parameters import Nodes
from clusterctl.context import Context
from clusterctl.nodeset import fold, natural_key
from clusterctl.output.report import Report
from clusterctl.ssh.command import Destination


def list_pdus(ctx: Context, nodes: Nodes = None) -> Report:
    """Show the power strip of each rack, from the nodes' row and rack.

    Example: clusterctl pdu list
    """
    racks = defaultdict(list)
    for node in map(ctx.machines.node, ctx.select(nodes, default_all=True)):
        if node.rack:
            racks[node.attributes.get("row", ""), node.rack].append(node.name)
    settings = ctx.settings.bmc.pdu
    rows = [
        {
            "row": row or None,
            "rack": rack,
            "host": pdu.host(settings, row, rack) if row else None,
            "nodes": fold(racks[row, rack]),
        }
        for row, rack in sorted(racks, key=lambda place: list(map(natural_key, place)))
    ]
    rowless = ", ".join(rack for row, rack in racks if not row)
    note = f"No name for the power strip of {rowless}: the nodes need a row attribute."
    names = [row["host"] for row in rows if row["host"]]
    return Report(rows, names=names, summary=note * bool(rowless))


def shell(ctx: Context, row: str, rack: str, *, command: Sequence[str] = ()) -> Report:
    """Log in to a rack's power strip. What is done there passes no check.

    Example: clusterctl pdu shell A R02
    """
    settings = ctx.settings.bmc.pdu
    host = pdu.host(settings, row, rack)
    login = ctx.secrets.login(settings.credential) if settings.credential else None
    to = Destination(host, login.username if login else settings.user)
    prompts = ("-o", "BatchMode=no", *("-o", "NumberOfPasswordPrompts=1") * bool(login))
    # A power strip's command line is no POSIX shell, and would not understand quoting.
    argv = [*ctx.ssh.openssh_argv(to, *prompts), *command]
    if ctx.consent.dry_run:
        return Report({"host": host, "argv": argv}, text=lambda: shlex.join(argv) + "\n")
    with ExitStack() as stack:
        environment = dict(os.environ)
        if login:
            asked = f"{login.username}@{ctx.ssh.route(to).hostname}"
            environment |= stack.enter_context(pdu.askpass(asked, login.password))
        code = subprocess.run(argv, env=environment, check=False).returncode
    return Report([], text=lambda: "", exit_code=code if code >= 0 else 128 - code)
