"""Runs the real tour, and draws what it printed as an SVG picture, with colours added.

Usage: picture.py FILE
"""

import subprocess
import sys
import textwrap
from html import escape
from itertools import accumulate
from pathlib import Path

WIDEST, WIDEST_SENTENCE = 120, 66
CELL_WIDTH, LINE_HEIGHT, MARGIN = 7.8, 17, 20
BACKGROUND, TEXT = "#14181f", "#c9d1d9"
COLOURS = {
    "#7d8793": ("# ",),
    "#79c0ff": ("$ ",),
    "#7ee787": ("ok: ",),
    "#ff9b8f": ("clusterctl: ", "failed: ", "unreachable: ", "[unreachable", "Nothing was sent"),
    "#e3b341": ("--- ", "Dry run"),
}


def tour_picture():
    argv = [sys.executable, "-m", "clusterctl", "demo", "--tour"]
    printed = subprocess.run(argv, stdout=subprocess.PIPE, text=True, check=True).stdout
    columns = _two_columns([list(_lines(stop)) for stop in printed.strip().split("\n\n")])
    left, right = (round(max(len(line) for line, _ in c) * CELL_WIDTH) + MARGIN for c in columns)
    width, height = left + right + MARGIN, max(map(len, columns)) * LINE_HEIGHT + MARGIN
    texts = "".join(
        f'<text x="{MARGIN + index * left}" y="{MARGIN + 10 + row * LINE_HEIGHT}"'
        f' fill="{colour}" xml:space="preserve">{escape(line)}</text>\n'
        for index, column in enumerate(columns)
        for row, (line, colour) in enumerate(column)
        if line
    )
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" font-size="13"'
        ' font-family="DejaVu Sans Mono, Menlo, Consolas, monospace" role="img">\n'
        "<title>What clusterctl demo --tour prints</title>\n"
        f'<rect width="100%" height="100%" rx="8" fill="{BACKGROUND}"/>\n{texts}</svg>\n'
    )


def _lines(stop):
    for line in [*stop.splitlines(), ""]:
        colour = next((c for c, starts in COLOURS.items() if line.startswith(starts)), TEXT)
        # A table must stay in line, and a command may wrap.
        room = WIDEST if "  " in line else WIDEST_SENTENCE
        wrapped = textwrap.wrap(line, room, subsequent_indent="    ", break_on_hyphens=False)
        yield from ((part, colour) for part in wrapped or [""])


def _two_columns(stops):
    ends = list(accumulate(map(len, stops)))
    split = min(ends, key=lambda end: abs(2 * end - ends[-1]))
    lines = [line for stop in stops for line in stop]
    return lines[:split], lines[split:]


if __name__ == "__main__":
    Path(sys.argv[1]).write_text(tour_picture())
