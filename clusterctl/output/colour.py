"""Colour for the terminal. It only ever repeats what the text says."""

import os
from typing import Literal

Colour = Literal["red", "green", "yellow", "blue", "magenta", "cyan", "grey"]

_CODES = {"red": 31, "green": 32, "yellow": 33, "blue": 34, "magenta": 35, "cyan": 36, "grey": 90}


def colour_is_wanted() -> bool:
    return os.isatty(1) and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"


def painted(text: str, colour: Colour | None) -> str:
    return f"\x1b[{_CODES[colour]}m{text}\x1b[0m" if colour else text
