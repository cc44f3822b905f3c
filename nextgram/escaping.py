"""Keeping users' text as text, wherever it is shown."""

import unicodedata


def printable(text: str) -> str:
    """Spell out control characters, so that text cannot steer a terminal."""
    return "".join(
        repr(char)[1:-1] if char not in "\n\t" and _steers(char) else char for char in text
    )


def _steers(char: str) -> bool:
    direction_override = "\u202a" <= char <= "\u202e" or "\u2066" <= char <= "\u2069"
    return direction_override or unicodedata.category(char) in ("Cc", "Cs")
