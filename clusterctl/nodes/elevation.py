"""Draws racks from the front, with each node at its level."""

import shutil
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from itertools import pairwise

from clusterctl.nodes.inventory import Node
from clusterctl.nodeset import natural_order
from clusterctl.output.colour import Colour, painted
from clusterctl.output.text import one_line

_GAP = "  "
_TALLEST_RACK = 60
_NO_LEVEL = "?"

_Racks = dict[str, dict[str, list[str]]]
"""Rack, then level, then the nodes there."""


def elevation(
    nodes: Iterable[Node],
    labels: Mapping[str, str] | None = None,
    colours: Mapping[str, Colour] | None = None,
) -> str:
    """The racks of `nodes`, side by side as far as the terminal is wide. Safe to print.

    A label follows its node's name. Nodes without a rack or a level are drawn under "?".
    """
    racks: _Racks = defaultdict(lambda: defaultdict(list))
    for node in nodes:
        racks[node.rack or "?"][_level(node.level)].append(node.name)
    drawn = [_Rack(name, racks[name], labels or {}, colours or {}) for name in natural_order(racks)]
    return "\n".join(map(_side_by_side, _rows_of(drawn)))


def _level(text: str) -> str:
    return (text.lstrip("0") or "0") if _is_number(text) else text or _NO_LEVEL


def _is_number(text: str) -> bool:
    return text.isascii() and text.isdigit() and len(text) < 10


class _Rack:
    def __init__(
        self,
        name: str,
        levels: Mapping[str, list[str]],
        labels: Mapping[str, str],
        colours: Mapping[str, Colour],
    ) -> None:
        self.name = one_line(name)
        self.levels = levels
        self._colours = colours
        self._cells = {
            node: one_line(f"{node} {labels.get(node, '')}".strip())
            for nodes in levels.values()
            for node in nodes
        }
        self._cell_width = max(map(len, self._cells.values()))
        # Nodes that share a level sit in one chassis. Those without a level each get a line.
        across = max((len(n) for level, n in levels.items() if level != _NO_LEVEL), default=1)
        self._inside = max(len(self.name), across * (self._cell_width + len(_GAP)) - len(_GAP))
        self._margin = max(2, *(len(one_line(level)) for level in levels))
        self.width = self._margin + self._inside + len(" |  |")

    def lines(self, levels: list[str], loose_lines: int) -> Iterator[str]:
        edge = f"{'':{self._margin}} +{'-' * (self._inside + 2)}+"
        yield f"{'':{self._margin}}   {self.name}".ljust(self.width)
        yield edge
        for level in levels:
            if (_is_number(level) and len(level) <= self._margin) or level in self.levels:
                yield self._shelf(level, self.levels.get(level, []))
            else:
                yield self._shelf("", [])
        loose = self.levels.get(_NO_LEVEL, [])
        for index in range(loose_lines):
            yield self._shelf(_NO_LEVEL if index < len(loose) else "", loose[index : index + 1])
        yield edge

    def _shelf(self, level: str, nodes: list[str]) -> str:
        cells = [self._cells[node].ljust(self._cell_width) for node in nodes]
        padding = " " * (self._inside - len(_GAP.join(cells)))
        shown = _GAP.join(map(painted, cells, map(self._colours.get, nodes)))
        return f"{one_line(level):>{self._margin}} | {shown}{padding} |"


def _rows_of(racks: list[_Rack]) -> list[list[_Rack]]:
    columns = shutil.get_terminal_size().columns
    rows: list[list[_Rack]] = []
    for rack in racks:
        if rows and sum(r.width + len(_GAP) for r in rows[-1]) + rack.width <= columns:
            rows[-1].append(rack)
        else:
            rows.append([rack])
    return rows


def _side_by_side(racks: list[_Rack]) -> str:
    levels = _top_down({level for rack in racks for level in rack.levels} - {_NO_LEVEL})
    loose_lines = max(len(rack.levels.get(_NO_LEVEL, [])) for rack in racks)
    lines = zip(*(rack.lines(levels, loose_lines) for rack in racks), strict=True)
    return "".join(_GAP.join(parts).rstrip() + "\n" for parts in lines)


def _top_down(used: set[str]) -> list[str]:
    """Empty levels are drawn too, so that the picture matches the room."""
    numbers = sorted(int(level) for level in used if _is_number(level))
    gaps = (range(low + 1, high) for low, high in pairwise([0, *numbers]))
    empty = {str(number) for gap in gaps if len(gap) <= _TALLEST_RACK for number in gap}
    return natural_order(used | empty)[::-1]
