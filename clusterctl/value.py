"""A YAML value that remembers where it was written."""

from collections.abc import Iterable, Iterator
from typing import Any

import msgspec

Path = tuple[str | int, ...]

MAX_DEPTH = 64


class Value(msgspec.Struct, array_like=True, gc=False):
    data: "dict[str, Value] | list[Value] | str | bool | int | float | None"
    file: str = ""
    line: int = 0
    column: int = 0
    typed: str | None = None
    """An unquoted number, boolean or null as it was typed."""
    key_line: int = 0
    key_column: int = 0
    written: str | None = None
    """The text before its variables were substituted, if it had any."""
    layer: str = ""

    @classmethod
    def of(cls, data: object, file: str = "") -> "Value":
        if isinstance(data, dict):
            return cls({key: cls.of(item, file) for key, item in data.items()}, file)
        if isinstance(data, list | tuple):
            return cls([cls.of(item, file) for item in data], file)
        assert data is None or isinstance(data, str | int | float)
        return cls(data, file)

    @property
    def place(self) -> str:
        return f"{self.file}:{self.line}:{self.column}" if self.line else self.file

    @property
    def key_place(self) -> str:
        return f"{self.file}:{self.key_line}:{self.key_column}" if self.key_line else self.place

    @property
    def is_unresolved(self) -> bool:
        """Whether substituting its variables failed, which has been reported."""
        return self.written is not None and self.written == self.data

    @property
    def entries(self) -> "dict[str, Value]":
        return self.data if isinstance(self.data, dict) else {}

    @property
    def items(self) -> "list[Value]":
        return self.data if isinstance(self.data, list) else []

    def children(self) -> "Iterable[tuple[str | int, Value]]":
        return self.entries.items() or enumerate(self.items)

    def get(self, *path: str | int) -> "Value | None":
        value = self
        for step in path:
            if isinstance(step, str) and step in value.entries:
                value = value.entries[step]
            elif isinstance(step, int) and step < len(value.items):
                value = value.items[step]
            else:
                return None
        return value

    def at(self, *path: str | int) -> "Value":
        """The value at `path`, or an empty one at this value's place."""
        return self.get(*path) or self.holding(None)

    def text(self, *path: str | int) -> str:
        """The string at `path`, or an empty one."""
        value = self.get(*path)
        return value.data if value and isinstance(value.data, str) else ""

    def shown(self, *path: str | int) -> str:
        """The string at `path` as it was written: the value of a variable may be a secret."""
        return self.at(*path).written or self.text(*path)

    def holding(self, data: Any) -> "Value":
        """Other data from the same place."""
        return msgspec.structs.replace(self, data=data)

    def plain(self, *, as_written: bool = False) -> Any:
        """The data as dictionaries, lists and scalars."""
        data = self.data
        if isinstance(data, dict):
            return {key: item.plain(as_written=as_written) for key, item in data.items()}
        if isinstance(data, list):
            return [item.plain(as_written=as_written) for item in data]
        return self.written if as_written and self.written is not None else data

    def leaves(self, path: Path = ()) -> "Iterator[tuple[Path, Value]]":
        """Everything that is not a mapping with entries. A list counts as one value."""
        if not self.entries:
            yield path, self
        for key, item in self.entries.items():
            yield from item.leaves((*path, key))

    def problem(self, path: Iterable[str | int], message: str) -> str:
        return located(self.place, path, message)


def dotted(path: Iterable[str | int]) -> str:
    return "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in path)[1:]


def located(place: str, path: Iterable[str | int], message: str) -> str:
    """A mistake as `file:line:column: path: message`."""
    return ": ".join(filter(None, (place, dotted(path), message)))
