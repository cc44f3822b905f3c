"""One file of a corpus, and what a reader finds in it."""

from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, NamedTuple

from nextgram.runtime.errors import UserError

UNREAD = "row"  # the one field of a row that cannot be read as fields


@dataclass(frozen=True)
class File:
    """A file on disk, which may have come out of an archive or from a URL."""

    path: Path
    name: str  # within the corpus, and the same on every system
    shown: str  # what messages call it
    split: str | None = None  # where the corpus brings its own
    stream: IO[bytes] | None = None  # read in place of the path, and only once, as a pipe is
    with_fields: bool = False  # whether a row's other fields are wanted beside its text


class Odd(NamedTuple):
    """A row that holds no text to take: what to count it as, and the message if many are so."""

    what: str
    error: UserError


class Cell(NamedTuple):
    """What a reader finds in one row."""

    number: int  # of the row, or of its line
    text: str | int | float | Odd | None  # None is an empty row. A number is taken as its digits.
    record: Any = None  # all of the row, at least if the file is read `with_fields`
    line: str | None = None  # as it was written, if that is as JSON on one line
