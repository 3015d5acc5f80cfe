"""A rack spreadsheet, saved as CSV."""

import csv
import io
import re
from collections.abc import Iterator
from itertools import islice, zip_longest
from typing import NamedTuple

from clusterctl.errors import UsageError
from clusterctl.exchange.findings import Findings, field_called, squeezed
from clusterctl.exchange.readers.files import read_text
from clusterctl.nodeset import terms

_NODE_COLUMNS = ("node", "nodes", "nodename", "name", "host", "hostname")
_TITLE_ROWS = 100
_TOTAL = re.compile(r"(grand |sub)?(totals?|sum)\b(?![-.\[])", re.IGNORECASE)


class _Header(NamedTuple):
    delimiter: str
    row: int
    cells: list[str]


def read(file: str, findings: Findings, node_column: str | None = None) -> None:
    text = read_text(file)
    wanted = (squeezed(node_column),) if node_column else _NODE_COLUMNS
    header = _find_header(text, file, wanted)
    try:
        sheet = _Sheet(header.cells, wanted, findings)
    except UsageError as error:
        raise UsageError(f"{file}: row {header.row}: {error}") from None
    number = header.row
    try:
        for number, cells in islice(_rows(text, header.delimiter, strict=True), header.row, None):
            if any(cells) and cells != header.cells and not cells[0].startswith("# "):
                with findings.reading(place := f"{file}: row {number}"):
                    sheet.add(place, number, cells)
    except csv.Error as error:
        raise UsageError(f"{file}: row {number + 1}: check its quotes ({error})") from None


def _rows(text: str, delimiter: str, *, strict: bool) -> Iterator[tuple[int, list[str]]]:
    # Strict reading finds a quote that is never closed, which would swallow the rows below it.
    # It also refuses spaces after a closing quote, which are harmless.
    text = re.sub(rf'" +(?={delimiter}|$)', '"', text, flags=re.MULTILINE)
    rows = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=strict)
    return enumerate(([cell.strip() for cell in row] for row in rows), 1)


def _find_header(text: str, file: str, wanted: tuple[str, ...]) -> _Header:
    """The row, and the delimiter, that give a node column and the most other known ones."""
    candidates = [
        _Header(delimiter, number, cells)
        for delimiter in ",;\t"
        for number, cells in islice(_rows(text[:100_000], delimiter, strict=False), _TITLE_ROWS)
        if any(squeezed(cell) in wanted for cell in cells)
    ]
    if not candidates:
        raise UsageError(
            f"{file}: no row has a column called {', '.join(wanted)};"
            " add a header row, or name the column with --node-column"
        )
    return max(
        candidates,
        key=lambda h: (sum(map(bool, map(field_called, h.cells))), sum(map(bool, h.cells)), -h.row),
    )


class _Sheet:
    def __init__(self, headings: list[str], wanted: tuple[str, ...], findings: Findings) -> None:
        self._findings = findings
        self._labels = [re.sub(r"\W+", "_", heading.lower()).strip("_") for heading in headings]
        self._fields = [field_called(label) for label in self._labels]
        seen: dict[str, str] = {}
        for heading, label, field in zip(headings, self._labels, self._fields, strict=True):
            if label and field != "macs" and (field or label) in seen:
                first = seen[field or label]
                raise UsageError(f'the columns "{first}" and "{heading}" mean the same; rename one')
            seen[field or label] = heading
        found = [i for i, label in enumerate(self._labels) if squeezed(label) in wanted]
        found = [i for i in found if self._labels[i] == "node"] or found
        if len(found) > 1:
            either = " or ".join(f'"{headings[i]}"' for i in found)
            raise UsageError(f"{either} could name the nodes; choose with --node-column")
        self._node_column = found[0]

    def add(self, place: str, number: int, cells: list[str]) -> None:
        if any(cells[len(self._labels) :]):
            raise UsageError("has more cells than the header; quote a value that has a delimiter")
        facts = list(zip_longest(self._labels, cells[: len(self._labels)], fillvalue=""))
        filled = {field for field, cell in zip(self._fields, cells, strict=False) if cell}
        _, node = facts.pop(self._node_column)
        if not node and filled & {"address", "bmcAddress", "macs"}:
            raise UsageError("has an address, but names no node")
        if not node or _TOTAL.match(node):
            self._findings.leave_out(f"row {number}", "they name no node")
            return
        if len(list(terms(node))) > 1:
            raise UsageError(f'"{node}" is neither one node nor one range such as exe[01-04]')
        if "rack" in self._fields and "level" in filled and "rack" not in filled:
            raise UsageError("has a level but no rack; if cells are merged, fill in each of them")
        for index, (label, cell) in enumerate(zip(self._labels, cells, strict=False)):
            if cell and not label:
                self._findings.leave_out(f"column {index + 1}", "they have no heading")
        self._findings.add(place, node, ((label, cell) for label, cell in facts if label))
