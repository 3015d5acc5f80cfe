"""Keeps text from a node, a BMC or a user from acting on the terminal."""

import re

# Controls, line and paragraph separators, direction marks, and bytes that were not UTF-8.
_ACTIVE = r"\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff"
_IN_TEXT = re.compile(f"[{_ACTIVE}]")
_IN_CELL = re.compile(rf"[{_ACTIVE}\t\n]")


def _escape(found: re.Match[str]) -> str:
    return found[0].encode("unicode_escape").decode()


def printable(text: str) -> str:
    """Keeps lines and tabs."""
    return _IN_TEXT.sub(_escape, text)


def one_line(text: str) -> str:
    return text if text.isascii() and text.isprintable() else _IN_CELL.sub(_escape, text)


def decoded(content: bytes | bytearray) -> str:
    return content.decode(errors="backslashreplace")


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}" if count == 1 else f"{count} {noun}s"
