"""One file of a corpus, and what a reader finds in it."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from nextgram.runtime.errors import UserError


@dataclass(frozen=True)
class File:
    """A file on disk, which may have come out of an archive or from a URL."""

    path: Path
    name: str  # within the corpus, and the same on every system
    shown: str  # what messages call it
    split: str | None = None  # where the corpus brings its own


class Odd(NamedTuple):
    """A row that holds no text to take: what to count it as, and the message if many are so."""

    what: str
    error: UserError


# A row's line or number, and its text. None is an empty row. A number is taken as its digits.
Cell = tuple[int, str | int | float | Odd | None]
