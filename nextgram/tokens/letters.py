"""What a word is made of, by Unicode's rules.

Python's own `\\w` and `isalpha` leave out marks, and so cut Hindi or Bengali at each vowel sign.
"""

import regex

LETTER = regex.compile(r"[\p{L}\p{M}\u200c\u200d]")  # with the joiners of Persian and Indic scripts
WORD = regex.compile(rf"\p{{L}}{LETTER.pattern}*(?:['’]\p{{L}}{LETTER.pattern}*)*")


def is_letters(text: str) -> bool:
    """Whether a text is letters and their marks alone."""
    return bool(text) and not LETTER.sub("", text)
