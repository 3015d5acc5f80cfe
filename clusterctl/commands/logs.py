"""What the commands that show a service's log have in common."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter, validators

from clusterctl.output.report import Report

if TYPE_CHECKING:
    from clusterctl.provision.service_host import ServiceHost

Lines = Annotated[int, Parameter(help="How many lines.", validator=validators.Number(gte=1))]


def log_report(
    host: "ServiceHost", path: str, count: int, words: Iterable[str] | None, writer: str = ""
) -> Report:
    lines = host.log(path, count, words, writer)
    return Report(
        [{"line": line} for line in lines],
        text=lambda: "".join(f"{line}\n" for line in lines),
        summary="" if lines else f"{path} on {host.name} has no such lines.",
    )
