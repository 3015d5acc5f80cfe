"""Rows as aligned columns or as CSV."""

import io
import re
from collections.abc import Iterable, Sequence

from clusterctl.nodeset import fold
from clusterctl.output.report import Row
from clusterctl.output.text import one_line

_FORMULA_STARTS = ("=", "+", "-", "@")


def all_keys(rows: Iterable[Row], first: Sequence[str] = ()) -> list[str]:
    return list(dict.fromkeys((*first, *(key for row in rows for key in row))))


def cell(value: object) -> str:
    match value:
        case str():
            return one_line(value)
        case None:
            return ""
        case bool():
            return "true" if value else "false"
        case dict():
            return ",".join(f"{cell(key)}={cell(item)}" for key, item in value.items())
        case list() | tuple():
            return ",".join(map(cell, value))
    return str(value)


def table(rows: Sequence[Row], columns: Sequence[str]) -> str:
    """Never truncates. Leaves out a column in which no row has anything."""
    filled = [[_heading(key), *(cell(row.get(key)) for row in rows)] for key in columns]
    filled = [column for column in filled if any(column[1:])]
    padded = [_padded(column) for column in filled[:-1]] + filled[-1:]
    return "".join("  ".join(line).rstrip() + "\n" for line in zip(*padded, strict=True))


def folded_table(rows: Iterable[Row], columns: Sequence[str]) -> str:
    """One line for the nodes whose rows agree in `columns`."""
    alike: dict[tuple[object, ...], list[str]] = {}
    for row in rows:
        alike.setdefault(tuple(map(row.get, columns)), []).append(row["node"])
    groups = [
        {"nodes": fold(nodes), "count": len(nodes), **dict(zip(columns, values, strict=True))}
        for values, nodes in alike.items()
    ]
    return table(groups, ("nodes", "count", *columns))


def _padded(column: list[str]) -> list[str]:
    width = max(map(len, column))
    return [(text or "-").ljust(width) for text in column]


def _heading(key: str) -> str:
    return one_line(re.sub(r"(?<=[a-z])(?=[A-Z])", "-", key).upper())


def csv_table(rows: Sequence[Row], columns: Sequence[str]) -> str:
    import csv

    stream = io.StringIO()
    writer = csv.writer(stream, lineterminator="\n")
    writer.writerow(map(_inert, columns))
    writer.writerows([_inert(row.get(key)) for key in columns] for row in rows)
    return stream.getvalue()


def _inert(value: object) -> str:
    """A spreadsheet would run text that starts like a formula."""
    text = cell(value)
    is_formula = text.lstrip().startswith(_FORMULA_STARTS) and not isinstance(value, int | float)
    return f"'{text}" if is_formula else text
