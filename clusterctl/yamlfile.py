"""Reads YAML into values with positions, in one pass over the parser's events."""

import re
from collections.abc import Iterator
from json import detect_encoding
from typing import Any

import msgspec
from ruamel.yaml import YAML, events
from ruamel.yaml.error import MarkedYAMLError, YAMLError

from clusterctl.errors import ConfigError
from clusterctl.value import MAX_DEPTH, Value

MAX_ALIASED_VALUES = 500_000

_WORDS: dict[str, bool | None] = {
    **dict.fromkeys(("", "~", "null", "Null", "NULL")),
    **dict.fromkeys(("true", "True", "TRUE"), True),
    **dict.fromkeys(("false", "False", "FALSE"), False),
}
# A number with a leading zero stays text: it is a file mode or a padded index.
_NUMBER = re.compile(r"[-+]?(?:0|[1-9][0-9]{0,17})(\.[0-9]{1,18})?")
_STANDARD_TAG = "tag:yaml.org,2002:"
_TEXT_IN_A_VALUE = 64

# The C parser is ten times as fast as the other, but takes any : or ? within brackets for syntax,
# and so rejects [00:11:22] and {u: http://h/x?y}. Where they are text it is shown a noncharacter.
_COLON_MASK, _QUESTION_MASK = "\ufdd0", "\ufdd1"
_COLON_IN_TEXT = re.compile(r""":(?=[^\s,\[\]{}])(?<!["'\]}]:)(?<!["'\]}] :)""")
_QUESTION_IN_TEXT = re.compile(r"\?(?:(?=\S)|(?<=[^\s,\[{]\?))")
_UNMASKED = str.maketrans(_COLON_MASK + _QUESTION_MASK, ":?")


def parse(content: bytes, file: str) -> list[Value]:
    """The documents of a file, without the empty ones."""
    text = decoded(content, file)
    if _COLON_MASK in text or _QUESTION_MASK in text:
        raise ConfigError(f"{file}: U+FDD0 and U+FDD1 are not characters; remove them")
    masked = _QUESTION_IN_TEXT.sub(_QUESTION_MASK, _COLON_IN_TEXT.sub(_COLON_MASK, text))
    try:
        return _Builder(file, YAML(typ="safe").parse(masked.encode())).documents()
    except MarkedYAMLError as error:
        raise ConfigError(_explain(error, text, file)) from None
    except YAMLError as error:
        line = masked.encode().count(b"\n", 0, getattr(error, "position", 0)) + 1
        raise ConfigError(f"{file}:{line}: holds a control character; remove it") from None


def decoded(content: bytes, file: str) -> str:
    try:
        return content.decode(detect_encoding(content))
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise ConfigError(f"{file}:{line}: is not UTF-8; save the file as UTF-8 text") from None


def scalar(text: str) -> str | bool | int | float | None:
    """What an unquoted scalar means."""
    if text in _WORDS:
        return _WORDS[text]
    if number := _NUMBER.fullmatch(text):
        return float(text) if number[1] else int(text)
    return text


def _explain(error: MarkedYAMLError, text: str, file: str) -> str:
    """Name the cause and the cure. The line is not quoted, because it may hold a password."""
    mark = error.problem_mark or error.context_mark
    began = error.context_mark or mark
    lines = text.splitlines()
    line = lines[mark.line] if mark.line < len(lines) else ""
    here = line[mark.column : mark.column + 1]
    # A first key without a plain space after it reads as text, and the next line gets the blame.
    near = (mark.line, began.line, mark.line - 1)
    if here == "\t" or line.lstrip(" ").startswith("\t"):
        message = "a tab cannot indent or separate in YAML; use spaces"
    elif spaced := [n for n in near if "\xa0" in "".join(lines[n : n + 1])]:
        return f"{file}:{spaced[0] + 1}: holds a no-break space; type a plain one"
    elif here == "`":
        message = "a line cannot start with `; remove the Markdown fence"
    elif here == "@":
        message = 'a value that starts with @ needs quotes, as in "@group"'
    elif here == "%":
        message = 'a value that starts with % needs quotes, as in "%h"'
    elif re.search(r": +\{[\w.]+\}$", line[: mark.column]):
        message = 'a template that starts with { needs quotes, as in "{name}.example.org"'
    elif here == "[":
        message = 'a node set with brackets needs quotes inside a list, as in ["exe[1-4]"]'
    elif here == "{" and line[: mark.column].endswith("$"):
        message = 'a variable needs quotes inside brackets or braces, as in ["${NAME}"]'
    else:
        message = ", ".join(filter(None, (error.context, error.problem)))
    return f"{file}:{mark.line + 1}:{mark.column + 1}: {message}"


