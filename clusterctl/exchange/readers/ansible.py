"""An Ansible inventory, as ansible-inventory reads it."""

import json
import os
from collections.abc import Iterator
from typing import Any

from clusterctl.exchange.findings import Findings
from clusterctl.exchange.labels import field_called
from clusterctl.exchange.readers.files import ask_tool
from clusterctl.exchange.readers.variables import add_hosts
from clusterctl.nodeset import ip_address

_VARIABLES = {
    # Without these, a file with a mistake is an empty inventory, and an executable one is run.
    "ANSIBLE_INVENTORY_ANY_UNPARSED_IS_FAILED": "true",
    "ANSIBLE_INVENTORY_UNPARSED_FAILED": "true",
    "ANSIBLE_INVENTORY_ENABLED": "yaml,ini,toml",
    "ANSIBLE_INVENTORY_EXPORT": "false",
    "ANSIBLE_VERBOSITY": "0",
    "ANSIBLE_NOCOLOR": "true",
}
_THIS_MACHINE = ("localhost", "localhost.localdomain", "127.0.0.1", "::1")


def read(file: str, findings: Findings) -> None:
    os.stat(file)
    argv = ["ansible-inventory", "--list", "--inventory", os.path.abspath(file)]
    printed = ask_tool(argv, file, package="ansible-core", variables=_VARIABLES)
    groups = json.loads(printed, object_hook=lambda found: found.get("__ansible_unsafe", found))
    variables = groups.pop("_meta")["hostvars"]
    hosts = {}
    for host in _hosts(groups, "all"):
        if host.lower() in _THIS_MACHINE:
            findings.leave_out(host, "they mean the workstation")
        else:
            facts = _facts(host, variables.get(host, {}), findings)
            # The address that Ansible connects to wins over a variable such as ip.
            hosts[host] = dict(sorted(facts, key=lambda fact: fact[0] == "address", reverse=True))
    names = add_hosts(file, hosts, findings)
    for group in groups.keys() - {"all", "ungrouped"}:
        members = (name for host in _hosts(groups, group) for name in names.get(host, ()))
        findings.groups["ansible"][group].update(members)


def _hosts(groups: dict[str, Any], top: str) -> list[str]:
    reached = [top]
    for group in reached:
        reached += [g for g in groups.get(group, {}).get("children", ()) if g not in reached]
    return list(dict.fromkeys(h for g in reached for h in groups.get(g, {}).get("hosts", ())))


def _facts(host: str, variables: dict[str, Any], findings: Findings) -> Iterator[tuple[str, str]]:
    for key, value in variables.items():
        if isinstance(value, list) and field_called(key) == "macs":
            value = ",".join(map(str, value))
        text = json.dumps(value) if isinstance(value, int | float) else value or ""
        if not isinstance(text, str) or "{{" in text or "{%" in text:
            findings.leave_out(key, "they are lists, mappings, templates or encrypted")
        elif key in ("ansible_host", "ansible_ssh_host") and ip_address(text):
            findings.notes.append("To reach nodes by their address, set ssh.connectBy: address.")
            yield "address", text
        elif key in ("ansible_host", "ansible_ssh_host") and text.lower() != host.lower():
            findings.notes.append(
                "Some hosts have another host name, which is kept as the attribute ansible_host."
                " clusterctl does not connect to it: write naming.rules that give the same names."
            )
            yield "ansible_host", text
        elif key.startswith("ansible_"):
            findings.leave_out(key, "they are Ansible's own settings")
        else:
            yield key, text
