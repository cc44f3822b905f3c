"""Checking what a Python program passes in. Each message names the argument."""

import numpy as np

from nextgram.runtime.errors import UserError


def checked_text(text: object, name: str = "text") -> str:
    """Refuse anything but one text."""
    if not isinstance(text, str):
        raise UserError(
            f"{name} is {text!r:.60}, which is not a text.", 'Give one string, such as "I had".'
        )
    return text


def checked_count(name: str, value: object) -> int:
    """Refuse anything but a whole number, 1 or more."""
    if not isinstance(value, int | np.integer) or value < 1:
        raise UserError(f"{name} is {value!r:.60}.", "It must be a whole number, 1 or more.")
    return int(value)
