"""Nodes and their groups, for Ansible, ClusterShell and genders."""

import json
from collections import defaultdict
from collections.abc import Mapping, Sequence

from clusterctl.exchange.exported import HEADING, Exported, Group
from clusterctl.nodeset import fold

_NOT_AN_IDENTIFIER = r"[^A-Za-z0-9_]|^(?=[0-9])"
_NOT_IN_A_NODE_SET = r"[\s,!&^@:*?\[\]]"
_NOT_IN_GENDERS = r"[\s,=#%&|~()]|-(?=-)"


def ansible(
    exported: Exported, groups: Sequence[Group], logins: Mapping[str, Mapping[str, object]]
) -> str:
    """An inventory for Ansible's YAML plugin. `logins` has each node's connection variables."""
    keys = exported.spellings(exported.attribute_keys(), _NOT_AN_IDENTIFIER)
    lines = ["all:", "  hosts:"]
    for node in exported.nodes:
        variables = {keys[key]: value for key, value in node.attributes.items() if key in keys}
        own = {"address": node.address, "bmc_address": node.bmc_address, "macs": node.macs}
        facts = [*variables.items(), *logins[node.name].items(), *own.items(), ("cid", node.cid)]
        lines.append(f"    {_yaml(node.name)}:")
        lines += {key: f"      {_yaml(key)}: {_yaml(v)}" for key, v in facts if v}.values()
    lines.append("  children:")
    for name, members in _flat(exported, groups, _NOT_AN_IDENTIFIER, ("all", "ungrouped")).items():
        lines += [f"    {_yaml(name)}:", "      hosts:", *(f"        {_yaml(m)}:" for m in members)]
    return HEADING + "\n".join(lines) + "\n"


def _yaml(value: object) -> str:
    text = json.dumps(value, ensure_ascii=False)
    # Ansible would run a value as a template.
    return f"!unsafe {text}" if "{" in text else text


def _flat(
    exported: Exported, groups: Sequence[Group], foreign: str, reserved: Sequence[str] = ()
) -> dict[str, Sequence[str]]:
    """Groups in one name space: SOURCE_NAME, or NAME for those of the default source."""
    references = {f"{g.source}:{g.name}" if g.source else g.name: g.members for g in groups}
    spelled = exported.spellings(references, f"{foreign}|:")
    return {
        f"{name}_" if name in reserved else name: references[reference]
        for reference, name in spelled.items()
    }


def clustershell(exported: Exported, groups: Sequence[Group]) -> str:
    """A file for groups.d. Each source's `all` is what `nodeset -a` and `clush -a` take."""
    by_source: dict[str, dict[str, Sequence[str]]] = defaultdict(dict)
    for group in groups:
        by_source[group.source][group.name] = group.members
    by_source["inventory"].setdefault("all", [node.name for node in exported.nodes])
    lines = []
    for source, spelled_source in exported.spellings(by_source, _NOT_IN_A_NODE_SET).items():
        lines.append(f"{_quoted(spelled_source)}:")
        for name, spelled in exported.spellings(by_source[source], _NOT_IN_A_NODE_SET).items():
            lines.append(f"  {_quoted(spelled)}: {_quoted(fold(by_source[source][name]))}")
    return HEADING + "\n".join(lines) + "\n"


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def genders(exported: Exported, groups: Sequence[Group]) -> str:
    """Attributes become KEY=VALUE, and the other groups attributes without a value."""
    nodes = exported.having("a name without a dot", lambda n: not {".", ":"} & set(n.name))
    keys = exported.spellings(exported.attribute_keys(), _NOT_IN_GENDERS)
    attributes: dict[str, list[str]] = {node.name: [] for node in nodes}
    for key, spelled in keys.items():
        values = exported.spellings((n.attributes.get(key, "") for n in nodes), _NOT_IN_GENDERS)
        for node in nodes:
            if value := values.get(node.attributes.get(key, "")):
                attributes[node.name].append(f"{spelled}={value}")
    for name, members in _flat(exported, groups, _NOT_IN_GENDERS, list(keys.values())).items():
        for member in attributes.keys() & members:
            attributes[member].append(name)
    lines = (f"{name} {','.join(found)}".rstrip() for name, found in attributes.items())
    return HEADING + "".join(f"{line}\n" for line in lines)


def prometheus(exported: Exported, targets: Mapping[str, str | None], port: int | None) -> str:
    """Targets for file_sd_configs, with each node's attributes as labels."""
    keys = exported.spellings(exported.attribute_keys(), f"{_NOT_AN_IDENTIFIER}|^_+")
    entries = []
    for node in exported.having("a BMC", lambda node: targets[node.name]):
        host = str(targets[node.name])
        target = f"[{host}]" if ":" in host and port else host
        labels = {keys[key]: value for key, value in node.attributes.items() if key in keys}
        entry = {
            "targets": [f"{target}:{port}" if port else target],
            "labels": labels | {"node": node.name},
        }
        entries.append(f"  {json.dumps(entry)}")
    return "[\n" + ",\n".join(entries) + "\n]\n"
