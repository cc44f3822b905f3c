"""Keeping users' text as text, wherever it is shown."""

import re
import unicodedata

PLAIN_NUMBER = re.compile(r"[-+]?(\d+(\.\d*)?|\.\d+)([eE][-+]?\d+)?")


def printable(text: str) -> str:
    """Spell out control characters, so that text cannot steer a terminal."""
    return "".join(
        repr(char)[1:-1] if char not in "\n\t" and _steers(char) else char for char in text
    )


def _steers(char: str) -> bool:
    direction_override = "\u202a" <= char <= "\u202e" or "\u2066" <= char <= "\u2069"
    return direction_override or unicodedata.category(char) in ("Cc", "Cs")


def spreadsheet_text(text: str) -> str:
    """An apostrophe keeps a spreadsheet from running text as a formula."""
    formula = text.startswith(("\t", "\r")) or text.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{text}" if formula and not PLAIN_NUMBER.fullmatch(text) else text
