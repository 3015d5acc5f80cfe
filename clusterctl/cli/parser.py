"""Turns a command line into a call of one command."""

import inspect
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from cyclopts import App, CycloptsError, Parameter, UnusedCliTokensError

import clusterctl
from clusterctl.cli.options import TAKING_A_VALUE, GlobalOptions
from clusterctl.commands import catalog
from clusterctl.context import Context
from clusterctl.errors import UsageError, suggestion
from clusterctl.output.report import Report
from clusterctl.runs.plan import Plan

_HELP = """Run an HPC cluster from a workstation.

Example: clusterctl demo --tour"""
_HELP_FLAGS = ("--help", "-h")


class Invocation(NamedTuple):
    options: GlobalOptions
    call: Callable[[Context], Report | Plan]


def parse(argv: Sequence[str]) -> Invocation | None:
    """None if help was asked for, and has been printed."""
    split = argv.index("--") if "--" in argv else len(argv)
    remote = argv[split + 1 :]
    name, rest = _find_command(argv[:split])
    if name not in catalog.COMMANDS or set(rest) & set(_HELP_FLAGS):
        _print_help(name, rest)
        return None
    command = catalog.load(name)
    takes_remote = "command" in inspect.signature(command).parameters
    tokens = rest if takes_remote else [*rest, *argv[split:]]
    bound = _bind(name, command, tokens, lacks_dashes=takes_remote and "--" not in argv)
    options = bound.kwargs.get("global_options") or GlobalOptions()
    keywords = {key: value for key, value in bound.kwargs.items() if key != "global_options"}
    if takes_remote:
        keywords["command"] = tuple(remote)

    def call(ctx: Context) -> Report | Plan:
        ctx.command = name
        return command(ctx, *bound.args, **keywords)

    return Invocation(options, call)


def _find_command(tokens: Sequence[str]) -> tuple[str, list[str]]:
    """The words that name a command or a group, and all the other tokens."""
    name, rest = "", list[str]()
    remaining = iter(tokens)
    for token in remaining:
        if token.startswith("-"):
            takes_value = token in (*TAKING_A_VALUE, "-n", "--nodes")
            rest += [token, next(remaining, "")] if takes_value else [token]
        elif token in _children(name):
            name = f"{name} {token}".strip()
        elif name in catalog.COMMANDS:
            return name, [*rest, token, *remaining]
        else:
            known = _children(name)
            hint = suggestion(token, known) or f"; there are: {', '.join(known)}"
            typed = f"{name} {token}".strip()
            raise UsageError(f'there is no command "{typed}"{hint}')
        if name in catalog.COMMANDS and not _children(name):
            break
    return name, [*rest, *remaining]


def _children(group: str) -> list[str]:
    splits = (name.rpartition(" ") for name in (*catalog.GROUPS, *catalog.COMMANDS))
    return sorted({word for parent, _, word in splits if parent == group})


def _bind(
    name: str, command: catalog.Command, tokens: list[str], *, lacks_dashes: bool
) -> inspect.BoundArguments:
    app = _app(f"clusterctl {name}", default_command=_signature_of(command))
    try:
        return app.parse_args(tokens, print_error=False, exit_on_error=False)[1]
    except CycloptsError as error:
        if lacks_dashes:
            hint = f"The command to run goes after --, as in: clusterctl {name} ... -- uname -r"
        elif isinstance(error, UnusedCliTokensError):
            hint = "A node set is one argument, given once: 'exe1,exe2'."
        else:
            hint = f"See: clusterctl {name} --help"
        raise UsageError(f"{error}\n{hint}") from None


def _signature_of(command: catalog.Command) -> Callable[..., None]:
    """A stand-in with the parameters that the command line offers for `command`."""
    own = list(inspect.signature(command, eval_str=True).parameters.values())[1:]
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
    stand_in.__doc__ = command.__doc__
    return stand_in


def _app(name: str, **settings: Any) -> App:
    return App(
        name=name,
        help_format="plaintext",
        help_flags=(),
        version_flags=(),
        default_parameter=Parameter(negative=(), show_default=_shown_default),
        **settings,
    )


def _shown_default(default: object) -> str | None:
    return str(default) if default else None


def command_tree(name: str = "", depth: int = 3) -> App:
    """A command or a group, with `depth` levels of what is below it, for help and the manual."""
    word = name.rpartition(" ")[2] or "clusterctl"
    if name in catalog.COMMANDS:
        app = _app(word, default_command=_signature_of(catalog.load(name)))
    else:
        app = _app(word, help=catalog.GROUPS.get(name, _HELP))
    for child in _children(name) if depth else ():
        app.command(command_tree(f"{name} {child}".strip(), depth - 1))
    return app


def _print_help(name: str, rest: Sequence[str]) -> None:
    if not name and "--version" in rest:
        print(f"clusterctl {clusterctl.__version__}")
        return
    app = command_tree(name, depth=1)
    app.usage = _usage(name)
    app.help_print([])


def _usage(name: str) -> str:
    if name not in catalog.COMMANDS:
        return " ".join(filter(None, ("Usage: clusterctl", name, "COMMAND [OPTIONS]")))
    parameters = list(inspect.signature(catalog.load(name)).parameters.values())[1:]
    words = [
        p.name.upper() if p.default is p.empty else f"[{p.name.upper()}]"
        for p in parameters
        if p.kind is not p.KEYWORD_ONLY
    ]
    remote = ["-- COMMAND..."] * any(p.name == "command" for p in parameters)
    return " ".join(("Usage: clusterctl", name, *words, "[OPTIONS]", *remote))
