"""The boot override of a system, which firmware keeps in one of two places."""

from collections.abc import Iterator

from clusterctl.bmc.driver import BootOverride, BootTarget, NotOffered
from clusterctl.bmc.redfish.replies import Refusal, Reply
from clusterctl.bmc.redfish.resources import Resource, items, link, text
from clusterctl.bmc.redfish.system import System
from clusterctl.errors import Failed, OutcomeUnknown, TargetError

_TARGETS: dict[BootTarget, str] = {
    "pxe": "Pxe",
    "http": "UefiHttp",
    "disk": "Hdd",
    "cd": "Cd",
    "usb": "Usb",
    "bios": "BiosSetup",
}
_NAMES = {theirs: ours for ours, theirs in _TARGETS.items()}
_TARGET, _ENABLED, _MODE = (f"BootSourceOverride{key}" for key in ("Target", "Enabled", "Mode"))
_WRONG_PLACE = (200, 400, 404, 405, 501)


def read(system: System) -> BootOverride:
    system.read()
    found = [_override(reply.resource) for _, reply in _places(system, guess=False)]
    return next((override for override in found if override.target), found[0])


def write(system: System, target: BootTarget | None, *, persistent: bool) -> BootOverride:
    system.for_change()
    resource = system.read().resource
    boot = _wanted(resource, target, persistent)
    problems: list[TargetError] = []
    for path, reply in _places(system, guess=True):
        try:
            _patch(system, path, reply.etag, boot, text(resource, "Boot", _MODE))
            problem: TargetError = Failed(f"{path} accepted the boot change and did not keep it")
        except OutcomeUnknown as lost:
            problem = lost
        except Refusal as refusal:
            if refusal.http_status not in _WRONG_PLACE:
                raise
            problems.append(refusal)
            continue
        found = _read_back(system, path, target)
        if found.target == target:
            return found
        if isinstance(problem, OutcomeUnknown):
            raise problem
        problems.append(problem)
    raise problems[0]


def _wanted(resource: Resource, target: BootTarget | None, persistent: bool) -> Resource:
    if target is None:
        return {_ENABLED: "Disabled"}
    offered = items(resource, "Boot", f"{_TARGET}@Redfish.AllowableValues")
    if offered and _TARGETS[target] not in offered:
        names = ", ".join(ours for ours, theirs in _TARGETS.items() if theirs in offered)
        raise NotOffered(f"it cannot boot from {target}, only from: {names}")
    return {_TARGET: _TARGETS[target], _ENABLED: "Continuous" if persistent else "Once"}


def _patch(system: System, path: str, etag: str, boot: Resource, mode: str) -> None:
    """Supermicro resets a mode that is left out, and iLO refuses one that is included."""
    if mode:
        try:
            system.session.patch(path, {"Boot": boot | {_MODE: mode}}, etag)
        except Refusal as refusal:
            if refusal.http_status not in (200, 400):
                raise
        else:
            return
    system.session.patch(path, {"Boot": boot}, etag)


def _read_back(system: System, path: str, target: BootTarget | None) -> BootOverride:
    try:
        if target is None:
            return read(system)
        found = _override(system.session.get(path))
        return found if found.target == target else read(system)
    except TargetError as error:
        raise OutcomeUnknown(f"the boot change could not be read back: {error}") from None


def _places(system: System, *, guess: bool) -> Iterator[tuple[str, Reply]]:
    """iDRAC 10 and AMI take the override on the system's pending settings only."""
    yield system.path, system.current()
    advertised = link(system.current().resource, "@Redfish.Settings", "SettingsObject")
    guessed = [f"{system.path.rstrip('/')}/{name}" for name in ("Settings", "SD") if guess]
    for path in [advertised] if advertised else guessed:
        try:
            reply = system.session.fetch(path)
        except Refusal:
            continue
        yield path, reply


def _override(resource: Resource) -> BootOverride:
    target, enabled = text(resource, "Boot", _TARGET), text(resource, "Boot", _ENABLED)
    mode = text(resource, "Boot", _MODE).lower() or None
    if target in ("", "None") or enabled == "Disabled":
        return BootOverride(None, mode=mode)
    return BootOverride(_NAMES.get(target, target), enabled == "Continuous", mode)
