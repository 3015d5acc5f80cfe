"""Turns a command line into a call of one command."""

import inspect
from collections.abc import Callable, Sequence
from typing import NamedTuple

from cyclopts import App, CycloptsError, Parameter, UnusedCliTokensError

from clusterctl.cli.options import TAKING_A_VALUE, GlobalOptions
from clusterctl.commands import catalog
from clusterctl.context import Context
from clusterctl.errors import UsageError, suggestion
from clusterctl.output.report import Report
from clusterctl.runs.plan import Plan

_HELP_FLAGS = ("--help", "-h")


class Invocation(NamedTuple):
    options: GlobalOptions
    call: Callable[[Context], Report | Plan]


class Help(NamedTuple):
    name: str
    """The command or the group that help was asked for."""


def parse(argv: Sequence[str]) -> Invocation | Help:
    if argv and argv[0] == "help":
        argv = [*argv[1:], "--help"]
    split = argv.index("--") if "--" in argv else len(argv)
    remote = argv[split + 1 :]
    name, rest = find_command(argv[:split])
    if not name and "--version" in rest:
        name, rest = "version", []
    if set(rest) & set(_HELP_FLAGS) or not argv:
        return Help(name)
    if name not in catalog.COMMANDS:
        # A script whose $ACTION is empty must not pass for a success.
        choices = ", ".join(catalog.children(name))
        raise UsageError(f"{name or 'the command line'} needs one of these commands: {choices}")
    command = catalog.load(name)
    takes_remote = "command" in catalog.parameters(name)
    tokens = rest if takes_remote else [*rest, *argv[split:]]
    bound = _bind(name, tokens, lacks_dashes=takes_remote and "--" not in argv)
    options = bound.kwargs.get("global_options") or GlobalOptions()
    keywords = {key: value for key, value in bound.kwargs.items() if key != "global_options"}
    if takes_remote:
        keywords["command"] = tuple(remote)

    def call(ctx: Context) -> Report | Plan:
        ctx.command = name
        return command(ctx, *bound.args, **keywords)

    return Invocation(options, call)


def find_command(tokens: Sequence[str]) -> tuple[str, list[str]]:
    """The words that name a command or a group, and all the other tokens."""
    name, rest = "", list[str]()
    remaining = iter(tokens)
    for token in remaining:
        if token.startswith("-"):
            takes_value = token in (*TAKING_A_VALUE, "-n", "--nodes")
            rest += [token, next(remaining, "")] if takes_value else [token]
        elif token in catalog.children(name):
            name = f"{name} {token}".strip()
        elif name in catalog.COMMANDS:
            return name, [*rest, token, *remaining]
        else:
            known = catalog.children(name)
            hint = suggestion(token, known) or f"; there are: {', '.join(known)}"
            typed = f"{name} {token}".strip()
            raise UsageError(f'there is no command "{typed}"{hint}')
        if name in catalog.COMMANDS and not catalog.children(name):
            break
    return name, [*rest, *remaining]


def _bind(name: str, tokens: list[str], *, lacks_dashes: bool) -> inspect.BoundArguments:
    try:
        return app_of(name).parse_args(tokens, print_error=False, exit_on_error=False)[1]
    except CycloptsError as error:
        if lacks_dashes:
            hint = f"The command to run goes after --, as in: clusterctl {name} ... -- uname -r"
        elif isinstance(error, UnusedCliTokensError) and "nodes" in catalog.parameters(name):
            hint = "A node set is one argument, given once: 'exe1,exe2'."
        elif isinstance(why := error.__context__, ValueError) and str(why).startswith("must be"):
            hint = f"It {why}."
        else:
            hint = f"See: clusterctl {name} --help"
        complaint = str(error)
        if isinstance(error, UnusedCliTokensError):
            complaint = f"unexpected: {' '.join(error.unused_tokens or ())}"
        raise UsageError(f"{complaint}\n{hint}") from None


def _signature_of(name: str) -> Callable[..., None]:
    """A stand-in with the parameters that the command line offers for a command."""
    own = catalog.parameters(name).values()
    shared = inspect.Parameter(
        "global_options",
        inspect.Parameter.KEYWORD_ONLY,
        default=GlobalOptions(),
        annotation=GlobalOptions,
    )
    parameters = [*(parameter for parameter in own if parameter.name != "command"), shared]

    def stand_in() -> None: ...

    stand_in.__dict__["__signature__"] = inspect.Signature(parameters)
    stand_in.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    stand_in.__doc__ = catalog.load(name).__doc__
    return stand_in


def app_of(name: str) -> App:
    """What reads the arguments of a command, and knows the help of a command or a group."""
    is_command = name in catalog.COMMANDS
    return App(
        name=name.rpartition(" ")[2] or "clusterctl",
        default_command=_signature_of(name) if is_command else None,
        help=None if is_command else catalog.GROUPS.get(name),
        help_format="plaintext",
        help_flags=(),
        version_flags=(),
        default_parameter=Parameter(negative=(), show_default=_shown_default),
    )


def _shown_default(default: object) -> str | None:
    return str(default) if default else None
