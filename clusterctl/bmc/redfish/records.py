"""What a BMC has on record: its logs, its firmware, the BIOS settings and what it is."""

import re
from collections import defaultdict
from datetime import UTC, datetime

import msgspec

from clusterctl.bmc.driver import Unavailable
from clusterctl.bmc.health import Event, Setting, Survey
from clusterctl.bmc.redfish.resources import Resource, at, link, links, number, text
from clusterctl.bmc.redfish.system import System

_ROOT = "/redfish/v1/"
# These hold logins, the BMC's own debugging or binary dumps, and can be very long.
_NOT_HARDWARE = re.compile("journal|dump|postcode|hostlogger|audit|^lclog$|^iel$", re.I)

# Some BIOSes show the hash and salt of their passwords, and iSCSI's CHAP secrets.
_SECRET = re.compile(r"(passw(or)?d|passphrase|secret)(salt|hash)?$", re.IGNORECASE)


def events(system: System) -> list[Event]:
    session = system.session
    resource = system.current().resource
    owners = (resource, *map(session.find, links(resource, "Links", "Chassis")), _manager(system))
    # Several owners may link to one log.
    logs = {
        link(service, "Entries"): text(service, "Id")
        for owner in owners
        for service in session.members(link(owner, "LogServices"))
        if link(service, "Entries") and not _NOT_HARDWARE.search(text(service, "Id"))
    }
    if not logs:
        raise Unavailable("it shows no event log")
    return [
        Event(
            _time(text(entry, "Created") or text(entry, "EventTimestamp")),
            text(entry, "Severity").lower() or None,
            text(entry, "Message") or text(entry, "MessageId") or text(entry, "Name"),
            log,
        )
        for entries, log in logs.items()
        for entry in session.members(entries)
        if entry
    ]


def firmware(system: System) -> Survey:
    session, resource = system.session, system.current().resource
    service = session.find(link(session.get(_ROOT), "UpdateService"))
    versions = defaultdict(set)
    for entry in session.members(link(service, "FirmwareInventory")):
        # iDRAC also lists the images that it could roll back or forward to.
        if text(entry, "Version") and not text(entry, "Id").startswith(("Previous", "Available")):
            versions[_component(entry)].add(text(entry, "Version"))
    found = {name: ", ".join(sorted(each)) for name, each in versions.items()} or {
        "BIOS": text(resource, "BiosVersion"),
        "BMC": text(_manager(system), "FirmwareVersion"),
    }
    if not any(found.values()):
        raise Unavailable("it shows no firmware versions")
    return Survey(_model(resource), {name: version for name, version in found.items() if version})


def bios(system: System) -> Survey:
    resource = system.current().resource
    attributes = at(system.session.find(link(resource, "Bios")), "Attributes")
    if not (attributes and isinstance(attributes, dict)):
        raise Unavailable("it shows no BIOS settings")
    shown = {name: _setting(v) for name, v in attributes.items() if not _SECRET.search(name)}
    return Survey(_model(resource), shown)


def summary(system: System) -> Resource:
    resource = system.current().resource
    return {
        "model": _model(resource),
        "serial": text(resource, "SerialNumber") or None,
        "state": text(resource, "PowerState") or None,
        "health": text(resource, "Status", "HealthRollup") or text(resource, "Status", "Health"),
        "bios": text(resource, "BiosVersion") or None,
        "firmware": text(_manager(system), "FirmwareVersion") or None,
        "redfish": text(system.session.get(_ROOT), "RedfishVersion") or None,
        "processors": number(resource, "ProcessorSummary", "Count"),
        "memoryGiB": number(resource, "MemorySummary", "TotalSystemMemoryGiB"),
        "system": system.path,
        "resetTypes": system.reset_types(),
    }


def _manager(system: System) -> Resource:
    paths = links(system.current().resource, "Links", "ManagedBy")
    if paths:
        return system.session.find(paths[0])
    return next(system.session.members(link(system.session.get(_ROOT), "Managers")), {})


def _component(entry: Resource) -> str:
    """A name that is the same on every machine of a model."""
    name = text(entry, "Name")
    # OpenBMC gives every image one name, and iDRAC ends a port's name with its MAC address.
    if name in ("", "Software Inventory"):
        return text(entry, "Description") or text(entry, "Id")
    return re.sub(r"[ -]+(\w\w:){5,}\w\w$", "", name)


def _model(system: Resource) -> str:
    return f"{text(system, 'Manufacturer')} {text(system, 'Model')}".strip()


def _setting(value: object) -> Setting:
    if value is None or isinstance(value, str | int | float):
        return value
    return msgspec.json.encode(value, order="sorted").decode()


def _time(written: str) -> datetime | None:
    try:
        time = datetime.fromisoformat(written)
        return time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)
    except (ValueError, OverflowError):
        return None
