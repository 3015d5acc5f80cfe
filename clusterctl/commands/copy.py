"""`copy`: files to many nodes, and from them."""

import os
import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from clusterctl.commands.parameters import Confirm, Nodes, Root, User, remote_user
from clusterctl.context import Context
from clusterctl.duration import Duration
from clusterctl.errors import Failed, UsageError
from clusterctl.output.text import counted
from clusterctl.runs.fanout import Attempt
from clusterctl.runs.outcome import per_node
from clusterctl.runs.plan import Plan, Work
from clusterctl.ssh.capture import Capture
from clusterctl.ssh.command import Command, Completed, Destination
from clusterctl.ssh.download import Download, local_name
from clusterctl.ssh.upload import Upload, source_name

if TYPE_CHECKING:
    from clusterctl.runs.run import Run

_Transfer = Callable[[Attempt, Destination], None]
_AS_FOR_SCP = re.compile(r"[^/:]+:(/|~|$)")


def copy(
    ctx: Context,
    *paths: str,
    nodes: Nodes = None,
    download: bool = False,
    recursive: Annotated[bool, Parameter(alias="-R")] = False,
    root: Root = False,
    user: User = None,
    timeout: Duration | None = None,
    confirm: Confirm = False,
) -> Plan:
    """Copy files to nodes, or fetch them into a folder for each node.

    A file appears only when it is complete. A replaced one keeps its mode and owner.

    Example: clusterctl copy -n @rack:R02 -r slurm.conf /etc/slurm/

    Args:
        paths: One or more sources, and then the target.
        download: Fetch the sources from each node into TARGET/NODE/.
        recursive: Copy folders with all that is in them.
        timeout: Give up on a node after this long.
    """
    if len(paths) < 2 or not all(paths):
        raise UsageError("name a source and a target, as in: clusterctl copy -n NODES motd /etc/")
    *sources, target = paths
    for remote in sources if download else [target]:
        # Otherwise $CLUSTERCTL_NODES would get what was meant for the host in front of the colon.
        if _AS_FOR_SCP.match(remote):
            raise UsageError(f'"{remote}": name the nodes with -n, and give the path by itself')
    limit = timeout.seconds if timeout else None

    def prepare(admitted: Sequence[str]) -> Work:
        destinations = {node: ctx.ssh.node(node, remote_user(user, root)) for node in admitted}
        transfer, note = (_down if download else _up)(ctx, sources, target, recursive, limit)

        def act(run: "Run") -> None:
            most = ctx.settings.fanout.max
            run.each(admitted, lambda a: transfer(a, destinations[a.node]), limit=most)

        return Work(act, per_node("files", "bytes", "folder", "leftOut"), [note])

    action = f"{'download' if download else 'copy'} {' '.join(sources)} to {target}"
    return Plan(action, ctx.select(nodes), prepare, ask=confirm, daily=True)


def _up(
    ctx: Context, sources: Sequence[str], target: str, recursive: bool, timeout: float | None
) -> tuple[_Transfer, str]:
    _refuse_twins(map(source_name, sources))
    upload = Upload(sources, _on_node(target), recursive=recursive)

    def transfer(attempt: Attempt, to: Destination) -> None:
        capture = Capture()
        command = Command.of(upload.argv, stdin=upload, timeout=timeout)
        exit_code = ctx.ssh.execute(to, command, capture.write, attempt.sending)
        Completed(exit_code, b"", bytes(capture.stderr)).checked("the copy failed")
        attempt.details.update(files=upload.files, bytes=upload.size)

    return transfer, f"{counted(upload.files, 'file')} of {counted(upload.size, 'byte')} for each."


def _down(
    ctx: Context, sources: Sequence[str], target: str, recursive: bool, timeout: float | None
) -> tuple[_Transfer, str]:
    _refuse_twins(map(local_name, sources))
    folder = Path(target)
    nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not (nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK)):
        raise UsageError(f"{nearest} is not a folder that you can write in")

    def transfer(attempt: Attempt, to: Destination) -> None:
        own = folder / attempt.node
        download = Download(
            own,
            lambda argv, sink: ctx.ssh.execute(
                to, Command.of(argv, timeout=timeout), sink, attempt.sending
            ),
        )
        failures = []
        for source in sources:
            try:
                download.fetch(_on_node(source), recursive=recursive)
            except Failed as error:
                failures.append(str(error))
            attempt.details.update(
                files=download.files,
                bytes=download.size,
                folder=str(own),
                leftOut=download.left_out,
            )
        if failures:
            raise Failed("; ".join(failures))

    return transfer, f"Each node's files go to {folder}/NODE/."


def _on_node(path: str) -> str:
    """No shell sees the path, and one that is not absolute starts in the home directory anyway."""
    return f".{path[1:]}" if path == "~" or path.startswith("~/") else path


def _refuse_twins(names: Iterable[str]) -> None:
    name, count = Counter(names).most_common(1)[0]
    if count > 1:
        raise UsageError(f'{count} sources are called "{name}", and one would replace the other')
