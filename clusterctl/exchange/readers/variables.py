"""Hosts with variables whose names a site chose for another tool, and cannot simply change."""

from collections import Counter
from collections.abc import Mapping

from clusterctl.exchange.findings import Findings
from clusterctl.exchange.labels import field_called, fits
from clusterctl.nodeset import ip_address

Hosts = Mapping[str, Mapping[str, str]]


def add_hosts(file: str, hosts: Hosts, findings: Findings) -> dict[str, list[str]]:
    """Record the hosts, and return the names of each."""
    plain = _lookalikes(hosts)
    for label in sorted(plain):
        if label in ("rack", "level"):
            findings.leave_out(label, "they are not a place in a rack")
        else:
            findings.notes.append(f"{label} is kept as an attribute, not as {field_called(label)}.")
    names = {}
    for host, variables in hosts.items():
        facts = [f for f in variables.items() if f[0] not in plain & {"rack", "level"}]
        with findings.reading(place := f"{file} ({host})"):
            names[host] = findings.add(place, host, facts, plain=plain)
    return names


def _lookalikes(hosts: Hosts) -> set[str]:
    """Labels that only sound like a field: ipmi=true, bmc=idrac9, unit=physics, a second ip."""
    plain = set()
    shared = Counter(fact for variables in hosts.values() for fact in variables.items())
    for (label, text), count in shared.items():
        field = field_called(label)
        is_a_kind = field == "bmcAddress" and count > 1 and not ip_address(text)
        if field and text and (is_a_kind or not fits(field, text)):
            plain.add(label)
    for variables in hosts.values():
        first: dict[str, str] = {}
        for label, text in variables.items():
            field = None if label in plain else field_called(label)
            if field and field != "macs" and text and first.setdefault(field, text) != text:
                plain.add(label)
    # A mistyped MAC is a mistake to report: nothing else is called so.
    return {label for label in plain if field_called(label) != "macs"}
