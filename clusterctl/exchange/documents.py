"""The configuration documents that say what an import found."""

from typing import Any

from clusterctl.exchange.compact import inventory_spec
from clusterctl.exchange.findings import Findings
from clusterctl.nodes.inventory import Inventory
from clusterctl.nodeset import fold, natural_order


def documents(
    inventory: Inventory, findings: Findings, name: str, site: str | None
) -> list[dict[str, Any]]:
    """They load as they are: a Cluster that has no Site to belong to brings an empty one."""
    specs = {"NodeInventory": inventory_spec(inventory)}
    if sources := _group_sources(findings):
        groups = {"defaultSource": next(iter(sources)), "sources": sources}
        specs["Cluster"] = {"site": site or name, "groups": groups}
        if site is None:
            specs["Site"] = {}
    return [
        {
            "apiVersion": "clusterctl/v1alpha1",
            "kind": kind,
            "metadata": {"name": name},
            "spec": _literal(spec),
        }
        for kind, spec in specs.items()
    ]


def _group_sources(findings: Findings) -> dict[str, Any]:
    sources: dict[str, Any] = {}
    for source, groups in findings.groups.items():
        if static := {name: fold(groups[name]) for name in natural_order(groups) if groups[name]}:
            sources[source] = {"static": static}
    return sources and sources | {key: {"attribute": key} for key in findings.attribute_sources}


def _literal(data: Any) -> Any:
    """A dollar sign must not start a variable when the document is loaded."""
    if isinstance(data, dict):
        return {key: _literal(item) for key, item in data.items()}
    if isinstance(data, list):
        return [_literal(item) for item in data]
    return data.replace("$", "$$")
