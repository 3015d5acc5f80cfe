"""The steps of each kind of rollout."""

from collections.abc import Callable, Sequence
from functools import partial
from importlib import import_module

from clusterctl.context import Context
from clusterctl.workflows.rollout.on_node import OnNode
from clusterctl.workflows.rollout.order import Action
from clusterctl.workflows.rollout.steps import Step

Kind = Callable[[Context, Action, Sequence[str]], list[Step]]
"""Resolves everything for these nodes, and changes nothing."""

KINDS = {
    "exec": f"{__name__}:command_steps",
    "reboot": f"{__name__}:reboot_steps",
    "reinstall": "clusterctl.workflows.reinstall.rolling:steps",
}


def steps_of(ctx: Context, action: Action, nodes: Sequence[str]) -> list[Step]:
    module, _, function = KINDS[action.kind].partition(":")
    kind: Kind = getattr(import_module(module), function)
    steps = kind(ctx, action, nodes)
    if action.check:
        check = partial(_on_node(ctx, action).check, action.check, action.check_seconds)
        steps.append(Step("check", check))
    return steps


def command_steps(ctx: Context, action: Action, nodes: Sequence[str]) -> list[Step]:
    given = action.parameters
    command = Step(
        "command", partial(_on_node(ctx, action).command, given["argv"], given["timeout"])
    )
    return [command, *(reboot_steps(ctx, action, nodes) if action.restarts else ())]


def reboot_steps(ctx: Context, action: Action, nodes: Sequence[str]) -> list[Step]:
    line = action.parameters["reboot"]
    reboot = partial(_on_node(ctx, action).reboot, line)
    return [Step("reboot", reboot, notes=[f"Reboot:  {line}"])]


def _on_node(ctx: Context, action: Action) -> OnNode:
    return OnNode(ctx.ssh, action.user, action.patience, ctx.settings.fanout.max)
