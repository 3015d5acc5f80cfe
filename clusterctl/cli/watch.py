"""Keeps a report up to date: in place at a terminal, and one after the other in a pipe."""

import os
import select
import shutil
import time

from clusterctl.cli.terminal import Terminal
from clusterctl.errors import ExitCode
from clusterctl.output.formats import Formatter
from clusterctl.output.report import Report
from clusterctl.output.text import printable

# Long lines are cut at the edge, because wrapping would push the problems off the top.
_FRAME = "\x1b[H\x1b[2J\x1b[?7l{}\x1b[?7h"


def watch(report: Report, formatted: Formatter, terminal: Terminal) -> int:
    in_place = terminal.live and os.isatty(1) and os.environ.get("TERM") != "dumb"
    shown = None
    while report.again and report.exit_code != ExitCode.INTERRUPTED:
        text = formatted(report)
        if in_place:
            terminal.write(_frame(text, printable(report.summary)))
        elif (text, report.summary) != shown:
            terminal.write(text)
            terminal.note(report.summary)
        shown = text, report.summary
        if _nobody_reads():
            break
        report = report.again()
    return report.exit_code


def _frame(text: str, summary: str) -> str:
    lines = [f"{time.strftime('%H:%M:%S')}  Ctrl-C ends", *text.splitlines()]
    notes = ["", *summary.splitlines()]
    room = max(3, shutil.get_terminal_size().lines - len(notes) - 1)
    if len(lines) > room:
        lines[room - 1 :] = [f"... and {len(lines) - room + 1} more lines"]
    return _FRAME.format("".join(f"{line}\n" for line in (*lines, *notes)))


def _nobody_reads() -> bool:
    output = select.poll()
    output.register(1, select.POLLERR | select.POLLHUP)
    return bool(output.poll(0))
