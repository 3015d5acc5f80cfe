"""What a simulated BMC shows over Redfish."""

import time
from datetime import UTC, datetime
from typing import Any

from clusterctl.demo.bmc.firmware import Bmc, Quirk

Resource = dict[str, Any]

ROOT = "/redfish/v1"
TASK = f"{ROOT}/TaskService/Tasks/1"
_CHASSIS, _MANAGER, _GPU = f"{ROOT}/Chassis/1", f"{ROOT}/Managers/1", f"{ROOT}/Systems/HGX"
_INVENTORY = f"{ROOT}/UpdateService/FirmwareInventory"
_PAGE = 50
_INLET_LIMITS = (35, 42)


def find(bmc: Bmc, address: str) -> Resource | None:
    path, _, query = address.partition("?")
    path = path.rstrip("/")
    if path == bmc.system:
        return _system(bmc)
    if path == f"{bmc.system}/LogServices/SEL/Entries":
        return _log_page(bmc, path, int(query.removeprefix("$skip=") or 0))
    found = (_service(bmc) | _below_system(bmc) | _sensors(bmc)).get(path)
    return found and {"@odata.id": path, **found}


def reset_target(bmc: Bmc) -> str:
    name = "Oem/Reset" if bmc.has(Quirk.ACTION_INFO) else "ComputerSystem.Reset"
    return f"{bmc.system}/Actions/{name}"


def reset_types(bmc: Bmc) -> list[str]:
    optional = {"GracefulShutdown": Quirk.NO_GRACEFUL_SHUTDOWN, "PowerCycle": Quirk.NO_POWER_CYCLE}
    offered = [name for name, quirk in optional.items() if not bmc.has(quirk)]
    return ["On", "ForceOff", "ForceRestart", *offered]


def settings_path(bmc: Bmc) -> str | None:
    if bmc.has(Quirk.BOOT_ON_SD):
        return f"{bmc.system}/SD"
    has_settings = bmc.has(Quirk.BOOT_ON_SETTINGS, Quirk.BOOT_NOT_ON_SETTINGS)
    return f"{bmc.system}/Pending" if has_settings else None


def _link(path: str) -> Resource:
    return {"@odata.id": path}


def _collection(*paths: str) -> Resource:
    return {"Members": list(map(_link, paths)), "Members@odata.count": len(paths)}


