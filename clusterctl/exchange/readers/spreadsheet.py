"""A rack spreadsheet, saved as CSV."""

import csv
import io
import re
from collections.abc import Iterator
from itertools import islice, zip_longest
from typing import NamedTuple

from clusterctl.errors import UsageError
from clusterctl.exchange.findings import UNREADABLE, Findings
from clusterctl.exchange.labels import NOTHING, field_called, may_be_secret, squeezed
from clusterctl.exchange.readers.files import read_text
from clusterctl.nodeset import fold, terms

_NODE_COLUMNS = ("node", "nodes", "nodename", "name", "host", "hostname")
_TITLE_ROWS = 100
_TOTAL = re.compile(r"(grand |sub)?(totals?|sum)\b(?![-.\[])", re.IGNORECASE)
_IDENTIFYING = {"address", "bmcAddress", "macs"}
_EMPTY_SLOT = (*NOTHING, "empty", "blank", "free", "spare", "unused", "reserved")


class _Header(NamedTuple):
    delimiter: str
    row: int
    cells: list[str]


class _Row(NamedTuple):
    place: str
    number: int
    node: str
    facts: list[tuple[str, str]]
    filled: set[str | None]
    """The fields that it gives."""


def read(
    file: str, findings: Findings, node_column: str | None = None, encoding: str | None = None
) -> None:
    text = read_text(file, encoding, errors="replace").replace("\N{NO-BREAK SPACE}", " ")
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
    sheet.finish()


def _refuse_unreadable(cells: list[str]) -> None:
    if cell := next((cell for cell in cells if UNREADABLE in cell), None):
        raise UsageError(
            f'cannot decode "{cell}"; save the sheet as UTF-8 (in Excel: "CSV UTF-8"),'
            " or name its encoding, as in --encoding cp1252"
        )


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
        _refuse_unreadable(headings)
        self._findings = findings
        self._rows: list[_Row] = []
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
        _, node = facts.pop(self._node_column)
        filled = {field_called(label) for label, cell in facts if cell.lower() not in NOTHING}
        if node.lower() in _EMPTY_SLOT and filled & _IDENTIFYING:
            raise UsageError("has an address, but names no node")
        if node.lower() in _EMPTY_SLOT or _TOTAL.match(node):
            self._findings.leave_out(f"row {number}", "they name no node")
            return
        for index, (label, cell) in enumerate(zip(self._labels, cells, strict=False)):
            if cell and not label:
                self._findings.leave_out(f"column {index + 1}", "they have no heading")
        self._rows.append(_Row(place, number, node, [fact for fact in facts if fact[0]], filled))

    def finish(self) -> None:
        """Only the other rows tell a node from a heading, a total or a shelf."""
        usual = set[str | None]().union(*(row.filled for row in self._rows))
        telling = usual & _IDENTIFYING or usual
        racks = {cell for row in self._rows for k, cell in row.facts if field_called(k) == "rack"}
        rackless: list[str] = []
        for row in self._rows:
            is_a_word = not any(map(str.isdigit, row.node)) or row.node in racks
            if is_a_word and telling and not row.filled & telling:
                why = "they lack what nodes have, and may be headings or totals"
                self._findings.leave_out(f'"{row.node}" (row {row.number})', why)
                continue
            with self._findings.reading(row.place):
                names = self._add_node(row)
                rackless += names if "rack" in usual - row.filled else ()
        if rackless:
            self._findings.notes.append(
                f"No rack is given for {fold(rackless)}. If cells are merged, fill in each of them."
            )

    def _add_node(self, row: _Row) -> list[str]:
        _refuse_unreadable(
            [row.node, *(cell for k, cell in row.facts if not may_be_secret(k, cell))]
        )
        if len(list(terms(row.node))) > 1:
            raise UsageError(f'"{row.node}" is neither one node nor one range such as exe[01-04]')
        if "rack" in self._fields and "level" in row.filled and "rack" not in row.filled:
            raise UsageError("has a level but no rack; if cells are merged, fill in each of them")
        return self._findings.add(row.place, row.node, row.facts)
