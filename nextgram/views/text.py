"""Showing tokens and numbers to people."""

import math

from nextgram.runtime.errors import printable

_SYMBOLS = str.maketrans({" ": "␣", "\n": "↵", "\t": "⇥"})


def visible(token: str) -> str:
    """A token with its white space in sight."""
    return printable(token.translate(_SYMBOLS))


def shortened(text: str, length: int) -> str:
    """A text on one line of at most `length` characters."""
    line = " ".join(text.split())
    return line if len(line) <= length else f"{line[: length - 1]}…"


def figure(value: float, decimals: int = 1) -> str:
    """A number with `decimals` decimals, or as many more as three significant digits need."""
    if value:
        decimals = max(decimals, 2 - math.floor(math.log10(abs(value))))
    return f"{value:,.{decimals}f}"
