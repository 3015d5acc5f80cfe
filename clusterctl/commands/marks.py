"""What a command says about itself, beyond returning a Report or a Plan."""

from collections.abc import Callable
from typing import TypeVar

_Command = TypeVar("_Command", bound=Callable[..., object])


def in_person(command: _Command) -> _Command:
    """Marks a command that returns a Report and yet does more than look at the cluster.

    It uses the workstation's files, programs or terminal, or prints whole files or resources,
    which may hold secrets. `mcp serve` does not offer it.
    """
    command.__dict__["in_person"] = True
    return command


def is_in_person(command: Callable[..., object]) -> bool:
    return "in_person" in command.__dict__


def withholds(*keys: str) -> Callable[[_Command], _Command]:
    """Marks keys of a result that may hold a typed password. An assistant does not get them."""

    def mark(command: _Command) -> _Command:
        command.__dict__["withheld"] = keys
        return command

    return mark


def withheld(command: Callable[..., object]) -> tuple[str, ...]:
    return tuple(command.__dict__.get("withheld", ()))
