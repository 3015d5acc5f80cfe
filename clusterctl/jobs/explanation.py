"""Each setting of a job, with where it came from."""

from collections.abc import Iterator

from clusterctl.jobs.resolver import Resolution, without_resets
from clusterctl.output.report import Report, Row
from clusterctl.output.table import table
from clusterctl.value import Path, Value, dotted


def explain(resolution: Resolution, *, reveal: bool) -> Report:
    scheduler = resolution.settings.text("scheduler")
    sections = {
        name: Value({key: without_resets(value) for key, value in section.entries.items()})
        for name, section in resolution.schedulers.entries.items()
        if name == scheduler or (scheduler == "auto" and _is_configured(section))
    }
    role = {"role": resolution.role} if resolution.role.data else {}
    tree = Value(role | resolution.settings.entries | {"schedulers": Value(sections)})
    entry_at = {
        (value.place, path[-1]): name
        for name, entry in resolution.entries
        for path, value in _values(entry)
    }
    rows: list[Row] = [
        {
            "setting": dotted(path),
            "value": value.plain(as_written=not reveal),
            "layer": value.layer,
            "entry": entry_at.get((value.place, path[-1])),
            "source": value.place,
        }
        for path, value in _values(tree)
    ]
    return Report(
        tree.plain(as_written=not reveal),
        text=lambda: table(rows, ("setting", "value", "layer", "entry", "source")),
    )


def _is_configured(section: Value) -> bool:
    return any(value.layer != "defaults" for _, value in _values(section))


def _values(tree: Value) -> Iterator[tuple[Path, Value]]:
    """The items of a list come one by one, because a union takes them from several places."""
    for path, leaf in tree.leaves():
        if leaf.data not in (None, {}):
            yield from ((path, value) for value in leaf.items or [leaf])
