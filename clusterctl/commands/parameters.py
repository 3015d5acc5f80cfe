"""Parameters that mean the same in every command."""

from collections.abc import Sequence
from typing import Annotated

from cyclopts import Parameter

from clusterctl.errors import UsageError

Nodes = Annotated[
    str | None,
    Parameter(
        name=("--nodes", "-n"),
        help="A node set, or - to read names from standard input. Default: $CLUSTERCTL_NODES.",
    ),
]
Confirm = Annotated[bool, Parameter(help="Show what will happen, and ask first.")]
Ipmi = Annotated[bool, Parameter(help="Use IPMI, whatever bmc.order says.")]
Root = Annotated[bool, Parameter(alias="-r", help="Log in as root.")]
User = Annotated[str | None, Parameter(help="Log in as this user.")]


def remote_user(user: str | None, root: bool) -> str | None:
    if root and user not in (None, "root"):
        raise UsageError("-r and --user name different accounts; give one of them")
    return "root" if root else user


def require_command(command: Sequence[str], example: str) -> None:
    if not command:
        raise UsageError(f"the command to run goes after --, as in: clusterctl {example}")
