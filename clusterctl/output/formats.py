"""The formats of `-o`."""

from collections.abc import Callable, Sequence

import msgspec

from clusterctl.errors import UsageError, suggestion
from clusterctl.nodeset import fold
from clusterctl.output.colour import colour_is_wanted
from clusterctl.output.report import Report
from clusterctl.output.table import all_keys, csv_table, table
from clusterctl.output.text import one_line, printable

Formatter = Callable[[Report], str]

FOR_PEOPLE = ("table", "wide")


def formatter(name: str) -> Formatter:
    """Fails here, before anything runs, for a format that could not be printed."""
    if name.startswith("jq="):
        return _jq(name.removeprefix("jq="))
    if name not in _FORMATS:
        hint = suggestion(name, _FORMATS) or f"; use {', '.join(_FORMATS)} or jq=PROGRAM"
        raise UsageError(f'there is no output format "{name}"{hint}')
    return _FORMATS[name]


def _table(report: Report) -> str:
    if report.coloured and colour_is_wanted():
        return report.coloured()
    if report.text:
        return printable(report.text())
    return table(report.rows, report.columns or all_keys(report.rows))


def _wide(report: Report) -> str:
    if report.text and not report.columns:
        return _table(report)
    return table(report.rows, all_keys(report.rows, report.columns))


def _csv(report: Report) -> str:
    return csv_table(report.rows, all_keys(report.rows, report.columns))


def json_text(data: object) -> str:
    import json

    return msgspec.json.format(json.dumps(data), indent=2) + "\n"


def _yaml(report: Report) -> str:
    from clusterctl.output.yaml_text import yaml_text

    return yaml_text(report.data)


def _names(report: Report) -> Sequence[str]:
    if report.names is not None:
        return report.names
    key = next((key for key in ("node", "name") if all(key in row for row in report.rows)), None)
    if key is None:
        raise UsageError("this result has no names to print; choose another -o")
    return list(dict.fromkeys(row[key] for row in report.rows))


def _jq(source: str) -> Formatter:
    import json

    import jq

    try:
        program = jq.compile(source)
    except ValueError as error:
        raise UsageError(f"the jq program is wrong: {error}") from None

    def apply(report: Report) -> str:
        try:
            results = program.input_text(json.dumps(report.data)).all()
        except ValueError as error:
            raise UsageError(f"the jq program failed: {error}") from None
        return "".join(printable(r) + "\n" if isinstance(r, str) else json_text(r) for r in results)

    return apply


_FORMATS: dict[str, Formatter] = {
    "table": _table,
    "wide": _wide,
    "json": lambda report: json_text(report.data),
    "yaml": _yaml,
    "csv": _csv,
    "nodeset": lambda report: one_line(fold(_names(report))) + "\n",
    "name": lambda report: "".join(one_line(name) + "\n" for name in _names(report)),
}
FORMAT_NAMES = (*_FORMATS, "jq=")
