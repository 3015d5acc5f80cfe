"""`demo`: try clusterctl on a simulated cluster."""

import signal
import subprocess
import tempfile
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from clusterctl.commands import catalog
from clusterctl.commands.marks import in_person
from clusterctl.context import Context
from clusterctl.errors import UsageError
from clusterctl.output.report import Report

_SIZES = range(4, 4097)


@in_person
def demo(
    ctx: Context, *, command: Sequence[str] = (), tour: bool = False, nodes: int = 32
) -> Report:
    """Open a shell on a simulated cluster, or run one command there. It leaves nothing behind.

    Example: clusterctl demo -- clusterctl bmc status -n @all

    Args:
        tour: Show the main commands running.
        nodes: How many nodes the cluster has.
    """
    from clusterctl.demo.cluster import Cluster
    from clusterctl.demo.tour import give_tour

    if nodes not in _SIZES:
        raise UsageError(f"--nodes takes a number from {_SIZES[0]} to {_SIZES[-1]}")
    if tour and command:
        raise UsageError("give --tour or a command, not both")
    with (
        tempfile.TemporaryDirectory(prefix="clusterctl-demo-") as directory,
        closing(Cluster(Path(directory), nodes)) as cluster,
    ):
        code = 0
        if tour:
            give_tour(cluster, ctx.console.show)
        elif command:
            code = _run(_with_program(command), cluster.environment())
        else:
            ctx.console.note(
                f"{nodes} simulated nodes are up. Try: clusterctl node rack\nLeave with: exit"
            )
            # No start-up files: they could bring a real site's variables back.
            prompt = {"PS1": "demo$ ", "HISTFILE": f"{directory}/history"}
            code = _run(["bash", "--norc"], cluster.environment() | prompt)
    return Report([], text=lambda: "", exit_code=code)


def _with_program(command: Sequence[str]) -> Sequence[str]:
    """`demo -- node rack` means `demo -- clusterctl node rack`."""
    is_ours = command[0] in {name.split()[0] for name in catalog.COMMANDS}
    return ["clusterctl", *command] if is_ours or command[0].startswith("-") else command


def _run(argv: Sequence[str], environment: dict[str, str]) -> int:
    # Ctrl-C is for the command, which needs the cluster until it has ended.
    previous = signal.signal(signal.SIGINT, lambda *_: None)
    try:
        code = subprocess.run(argv, env=environment, check=False).returncode
    finally:
        signal.signal(signal.SIGINT, previous)
    return code if code >= 0 else 128 - code
