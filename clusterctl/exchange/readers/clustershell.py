"""ClusterShell's group files: groups.d/*.yaml, and the flat groups.d/local.cfg.

ClusterShell's own resolver takes an unknown group for an empty one, so ours reads them.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from clusterctl import nodeset, yamlfile
from clusterctl.config.model import nodes as model
from clusterctl.errors import UsageError
from clusterctl.exchange.findings import Findings
from clusterctl.exchange.readers.files import read_text
from clusterctl.nodes.groups import Groups
from clusterctl.nodes.inventory import Inventory, Node
from clusterctl.nodes.machines import Machines
from clusterctl.nodes.naming import Names
from clusterctl.nodes.selection import Selector

_FLAT_SOURCE = "local"


class _Group(NamedTuple):
    place: str
    source: str
    name: str
    expression: str


def read(file: str, findings: Findings) -> None:
    text = read_text(file, errors="replace")
    if re.search(r"^\[.*\]\s*$", text, re.MULTILINE):
        raise UsageError(f"{file}: only says where groups are; name a file of groups.d instead")
    is_yaml = re.search(r"^[ \t]+[^#\s]|^[^#\n]*\{", text, re.MULTILINE)
    groups = [g for g in (_yaml(text, file) if is_yaml else _flat(text, file)) if g.expression]
    names: set[str] = set()
    for group in groups:
        with findings.reading(group.place):
            for _, operand in nodeset.terms(group.expression):
                if not re.search("[@*?]", operand):
                    names.update(findings.add(group.place, operand))
    if findings.problems or not groups:
        return
    selector = _selector(groups, names)
    for group in groups:
        with findings.reading(group.place):
            members = selector.select(f"@{group.source}:{group.name}")
            findings.groups[group.source][group.name].update(members)
    for source in [source for source in findings.groups if is_yaml]:
        _as_attribute(source, file, findings)


def _flat(text: str, file: str) -> Iterator[_Group]:
    for number, line in enumerate(text.split("\n"), 1):
        name, colon, expression = line.partition("#")[0].strip().partition(":")
        if name and not colon:
            raise UsageError(f'{file}:{number}: is not of the form "group: nodes"')
        yield _Group(f"{file}:{number}", _FLAT_SOURCE, name.strip(), expression.strip())


def _yaml(text: str, file: str) -> Iterator[_Group]:
    for document in yamlfile.parse(text.encode(), file):
        for source, groups in document.entries.items():
            if groups.data is not None and not isinstance(groups.data, dict):
                raise UsageError(f'{groups.place}: the source "{source}" does not hold groups')
            for name, value in groups.entries.items():
                parts = [part for part in value.items or [value] if part.data not in (None, [])]
                if not all(isinstance(part.data, str) for part in parts):
                    raise UsageError(f'{value.place}: the group "{name}" is not a node set')
                yield _Group(value.place, source, name, ",".join(part.text() for part in parts))


def _selector(groups: list[_Group], names: set[str]) -> Selector:
    sources: dict[str, dict[str, str]] = {}
    for group in groups:
        static = sources.setdefault(group.source, {})
        static[group.name] = ",".join(filter(None, (static.get(group.name), group.expression)))
    for static in sources.values():
        static["*"] = static.get("all") or ",".join(f"@{name}" for name in static)
    settings = model.Groups(sources={s: model.GroupSource(static=sources[s]) for s in sources})
    inventory = Inventory({name: Node(name) for name in names})
    machines = Machines(inventory, lambda: Names(model.Naming(), {}))
    return Selector(machines, Groups(inventory, lambda: settings, {}))


def _as_attribute(source: str, file: str, findings: Findings) -> None:
    """A source that puts each node in one group is an attribute, selected in the same words."""
    groups = findings.groups[source]
    overlap = sum(map(len, groups.values())) > len(set().union(*groups.values()))
    if overlap or not findings.can_hold(source):
        return
    for name, members in findings.groups.pop(source).items():
        if members:
            findings.add(file, nodeset.fold(members), [(source, name)])
    findings.attribute_sources.append(source)
