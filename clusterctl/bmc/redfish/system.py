"""The ComputerSystem resource: finding it, reading its power state and resetting it."""

from collections.abc import Callable
from functools import cached_property

from clusterctl.bmc.redfish.session import Resource, Session
from clusterctl.errors import Failed

_SYSTEMS = "/redfish/v1/Systems"


class System:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._resource: Resource = {}

    @cached_property
    def _path(self) -> str:
        if self._session.target.system_path:
            return self._session.target.system_path
        paths: list[str] = [m["@odata.id"] for m in self._session.get(_SYSTEMS).get("Members", ())]
        # A GPU baseboard is a System too, and may be listed first.
        hosts = paths if len(paths) == 1 else list(filter(self._can_boot, paths))
        if len(hosts) != 1:
            raise Failed(f"set systemPath to one of its systems: {', '.join(paths)}")
        return hosts[0]

    def _can_boot(self, path: str) -> bool:
        return "BootSourceOverrideTarget" in self._session.get(path).get("Boot", {})

    def power_state(self) -> str:
        self._resource = self._session.get(self._path)
        if not isinstance(state := self._resource.get("PowerState"), str):
            raise Failed(f"{self._path} has no PowerState")
        return state

    def reset(self, reset_type: str, sending: Callable[[], None]) -> None:
        action = self._resource.get("Actions", {}).get("#ComputerSystem.Reset", {})
        target = action.get("target") or f"{self._path}/Actions/ComputerSystem.Reset"
        self._session.post(target, {"ResetType": reset_type}, sending)
