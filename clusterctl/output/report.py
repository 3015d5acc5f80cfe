"""What a command hands back to be printed."""

from collections.abc import Callable, Sequence
from typing import Any

import msgspec

from clusterctl.errors import ExitCode

Row = dict[str, Any]


class Report(msgspec.Struct, frozen=True):
    data: Any
    """What `-o json` prints: usually a list of rows, with camelCase keys."""
    columns: Sequence[str] = ()
    """The keys that the table shows. `wide` and `csv` show all."""
    text: Callable[[], str] | None = None
    """What people see instead of a table."""
    names: Sequence[str] | None = None
    """What `-o name` and `-o nodeset` print. Unset: each row's `node`."""
    summary: str = ""
    """A closing note for standard error."""
    exit_code: int = ExitCode.OK
    coloured: Callable[[], str] | None = None
    """Replaces `text` at a terminal. It is printed as it is, so it must escape foreign text."""
    again: "Callable[[], Report] | None" = None
    """Waits, and gives the report that follows this one. The command line keeps asking."""

    @property
    def rows(self) -> list[Row]:
        items = self.data if isinstance(self.data, list) else [self.data]
        return [item if isinstance(item, dict) else {"value": item} for item in items]
