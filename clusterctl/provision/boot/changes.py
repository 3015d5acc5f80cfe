"""Tells people about a change on the boot server: before it is made, and node by node after."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence

from clusterctl.errors import Status, TargetError, Unreachable
from clusterctl.nodeset import fold
from clusterctl.output.report import Row
from clusterctl.provision.boot.server import BootServer, Change, Slot
from clusterctl.runs.outcome import Outcome
from clusterctl.runs.run import Run

_CHECK = "see: clusterctl boot status"


def describe(slots: Mapping[str, Sequence[Slot]], verb: str) -> list[str]:
    """A line of a preview for each boot path."""
    nodes = defaultdict(list)
    for node, own in slots.items():
        for slot in own:
            nodes[slot.boot_path, slot.persistent].append(node)
    return [
        f"{fold(names)} {verb} {path} ({'until unset' if persistent else 'once'})"
        for (path, persistent), names in nodes.items()
    ]


def preview(changes: Mapping[str, Change]) -> list[str]:
    lost = {n: [slot for slot in c.before if slot not in c.after] for n, c in changes.items()}
    saved = [node for node, change in changes.items() if change.save]
    return [
        *describe({node: change.after for node, change in changes.items()}, "will boot"),
        *describe(lost, "will no longer boot"),
        *[f"{fold(saved)}: a file written by hand is kept as NAME.saved"] * bool(saved),
    ]


def details(server: BootServer, node: str, slots: Sequence[Slot]) -> Row:
    return {
        "link": slots[0].name if slots else server.names(node)[0],
        "armed": bool(slots),
        "bootPath": slots[0].boot_path if slots else None,
        "persistent": any(slot.persistent for slot in slots),
    }


def carry_out(server: BootServer, changes: Mapping[str, Change], run: Run) -> None:
    """Make the changes in one go, and record what became of each node."""
    sent = []

    def record(status: Status, error: str) -> None:
        for node in changes:
            run.record(Outcome(node, status, error))

    try:
        slots, failure = _apply(server, changes, lambda: sent.append(True))
    except KeyboardInterrupt:
        if sent:
            record(Status.UNKNOWN, f"interrupted after it was sent; {_CHECK}")
        raise
    except TargetError as error:
        record(Status.UNKNOWN if sent else error.status, f"{error}; {_CHECK}")
        return
    for node, change in changes.items():
        now = slots(node)
        found = details(server, node, now) | {"changed": now != change.before}
        done = now == change.after
        run.record(
            Outcome(node, Status.OK if done else Status.FAILED, None if done else failure, found)
        )


def _apply(
    server: BootServer, changes: Mapping[str, Change], sending: Callable[[], None]
) -> tuple[Callable[[str], list[Slot]], str]:
    """What each node is armed with afterwards, and why that may not be what was asked."""
    try:
        server.apply(changes.values(), sending)
    except Unreachable:
        raise
    except TargetError as error:
        return server.read(), str(error)
    return lambda node: changes[node].after, ""