def _moment(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat()


def _boot(bmc: Bmc) -> Resource:
    machine = bmc.machine
    enabled = "Continuous" if machine.boot_persistent else "Once"
    return {
        "BootSourceOverrideEnabled": enabled if machine.boot_target else "Disabled",
        "BootSourceOverrideTarget": machine.boot_target or "None",
        "BootSourceOverrideTarget@Redfish.AllowableValues": ["None", "Pxe", "Hdd", "BiosSetup"],
        "BootSourceOverrideMode": machine.boot_mode,
    }


def _system(bmc: Bmc) -> Resource:
    machine, path = bmc.machine, bmc.system
    reset: Resource = {"target": bmc.elsewhere * bmc.has(Quirk.LINKS_AWAY) + reset_target(bmc)}
    if bmc.has(Quirk.ACTION_INFO):
        reset["@Redfish.ActionInfo"] = f"{path}/ResetActionInfo"
    elif not bmc.has(Quirk.NO_RESET_TYPES):
        reset["ResetType@Redfish.AllowableValues"] = reset_types(bmc)
    system = {
        "@odata.id": path,
        "Manufacturer": "Demo",
        "Model": "Compute 1U",
        "SerialNumber": f"SN-{machine.name.upper()}",
        "AssetTag": bmc.asset_tag,
        "BiosVersion": bmc.bios_version,
        "PowerState": "On" if machine.powered else "Off",
        "LocationIndicatorActive": bmc.lit,
        "Status": {"HealthRollup": "Warning" if bmc.inlet > _INLET_LIMITS[0] else "OK"},
        "Boot": _boot(bmc),
        "Bios": _link(f"{path}/Bios"),
        "LogServices": _link(f"{path}/LogServices"),
        "Links": {"Chassis": [_link(_CHASSIS)], "ManagedBy": [_link(_MANAGER)]},
        "Actions": {"#ComputerSystem.Reset": reset},
    }
    if not bmc.has(Quirk.NO_LAST_RESET_TIME):
        system["LastResetTime"] = _moment(machine.booted)
    if (settings := settings_path(bmc)) and not bmc.has(Quirk.BOOT_ON_SD):
        system["@Redfish.Settings"] = {"SettingsObject": _link(settings)}
    return system


def _service(bmc: Bmc) -> dict[str, Resource]:
    before = [_GPU] * bmc.has(Quirk.GPU_BOARD_FIRST)
    after = [_GPU] * bmc.has(Quirk.GPU_BOARD_LAST, Quirk.TWO_HOSTS)
    top = ("Systems", "Chassis", "Managers", "UpdateService")
    return {
        ROOT: {"RedfishVersion": "1.17.0"} | {name: _link(f"{ROOT}/{name}") for name in top},
        f"{ROOT}/Systems": _collection(*before, bmc.system, *after),
        _GPU: {"PowerState": "Off", "Boot": _boot(bmc) if bmc.has(Quirk.TWO_HOSTS) else {}},
        f"{ROOT}/Chassis": _collection(_CHASSIS),
        f"{ROOT}/Managers": _collection(_MANAGER),
        _MANAGER: {"FirmwareVersion": "1.12"},
        f"{ROOT}/UpdateService": {"FirmwareInventory": _link(_INVENTORY)},
        _INVENTORY: _collection(f"{_INVENTORY}/BIOS", f"{_INVENTORY}/BMC"),
        f"{_INVENTORY}/BIOS": {"Id": "BIOS", "Name": "BIOS", "Version": bmc.bios_version},
        f"{_INVENTORY}/BMC": {"Id": "BMC", "Name": "BMC", "Version": "1.12"},
    }


def _below_system(bmc: Bmc) -> dict[str, Resource]:
    path, log = bmc.system, f"{bmc.system}/LogServices/SEL"
    attributes = {
        "BootMode": bmc.machine.boot_mode,
        "Hyperthreading": bmc.hyperthreading,
        "NumaNodesPerSocket": 4,
        "SystemServiceTag": bmc.machine.name.upper(),
    }
    parameter = {"Name": "ResetType", "AllowableValues": reset_types(bmc)}
    resources: dict[str, Resource] = {
        f"{path}/ResetActionInfo": {"Parameters": [parameter]},
        f"{path}/Bios": {"Attributes": attributes},
        f"{path}/LogServices": _collection(log),
        log: {"Id": "SEL", "Entries": _link(f"{log}/Entries")},
    }
    if settings := settings_path(bmc):
        resources[settings] = {"Boot": _boot(bmc)}
    return resources


def _sensors(bmc: Bmc) -> dict[str, Resource]:
    caution, critical = _INLET_LIMITS
    on = bmc.machine.powered
    running = {"Status": {"State": "Enabled" if on else "StandbyOffline"}}
    if not bmc.has(Quirk.NEW_SENSORS):
        limits = {"UpperThresholdNonCritical": caution, "UpperThresholdCritical": critical}
        fan = {"Name": "Fan 1", "Reading": 7200 * on, "LowerThresholdCritical": 600}
        return {
            _CHASSIS: {name: _link(f"{_CHASSIS}/{name}") for name in ("Thermal", "Power")},
            f"{_CHASSIS}/Thermal": {
                "Temperatures": [{"Name": "Inlet", "ReadingCelsius": bmc.inlet} | limits],
                "Fans": [fan | running, {"Name": "Fan 2", "Status": {"State": "Absent"}}],
            },
            f"{_CHASSIS}/Power": {"PowerControl": [{"Name": "Total", "PowerConsumedWatts": 410}]},
        }
    readings: tuple[tuple[str, str, int, str, dict[str, int]], ...] = (
        ("Inlet", "Temperature", bmc.inlet, "Cel", {"UpperCaution": caution}),
        ("Fan 1", "Rotational", 7200 * on, "RPM", {"LowerCritical": 600}),
        ("Total", "Power", 410, "W", {}),
    )
    sensors = {
        f"{_CHASSIS}/Sensors/{kind}": {
            "Name": name,
            "ReadingType": kind,
            "Reading": reading,
            "ReadingUnits": unit,
            "Thresholds": {key: {"Reading": limit} for key, limit in thresholds.items()},
        }
        | (running if unit == "RPM" else {})
        for name, kind, reading, unit, thresholds in readings
    }
    collection = f"{_CHASSIS}/Sensors"
    return {_CHASSIS: {"Sensors": _link(collection)}, collection: _collection(*sensors), **sensors}


def _log_page(bmc: Bmc, path: str, skip: int) -> Resource:
    """Newest first: one entry from an hour ago, and one for each day before."""
    entries = [
        {
            "@odata.id": f"{path}/{age}",
            "Created": _moment(int(time.time()) - 3600 - age * 86400),
            "Severity": "OK" if age else "Warning",
            "Message": "The power supplies are redundant" if age else "Correctable memory error",
        }
        for age in range(skip, min(skip + _PAGE, bmc.log_entries))
    ]
    key = "@odata.nextLink" if bmc.has(Quirk.PAGES_PLAIN_LINK) else "Members@odata.nextLink"
    if skip + _PAGE < bmc.log_entries:
        return {"Members": entries, key: f"{path}?$skip={skip + _PAGE}"}
    return {"Members": entries} | ({key: f"{path}?$skip=0"} if bmc.has(Quirk.PAGES_LOOP) else {})
