"""The result of one check, and the report that lists them."""

from collections import Counter
from collections.abc import Sequence
from typing import Literal

import msgspec

from clusterctl.errors import ExitCode
from clusterctl.output.report import Report
from clusterctl.output.table import table
from clusterctl.output.text import one_line

Verdict = Literal["ok", "warning", "failed", "unreachable"]
"""A warning is about something that only a fallback, or a few commands or nodes, need."""

_EXIT_CODES = {"failed": ExitCode.FAILED, "unreachable": ExitCode.UNREACHABLE}


class Finding(msgspec.Struct, frozen=True):
    name: str
    detail: str
    status: Verdict = "ok"
    fix: str | None = None


def report(findings: Sequence[Finding]) -> Report:
    counts = Counter(finding.status for finding in findings)
    return Report(
        msgspec.to_builtins(list(findings)),
        text=lambda: _text(findings),
        summary=", ".join(f"{status}: {count}" for status, count in counts.items()),
        exit_code=max(_EXIT_CODES.get(status, ExitCode.OK) for status in counts),
    )


def _text(findings: Sequence[Finding]) -> str:
    rows = []
    for finding in findings:
        rows.append({"status": finding.status, "check": finding.name, "detail": finding.detail})
        if finding.fix:
            rows.append({"status": " ", "check": " ", "detail": f"Fix: {one_line(finding.fix)}"})
    return table(rows, ("status", "check", "detail"))
