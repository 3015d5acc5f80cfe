"""The ComputerSystem resource: finding it, reading its power state and resetting it."""

from clusterctl.bmc.driver import NotOffered, Reading, Switch, Unavailable
from clusterctl.bmc.memory import Memory
from clusterctl.bmc.redfish.replies import Refusal, Reply
from clusterctl.bmc.redfish.resources import Resource, at, items, link, text
from clusterctl.bmc.redfish.session import Session
from clusterctl.errors import Failed, TargetError

_SYSTEMS = "/redfish/v1/Systems"
# A graceful request never becomes a forced one.
_RESET_TYPES: dict[Switch, tuple[str, ...]] = {
    "on": ("On", "ForceOn"),
    "off": ("ForceOff",),
    "soft": ("GracefulShutdown",),
    "reset": ("ForceRestart",),
}
_TASK_FAILED = ("Exception", "Killed", "Cancelled")
# A task monitor ends by giving the answer that the request itself would have had.
_MONITOR_FAILED = (200, 400, 409, 501)
# iDRAC's task is not found just before it runs, and again once it has.
_TASK_MISSES = 3


class System:
    def __init__(self, session: Session, memory: Memory) -> None:
        self.session = session
        self.path = session.target.system_path
        self._memory = memory
        self._remembered = False
        self._reply: Reply | None = None
        self._task = ""
        self._task_misses = 0

    def read(self) -> Reply:
        self._reply = self.session.fetch(self.path) if self.path else self._recall_or_discover()
        return self._reply

    def current(self) -> Reply:
        """As it was last read."""
        return self._reply or self.read()

    def for_change(self) -> Reply:
        """What is changed never depends on a cache."""
        if self._remembered or not self.path:
            self._reply = self._discover()
        return self.current()

    def power(self, *, for_change: bool) -> Reading:
        self._reply = None
        resource = (self.for_change() if for_change else self.read()).resource
        if not (state := text(resource, "PowerState")):
            raise Unavailable(f"{self.path} has no PowerState")
        spelled = state.capitalize() if state.upper() in ("ON", "OFF") else state
        return Reading(spelled, text(resource, "LastResetTime") or None)

    def switch(self, switch: Switch) -> None:
        action = at(self.for_change().resource, "Actions", "#ComputerSystem.Reset")
        body = {"ResetType": self._reset_type(switch)}
        target = text(action, "target") or f"{self.path.rstrip('/')}/Actions/ComputerSystem.Reset"
        self._task, self._task_misses = "", 0
        reply = self.session.post(target, body)
        if reply.status == 202:
            self._task = reply.headers.get("Location") or link(reply.body)

    def working(self) -> bool:
        if not self._task or self._task_misses >= _TASK_MISSES:
            return False
        try:
            reply = self.session.fetch(self._task)
        except TargetError as error:
            if isinstance(error, Refusal) and error.http_status in _MONITOR_FAILED:
                raise Failed(f"accepted, and then: {error}") from None
            self._task_misses += 1
            return True
        state = text(reply.body, "TaskState")
        if state in _TASK_FAILED:
            said = reply.describe(items(reply.body, "Messages"))
            raise Failed(f"accepted, and then: {said or state}")
        return state != "Completed" if state else reply.status == 202

    def reset_types(self) -> list[object]:
        """Empty if the firmware does not say."""
        action = at(self.current().resource, "Actions", "#ComputerSystem.Reset")
        return list(self.session.target.reset_types) or self._advertised(action)

    def _reset_type(self, switch: Switch) -> str:
        configured, wanted = self.session.target.reset_types, _RESET_TYPES[switch]
        if switch == "soft" and "PushPowerButton" in configured:
            # The button is a toggle, so it is pressed only where the site has asked for that.
            wanted += ("PushPowerButton",)
        offered = self.reset_types() or wanted
        if not (usable := [name for name in wanted if name in offered]):
            raise NotOffered(f"it offers no {wanted[0]}, only {', '.join(map(str, offered))}")
        return usable[0]

    def _advertised(self, action: object) -> list[object]:
        if inline := items(action, "ResetType@Redfish.AllowableValues"):
            return inline
        info = self.session.find(text(action, "@Redfish.ActionInfo"))
        named = (each for each in items(info, "Parameters") if text(each, "Name") == "ResetType")
        return items(next(named, None), "AllowableValues")

    def _recall_or_discover(self) -> Reply:
        path, could_boot = self._memory.systems.get(self.session.target.host, ("", False))
        try:
            reply = self.session.fetch(path) if path else None
        except Refusal:
            reply = None
        if reply and text(reply.body, "PowerState") and _can_boot(reply.resource) == could_boot:
            self.path, self._remembered = path, True
            return reply
        return self._discover()

    def _discover(self) -> Reply:
        paths = list(filter(None, map(link, self.session.listed(_SYSTEMS))))
        if not paths:
            raise Unavailable(f"{_SYSTEMS} lists no system")
        systems = {path: self.session.fetch(path) for path in paths}
        # A GPU baseboard is a System too, and may be listed first.
        hosts = [p for p in paths if len(paths) == 1 or _can_boot(systems[p].resource)]
        if len(hosts) != 1:
            self._memory.systems[self.session.target.host] = ("", False)
            raise Failed(f"it has several systems; set systemPath to one of: {', '.join(paths)}")
        self.path, self._remembered = hosts[0], False
        reply = systems[self.path]
        self._memory.systems[self.session.target.host] = (self.path, _can_boot(reply.resource))
        return reply


def _can_boot(resource: Resource) -> bool:
    boot = resource.get("Boot")
    return isinstance(boot, dict) and any(key.startswith("BootSourceOverrideT") for key in boot)