class _Builder:
    def __init__(self, file: str, stream: Iterator[Any]) -> None:
        self._file = file
        self._stream = stream
        self._anchors: dict[str, tuple[Value, int, int]] = {}
        self._aliased = 0
        self._problems: list[str] = []

    def documents(self) -> list[Value]:
        found = []
        for event in self._stream:
            if isinstance(event, events.DocumentStartEvent):
                self._anchors.clear()
                found.append(self._value(next(self._stream), 1))
        if self._problems:
            raise ConfigError(*self._problems)
        return [document for document in found if document.data is not None]

    def _value(self, event: Any, depth: int) -> Value:
        mark = event.start_mark
        value = Value(None, self._file, mark.line + 1, mark.column + 1)
        kind = type(event)
        if kind is events.AliasEvent:
            return self._alias(event.anchor, value, depth)
        if event.ctag is not None and not event.tag.startswith(_STANDARD_TAG):
            self._problems.append(f"{value.place}: a value that starts with ! needs quotes")
        if kind is events.ScalarEvent:
            quoted = event.style or (event.ctag is not None and event.tag.endswith(":str"))
            text = event.value if event.value.isascii() else event.value.translate(_UNMASKED)
            value.data = text if quoted else scalar(text)
            if value.data is not text:
                value.typed = text
        else:
            _refuse_depth(value, depth)
            is_mapping = kind is events.MappingStartEvent
            value.data = self._mapping(depth + 1) if is_mapping else self._sequence(depth + 1)
        if event.anchor is not None:
            self._anchors[event.anchor] = (value, *_size_and_depth(value))
        return value

    def _sequence(self, depth: int) -> list[Value]:
        items = []
        while type(event := next(self._stream)) is not events.SequenceEndEvent:
            items.append(self._value(event, depth))
        return items

    def _mapping(self, depth: int) -> dict[str, Value]:
        entries: dict[str, Value] = {}
        while type(event := next(self._stream)) is not events.MappingEndEvent:
            key = self._value(event, depth)
            value = self._value(next(self._stream), depth)
            value.key_line, value.key_column = key.line, key.column
            name = key.data if key.typed is None else key.typed
            if not isinstance(name, str):
                self._problems.append(
                    f"{key.place}: a key must be text; quote a value that starts with {{ or ["
                )
            elif name in entries:
                self._problems.append(
                    f'{key.place}: the key "{name}" is already on line {entries[name].key_line};'
                    " keep one of them, or put --- between two documents"
                )
            else:
                entries[name] = value
        return self._with_merge_key(entries) if "<<" in entries else entries

    def _with_merge_key(self, entries: dict[str, Value]) -> dict[str, Value]:
        merged = entries.pop("<<")
        for source in merged.items or [merged]:
            if not isinstance(source.data, dict):
                self._problems.append(f"{merged.key_place}: << takes a mapping or a list of them")
            entries = source.entries | entries
        return entries

    def _alias(self, anchor: str, here: Value, depth: int) -> Value:
        if anchor not in self._anchors:
            raise ConfigError(
                f"{here.place}: this alias has no anchor before it;"
                " quote a value that starts with *"
            )
        value, size, own_depth = self._anchors[anchor]
        self._aliased += size
        if self._aliased > MAX_ALIASED_VALUES:
            raise ConfigError(
                f"{here.place}: aliases expand to more than {MAX_ALIASED_VALUES:,} values"
            )
        _refuse_depth(here, depth + own_depth - 1)
        return msgspec.structs.replace(value)


def _refuse_depth(value: Value, depth: int) -> None:
    if depth > MAX_DEPTH:
        raise ConfigError(f"{value.place}: nested more than {MAX_DEPTH} levels deep")


def _size_and_depth(value: Value) -> tuple[int, int]:
    """A long text counts as many values, because each alias of it is stored in full."""
    if not isinstance(value.data, dict | list):
        return 1 + len(value.text()) // _TEXT_IN_A_VALUE, 0
    children = [_size_and_depth(child) for child in value.items or value.entries.values()]
    keys = sum(map(len, value.entries)) // _TEXT_IN_A_VALUE
    return 1 + keys + sum(n for n, _ in children), 1 + max((d for _, d in children), default=0)
