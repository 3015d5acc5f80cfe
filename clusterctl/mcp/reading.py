"""The commands that an assistant may run. Their own signatures say which those are."""

import inspect
from collections.abc import Mapping
from typing import Annotated, Any, get_args, get_origin

import msgspec

from clusterctl.commands import catalog
from clusterctl.commands.marks import is_in_person, withheld
from clusterctl.commands.parameters import User
from clusterctl.context import Context
from clusterctl.errors import Refused, UsageError, suggestion
from clusterctl.output.report import Report


def reading_commands() -> list[str]:
    return [name for name in sorted(catalog.COMMANDS) if _can_read(name)]


def _can_read(name: str) -> bool:
    command = catalog.load(name)
    returned = inspect.signature(command, eval_str=True).return_annotation
    runs_a_command = "command" in catalog.parameters(name)
    return Report in (returned, *get_args(returned)) and not (
        is_in_person(command) or runs_a_command
    )


def offered_parameters(name: str) -> dict[str, inspect.Parameter]:
    """No switches, as they are what reveals, decrypts or watches, and no other account."""
    return {
        key: parameter
        for key, parameter in catalog.parameters(name).items()
        if _type(parameter) is not bool and parameter.annotation != User
    }


def _type(parameter: inspect.Parameter) -> Any:
    hint = parameter.annotation
    hint = get_args(hint)[0] if get_origin(hint) is Annotated else hint
    return list[hint] if parameter.kind is parameter.VAR_POSITIONAL else hint  # type: ignore[valid-type]


def describe(name: str) -> dict[str, Any]:
    parameters = offered_parameters(name)
    required = [
        k for k, p in parameters.items() if p.default is p.empty and p.kind != p.VAR_POSITIONAL
    ]
    return {
        "command": name,
        "help": inspect.getdoc(catalog.load(name)),
        "arguments": list(parameters),
        "required": required,
    }


def read(ctx: Context, name: str, arguments: Mapping[str, Any]) -> Report:
    if name not in catalog.COMMANDS:
        raise UsageError(f'there is no command "{name}"{suggestion(name, reading_commands())}')
    if not _can_read(name):
        raise Refused(f'"{name}" does more than read, or may show secrets; ask the administrator')
    bound = _bind(name, arguments)
    result = catalog.load(name)(ctx, *bound.args, **bound.kwargs)
    # A plan is only a value. It is dropped, so nothing has happened.
    if not isinstance(result, Report):
        raise Refused(f'with these arguments, "{name}" would change something')
    if keys := withheld(catalog.load(name)):
        # The summary may quote them.
        return Report(_without(keys, result.data), exit_code=result.exit_code)
    return result


def _without(keys: tuple[str, ...], data: Any) -> Any:
    if isinstance(data, list):
        return [_without(keys, row) for row in data]
    return {key: value for key, value in data.items() if key not in keys}


def _bind(name: str, arguments: Mapping[str, Any]) -> inspect.BoundArguments:
    offered = offered_parameters(name)
    if unknown := [key for key in arguments if key not in offered]:
        takes = ", ".join(offered) or "no arguments"
        raise UsageError(f'"{unknown[0]}" is not offered; {name} takes {takes}')
    if missing := [key for key in describe(name)["required"] if key not in arguments]:
        raise UsageError(f"{name} needs {', '.join(missing)}")
    bound = inspect.Signature(list(catalog.parameters(name).values())).bind_partial()
    for key, value in arguments.items():
        try:
            bound.arguments[key] = msgspec.convert(
                value, _type(offered[key]), strict=False, dec_hook=lambda kind, text: kind(text)
            )
        except (msgspec.ValidationError, TypeError, ValueError) as error:
            raise UsageError(f"{key}: {error}") from None
    bound.apply_defaults()
    return bound
