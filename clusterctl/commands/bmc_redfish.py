"""`bmc redfish`: any resource, for what has no command of its own."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Annotated
from urllib.parse import unquote

import msgspec
from cyclopts import Parameter

from clusterctl.bmc.access import Bmcs
from clusterctl.bmc.pacing import Pace
from clusterctl.bmc.power import Power
from clusterctl.bmc.redfish import records
from clusterctl.bmc.redfish.driver import system_of
from clusterctl.bmc.redfish.resources import Resource
from clusterctl.bmc.redfish.system import System
from clusterctl.commands.marks import in_person
from clusterctl.commands.parameters import Nodes
from clusterctl.context import Context
from clusterctl.errors import OutcomeUnknown, UsageError
from clusterctl.output.formats import json_text
from clusterctl.output.report import Report
from clusterctl.runs.fanout import Attempt, Step
from clusterctl.runs.outcome import Outcome, View, per_node
from clusterctl.runs.plan import Plan, Work

ResourcePath = Annotated[
    str, Parameter(help="From /redfish/v1, which may be left out. {system} is the node's system.")
]
Data = Annotated[
    str,
    Parameter(
        help="A JSON object, @FILE, or - for standard input. Keep passwords off the command line.",
        allow_leading_hyphen=True,
    ),
]

_SYSTEM = "{system}"
# The standard actions, and the vendors' own, that can stop a machine.
_STOPS = re.compile("reset|reboot|restart|power(cycle|button|control|state)|auxcycle|nmi", re.I)
_POWERS_ON = ("On", "ForceOn", "PowerCycle", "FullPowerCycle", "PushPowerButton")


@in_person
def get(ctx: Context, path: ResourcePath, nodes: Nodes = None) -> Report:
    """Read a resource.

    Example: clusterctl bmc redfish get '{system}' -n exe0001
    """
    selected, path = ctx.select(nodes), _checked(path)

    def read(system: System) -> Resource:
        return {"body": system.session.get(_whole(path, system))}

    return ctx.read(selected, _work(ctx, selected, read, _bodies))


def info(ctx: Context, nodes: Nodes = None) -> Report:
    """Show what each machine is, and what its Redfish service offers.

    Example: clusterctl bmc redfish info -n @rack:R02
    """
    selected = ctx.select(nodes)
    view = per_node("model", "serial", "state", "health", "bios", "firmware", "redfish")
    return ctx.read(selected, _work(ctx, selected, records.summary, view))


def post(ctx: Context, path: ResourcePath, nodes: Nodes = None, *, data: Data = "{}") -> Plan:
    """Carry out an action. It is sent once and is not verified. What powers on goes in batches.

    Example: clusterctl bmc redfish post Managers/1/Actions/Manager.Reset -n exe0001
    """
    return _write(ctx, "POST", path, nodes, data)


def patch(ctx: Context, path: ResourcePath, nodes: Nodes = None, *, data: Data) -> Plan:
    """Change properties of a resource.

    Example: clusterctl bmc redfish patch '{system}' -n exe0001 --data '{"AssetTag": "4711"}'
    """
    return _write(ctx, "PATCH", path, nodes, data)


def _write(ctx: Context, method: str, path: str, nodes: str | None, data: str) -> Plan:
    if data == "-" and nodes == "-":
        raise UsageError("standard input can give the nodes or the data, not both")
    path, body = _checked(path), _body(ctx, data)

    def write(system: System) -> Resource:
        if _SYSTEM in path:
            system.for_change()
        session, whole = system.session, _whole(path, system)
        if method == "POST":
            reply = session.post(whole, body)
        else:
            reply = session.patch(whole, body, session.fetch(whole).etag)
        return {"httpStatus": reply.status, "body": reply.body}

    def prepare(admitted: Sequence[str]) -> Work:
        view, notes = per_node("httpStatus"), [f"Sets:    {', '.join(body)}"] * bool(body)
        if body.get("ResetType") not in _POWERS_ON:
            return msgspec.structs.replace(_work(ctx, admitted, write, view), notes=notes)
        power = Power(ctx.bmc_network.of(admitted, "redfish"), Pace.of(ctx.settings.safety))

        def step(attempt: Attempt) -> None:
            try:
                _step(power.bmcs, write)(attempt)
            except OutcomeUnknown:
                attempt.details["changed"] = None
                raise
            attempt.details["changed"] = True

        notes += power.pace.describe(len(admitted))
        return Work(lambda run: power.in_batches(run, admitted, step), view, notes)

    stops = bool(_STOPS.search(" ".join((unquote(path), *body, str(body.get("Action"))))))
    return Plan(f"{method} {path}", ctx.select(nodes), prepare, takes_down=stops, ends_jobs=stops)


def _work(ctx: Context, nodes: Sequence[str], do: Callable[[System], Resource], view: View) -> Work:
    bmcs = ctx.bmc_network.of(nodes, "redfish")
    return Work(lambda run: bmcs.each(run, _step(bmcs, do)), view)


def _step(bmcs: Bmcs, do: Callable[[System], Resource]) -> Step:
    return lambda attempt: attempt.details.update(bmcs.using(attempt, lambda b: do(system_of(b))))


def _checked(path: str) -> str:
    if not path.isprintable() or "://" in path or path.startswith("//"):
        raise UsageError(f'"{path}" is not a path; give one such as /redfish/v1/Systems')
    if path.startswith(("/", _SYSTEM)):
        return path
    return f"/{path}" if path.startswith("redfish/") else f"/redfish/v1/{path}"


def _whole(path: str, system: System) -> str:
    if _SYSTEM in path:
        system.current()
    return path.replace(_SYSTEM, system.path.rstrip("/"))


def _body(ctx: Context, data: str) -> Resource:
    source = data[1:] if data.startswith("@") else "--data"
    try:
        if data == "-" or data.startswith("@"):
            content = ctx.console.read_input() if data == "-" else Path(source).read_bytes()
            data = content.decode("utf-8-sig")
        return msgspec.json.decode(data, type=Resource)
    except UnicodeError:
        raise UsageError(f"{source} is not UTF-8 text") from None
    except (msgspec.DecodeError, RecursionError) as error:
        raise UsageError(f"{source} is not a JSON object: {error}") from None


def _bodies(outcomes: Sequence[Outcome]) -> Report:
    def shown(outcome: Outcome) -> str:
        if not outcome.ok:
            return f"--- {outcome.node} [{outcome.status}: {outcome.error}]\n"
        return f"--- {outcome.node}\n" * (len(outcomes) > 1) + json_text(outcome.details["body"])

    report = per_node()(outcomes)
    return msgspec.structs.replace(report, text=lambda: "".join(map(shown, outcomes)))
