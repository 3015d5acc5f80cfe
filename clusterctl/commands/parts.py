"""Reports on nodes that have several parts each, such as ports."""

from collections.abc import Sequence

from msgspec.structs import replace

from clusterctl.output.report import Report
from clusterctl.output.table import table
from clusterctl.runs.outcome import Outcome, View, per_node


def per_part(key: str, *columns: str) -> View:
    """One item a node, with its parts under `key`. The table has a line for each part."""

    def view(outcomes: Sequence[Outcome]) -> Report:
        report = per_node(*columns)(outcomes)

        def text() -> str:
            lines = [row | part for row in report.rows for part in row.get(key) or [{}]]
            return table(lines, report.columns)

        return replace(report, text=text, columns=())

    return view
