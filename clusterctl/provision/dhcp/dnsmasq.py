"""dnsmasq's `dhcp-host` lines, whose fields come in any order and are told apart by their form."""

import re

from clusterctl.nodes.identifiers import mac_address
from clusterctl.provision.dhcp.declaration import Declaration, Entry, Include

_BEFORE_COMMENT = re.compile(r'(?:"[^"]*"|[^#]|(?<=\S)#)*+')
_IPV4 = re.compile(r"[0-9]+(\.[0-9]+){3}")
_NOT_A_NAME = re.compile(r"|.*[:\[].*|[0-9]+[smhdwSMHDW]?|infinite")
_FILES = ("conf-file", "conf-dir")
_HOST_FILES = ("dhcp-hostsfile", "dhcp-hostsdir")


def parse(text: str, path: str, *, hosts_only: bool = False) -> list[Entry]:
    entries: list[Entry] = []
    for number, written in enumerate(text.split("\n"), 1):
        line = _without_comment(written)
        option, _, value = ("dhcp-host", "=", line) if hosts_only else line.partition("=")
        option, source = option.strip(), f"{path}:{number}"
        fields = [field.strip().strip('"') for field in value.split(",")]
        if not value:
            continue
        if option == "dhcp-host":
            entries.append(_declaration(fields, source, line))
        elif option in _FILES + _HOST_FILES:
            entries.append(Include(fields[0], source, option in _HOST_FILES, tuple(fields[1:])))
    return entries


def _without_comment(line: str) -> str:
    found = _BEFORE_COMMENT.match(line) if "#" in line else None
    return (found[0] if found else line).strip()


def _declaration(fields: list[str], source: str, line: str) -> Declaration:
    declaration = Declaration("", source, line)
    for field in fields:
        if _IPV4.fullmatch(field):
            declaration.addresses = (field,)
        elif ":" in field and (mac := mac_address(field)):
            declaration.macs += (mac,)
        elif field != "ignore" and not _NOT_A_NAME.fullmatch(field):
            declaration.name = field
    if "ignore" in fields:
        declaration.addresses = ()
    return declaration
