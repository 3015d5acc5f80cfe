"""`import`: turn another tool's list of nodes into an inventory."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from clusterctl.commands.marks import in_person
from clusterctl.context import Context
from clusterctl.nodeset import fold
from clusterctl.output.report import Report
from clusterctl.output.text import counted

if TYPE_CHECKING:
    from clusterctl.exchange.findings import Findings

File = Annotated[str, Parameter(help="The file to read.", allow_leading_hyphen=True)]
Name = Annotated[str, Parameter(help="The name of the documents.")]
Site = Annotated[
    str | None, Parameter(help="The Site that a Cluster belongs to. Default: print an empty one.")
]


@in_person
def csv(
    ctx: Context,
    file: File,
    /,
    *,
    name: Name = "imported",
    node_column: str | None = None,
    encoding: str | None = None,
) -> Report:
    """Print the inventory of a rack spreadsheet. Unknown columns become attributes.

    Example: clusterctl import csv racks.csv > nodes.yaml

    Args:
        node_column: The heading of the nodes. Default: node, name, host or hostname.
        encoding: Such as cp1252, for Excel's plain CSV. Default: UTF-8 or UTF-16.
    """
    from clusterctl.exchange.readers.spreadsheet import read

    return _imported(
        ctx, partial(read, node_column=node_column, encoding=encoding), file, name, None
    )


@in_person
def genders(ctx: Context, file: File, /, *, name: Name = "imported", site: Site = None) -> Report:
    """Print the inventory of a genders file. Needs nodeattr.

    Example: clusterctl import genders /etc/genders > nodes.yaml
    """
    from clusterctl.exchange.readers.genders import read

    return _imported(ctx, read, file, name, site)


@in_person
def clustershell(
    ctx: Context, file: File, /, *, name: Name = "imported", site: Site = None
) -> Report:
    """Print the inventory of a ClusterShell group file, YAML or flat.

    Example: clusterctl import clustershell /etc/clustershell/groups.d/local.cfg > nodes.yaml
    """
    from clusterctl.exchange.readers.clustershell import read

    return _imported(ctx, read, file, name, site)


@in_person
def ansible(ctx: Context, file: File, /, *, name: Name = "imported", site: Site = None) -> Report:
    """Print the inventory of an Ansible inventory file or directory. Needs ansible-inventory.

    Example: clusterctl import ansible hosts.ini > nodes.yaml
    """
    from clusterctl.exchange.readers.ansible import read

    return _imported(ctx, read, file, name, site)


@in_person
def slurm(ctx: Context, file: File, /, *, name: Name = "imported", site: Site = None) -> Report:
    """Print the inventory of a slurm.conf, with its partitions and features as groups.

    Example: clusterctl import slurm /etc/slurm/slurm.conf > nodes.yaml
    """
    from clusterctl.exchange.readers.slurm import read

    return _imported(ctx, read, file, name, site)


def _imported(
    ctx: Context, read: Callable[[str, "Findings"], None], file: str, name: str, site: str | None
) -> Report:
    from clusterctl.exchange.documents import documents
    from clusterctl.exchange.findings import Findings
    from clusterctl.output.yaml_text import yaml_text

    findings = Findings()
    read(file, findings)
    inventory = findings.inventory(file)
    for source, groups in findings.groups.items():
        if "all" in groups and (outside := inventory.nodes.keys() - groups["all"]):
            findings.notes.append(f"@{source}:all takes the name @all, and lacks {fold(outside)}.")
    for note in findings.all_notes():
        ctx.console.warn(note)
    found = documents(inventory, findings, name, site)
    summary = f"Imported {counted(len(inventory.nodes), 'node')}."
    if len(found) > 1:
        summary += " The groups are in a Cluster; if you have one already, move them into it."
    return Report(
        found,
        text=lambda: "---\n".join(map(yaml_text, found)),
        names=list(inventory.nodes),
        summary=summary,
    )
