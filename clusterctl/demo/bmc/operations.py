"""How a simulated BMC answers a Redfish request from someone who is logged in."""

from clusterctl.demo.bmc import resources
from clusterctl.demo.bmc.firmware import Bmc, Quirk
from clusterctl.demo.bmc.resources import Resource

Reply = tuple[int, Resource | bytes | None]

_TAG = '"4711"'
_SPOILT_TAGS = {
    Quirk.WEAK_ETAG: f"W/{_TAG}",
    Quirk.GZIP_ETAG: '"4711-gzip"',
    Quirk.REQUOTED_ETAG: f'"{_TAG}"',
}
_PAGE = b"<html>Internal error</html>"


def etag(bmc: Bmc) -> str:
    return next((tag for quirk, tag in _SPOILT_TAGS.items() if bmc.has(quirk)), _TAG)


def get(bmc: Bmc, path: str) -> Reply:
    if bmc.has(Quirk.REDIRECTS_AWAY):
        return 307, None
    if bmc.has(Quirk.NOT_JSON):
        return 200, _PAGE
    if path == resources.TASK:
        return _task(bmc)
    found = resources.find(bmc, path)
    return (200, found) if found else _message(404, "Base.1.8.ResourceMissingAtURI")


def post(bmc: Bmc, path: str, body: Resource, if_match: str) -> Reply:
    if if_match:
        return 412, None
    if path == f"{resources.ROOT}/Managers/1/Actions/Manager.Reset":
        return 204, None
    if path != resources.reset_target(bmc):
        return _message(404, "Base.1.8.ResourceMissingAtURI")
    reset_type = str(body.get("ResetType"))
    bmc.switches.append(reset_type)
    if refusal := _refusal(bmc):
        return refusal
    if reset_type not in resources.reset_types(bmc):
        return _message(400, "Base.1.8.ActionParameterNotSupported")
    if bmc.has(Quirk.SWITCHED_MEANWHILE):
        bmc.apply(reset_type)
    if bmc.has(Quirk.REFUSES_NO_CHANGE) and bmc.machine.powered == (reset_type == "On"):
        return _message(409 if bmc.machine.powered else 400, "iLO.2.14.InvalidOperationForState")
    bmc.switch(reset_type)
    if bmc.has(Quirk.TASK, Quirk.TASK_FAILS):
        bmc.task_polls = 0
        return 202, None
    return _done(bmc)


def patch(bmc: Bmc, path: str, body: Resource, if_match: str) -> Reply:
    if path not in (bmc.system, resources.settings_path(bmc)):
        return 405, None
    if bmc.has(Quirk.NEEDS_IF_MATCH, *_SPOILT_TAGS) and if_match != _TAG:
        return (412 if if_match else 428), None
    if bmc.has(Quirk.REFUSES_IF_MATCH) and if_match:
        return 412, None
    if refusal := _refusal(bmc):
        return refusal
    if not set(body) <= {"Boot", "LocationIndicatorActive", "AssetTag"}:
        return _message(400, "Base.1.8.PropertyUnknown")
    bmc.lit = body.get("LocationIndicatorActive", bmc.lit)
    bmc.asset_tag = body.get("AssetTag", bmc.asset_tag)
    return _set_boot(bmc, path, body["Boot"]) if "Boot" in body else _done(bmc)


def _set_boot(bmc: Bmc, path: str, boot: Resource) -> Reply:
    machine, mode = bmc.machine, boot.get("BootSourceOverrideMode")
    if (path == bmc.system) == bmc.has(Quirk.BOOT_ON_SETTINGS, Quirk.BOOT_ON_SD):
        return _message(400, "Base.1.8.PropertyNotWritable")
    if bmc.has(Quirk.IN_POST) and machine.powered:
        return _message(400, "iLO.2.14.UnableToModifyDuringSystemPOST")
    if bmc.has(Quirk.MODE_REFUSED) and mode:
        return _message(400, "Base.1.8.PropertyNotWritable")
    machine.boot_mode = mode or ("Legacy" if bmc.has(Quirk.MODE_RESETS) else machine.boot_mode)
    enabled, target = boot.get("BootSourceOverrideEnabled"), boot.get("BootSourceOverrideTarget")
    machine.boot_target = None if enabled == "Disabled" or target == "None" else target
    machine.boot_persistent = enabled == "Continuous"
    bmc.flags_expire = None
    return _done(bmc)


def _refusal(bmc: Bmc) -> Reply | None:
    refusals = {
        Quirk.ERROR_AS_SUCCESS: _message(200, "IDRAC.2.8.RAC0964", "The chassis is open."),
        Quirk.ERROR_NOT_JSON: (500, _PAGE),
        Quirk.NO_LICENCE: _message(403, "SMC.1.0.OemLicenseNotPassed"),
        Quirk.BUSY: (503, None),
    }
    return next((reply for quirk, reply in refusals.items() if bmc.has(quirk)), None)


def _task(bmc: Bmc) -> Reply:
    bmc.task_polls += 1
    if bmc.task_polls != 2:
        return 404, None
    if bmc.has(Quirk.TASK_FAILS):
        return 200, {"TaskState": "Exception", "Messages": [{"Message": "No power good signal."}]}
    return 202, {"TaskState": "Running"}


def _done(bmc: Bmc) -> Reply:
    return _message(200, "Base.1.4.Success") if bmc.has(Quirk.SUCCESS_AS_ERROR) else (204, None)


def _message(status: int, name: str, said: str = "") -> Reply:
    details = [{"MessageId": name} | ({"Message": said} if said else {})]
    return status, {"error": {"code": "Base.1.8.GeneralError", "@Message.ExtendedInfo": details}}
