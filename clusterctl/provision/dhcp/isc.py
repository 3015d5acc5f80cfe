"""The grammar of ISC dhcpd.conf: statements that end in `;`, and blocks that nest."""

import re
from collections.abc import Iterator

from clusterctl.nodes.identifiers import mac_address
from clusterctl.provision.dhcp.declaration import Declaration, DhcpError, Entry, Include

_STRING = r'"(?:[^"\\]++|\\.)*+"'
_STRING_OR_COMMENT = re.compile(rf"({_STRING})|#[^\n]*+", re.DOTALL)
# The braces of `option x code 1 = { text, flag };` open no block.
_STATEMENT = re.compile(
    rf'\s*+((?i:option)\s++\S++\s++(?i:code)\s[^;"]*+|(?:[^"{{}};]++|{_STRING})*+)([{{}};"]|\Z)',
    re.DOTALL,
)
_WORD = re.compile(rf'{_STRING}|[^\s",]+', re.DOTALL)
_HOST_NAME = re.compile(r"[\w.:-]+")
_SECRET = re.compile(rf"(?i)(?<![\w-])(secret\s+)(?:{_STRING}|[^\s;]+)(?=\s*;)")
_INHERITED = {"filename": "filename", "next-server": "next_server"}
_DEEPEST = 64


class _Block:
    def __init__(self, start: int, host: Declaration | None = None) -> None:
        self.start = start
        self.host = host
        self.entries: list[Entry] = []
        self.parameters: dict[str, str] = {}


def parse(text: str, path: str) -> list[Entry]:
    """The host declarations and includes of one file, in order."""
    return _Parser(text, path).entries()


def without_secrets(text: str) -> str:
    return _SECRET.sub(r'\1"(hidden)"', text)


class _Parser:
    def __init__(self, text: str, path: str) -> None:
        self._text = _STRING_OR_COMMENT.sub(lambda found: found[1] or "", text)
        self._path = path
        self._open = [_Block(0)]
        self._counted_to, self._line = 0, 1

    def entries(self) -> list[Entry]:
        for words, ending, start, end in self._statements():
            if ending == ";":
                self._statement(words, start)
            elif ending == "{":
                self._enter(words, start)
            elif ending == '"':
                raise self._error(end, "a string is never closed")
            elif words:
                raise self._error(start, f'";" is missing after "{words[0]}"')
            elif ending:
                self._leave(end)
        if len(self._open) > 1:
            raise self._error(self._open[-1].start, "this block is never closed")
        return self._open[0].entries

    def _statements(self) -> Iterator[tuple[list[str], str, int, int]]:
        for found in _STATEMENT.finditer(self._text):
            yield _WORD.findall(found[1]), found[2], found.start(1), found.end()

    def _enter(self, words: list[str], start: int) -> None:
        host = None
        if len(self._open) > _DEEPEST:
            raise self._error(start, f"blocks are nested more than {_DEEPEST} deep")
        if words and words[0].lower() == "host":
            if len(words) != 2:
                raise self._error(start, "a host declaration has exactly one name")
            if any(block.host for block in self._open):
                raise self._error(start, 'a host inside a host; a "}" is missing before it')
            host = Declaration(words[1].strip('"'), self._place(start))
        elif len(words) > 2 and words[-2].lower() == "host" and words[0].lower() != "if":
            raise self._error(start, f'";" is missing after "{words[0]}"')
        self._open.append(_Block(start, host))

    def _leave(self, end: int) -> None:
        if len(self._open) == 1:
            raise self._error(end, 'this "}" closes no block')
        block = self._open.pop()
        if block.host:
            block.host.text = self._text[block.start : end]
            block.entries.append(block.host)
        # A parameter holds for the whole block, also for hosts that stand above it.
        for field, value in block.parameters.items():
            for entry in block.entries:
                if not getattr(entry, field):
                    setattr(entry, field, value)
        self._open[-1].entries += block.entries

    def _statement(self, words: list[str], start: int) -> None:
        block = self._open[-1]
        keyword = words[0].lower() if words else ""
        if keyword == "include":
            if len(words) != 2 or not words[1].startswith('"') or block.host:
                raise self._error(start, "an include names one file in quotes, outside any host")
            block.entries.append(Include(words[1][1:-1], self._place(start)))
        elif keyword in _INHERITED and len(words) == 2:
            block.parameters[_INHERITED[keyword]] = words[1].strip('"')
        elif block.host and keyword == "hardware":
            block.host.macs = self._hardware(words, start)
        elif block.host and keyword == "fixed-address":
            block.host.addresses = self._addresses(words, start)
        elif block.host and ("fixed-address" in words or "hardware" in words[1:-2]):
            raise self._error(start, f'";" is missing after "{words[0]}"')

    def _hardware(self, words: list[str], start: int) -> tuple[str, ...]:
        if len(words) != 3:
            raise self._error(start, '"hardware" takes a type and an address, and ends in ";"')
        return (mac_address(words[2]) or words[2].lower(),)

    def _addresses(self, words: list[str], start: int) -> tuple[str, ...]:
        statement = self._text[start : self._text.index(";", start)]
        if len(words) - 2 != statement.count(",") or not all(map(_HOST_NAME.fullmatch, words)):
            raise self._error(start, '"fixed-address" takes a list of addresses, and ends in ";"')
        return tuple(words[1:])

    def _place(self, position: int) -> str:
        if position < self._counted_to:
            self._counted_to, self._line = 0, 1
        self._line += self._text.count("\n", self._counted_to, position)
        self._counted_to = position
        return f"{self._path}:{self._line}"

    def _error(self, position: int, message: str) -> DhcpError:
        return DhcpError(f"{self._place(position)}: {message}")
