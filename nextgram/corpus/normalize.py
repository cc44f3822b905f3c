"""The cleaning that a corpus and a prompt share."""

import re
import unicodedata

_UNSPACED = "[\u3001-\u30ff\u3400-\u9fff\uff01-\uff60]"  # Chinese and Japanese
_WRAP_WITHOUT_SPACE = re.compile(f"\n(?<={_UNSPACED}\n)(?={_UNSPACED})")


def normalize(text: str, lowercase: bool) -> str:
    """Give line ends and accented letters one spelling each."""
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    return unicodedata.normalize("NFC", text.lower() if lowercase else text)


def unwrap(text: str) -> str:
    """Join hard-wrapped lines, with a space unless the script has none."""
    if "\n" not in text:
        return text
    first, *middle, last = text.split("\n")
    tidy = "\n".join([first.rstrip(), *(line.strip() for line in middle), last.lstrip()])
    return _WRAP_WITHOUT_SPACE.sub("", tidy).replace("\n", " ")
