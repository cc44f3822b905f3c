"""From what a reader gives to texts. One odd row is mended or dropped; many are refused."""

import math
import pkgutil
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from nextgram.corpus.decode import LONGEST_RUN
from nextgram.corpus.file import Cell, File, Odd
from nextgram.corpus.formats import FORMATS, format_of
from nextgram.corpus.params import CorpusParams
from nextgram.corpus.tally import Tally
from nextgram.runtime.errors import Setting, UserError

FEW = 3  # odd rows that a file may have, if it has as many sound ones
ODD_SHARE = 0.2  # and the share of its rows that may be odd beyond those
PATIENCE = 10_000  # odd rows after which a file is judged without reading on
OPENING = 100  # and those at its start, if its rows are passed on as they come
NO_CHARACTER = re.compile("[\0\ud800-\udfff]")  # NUL, and half of a surrogate pair


@dataclass
class _Count:
    sound: int = 0
    odd: int = 0
    first_fault: UserError | None = None

    def add_odd(self, fault: UserError) -> None:
        """Count a row, with the message that it would get."""
        self.odd += 1
        self.first_fault = self.first_fault or fault

    def refuse_if_many(self) -> None:
        """Raise the first odd row's message, if so many are odd that a setting must be wrong."""
        rows = self.sound + self.odd
        if self.first_fault and (self.odd > self.sound or self.odd > max(FEW, ODD_SHARE * rows)):
            share = f" {self.odd:,} of the {rows:,} rows read are odd, too many to leave out."
            cause = self.first_fault.cause + (share if self.odd > 1 else "")
            raise UserError(cause, *self.first_fault.remedy_parts)


@dataclass
class Cells:
    """Reads the files of one corpus that are not plain text, and keeps count of their odd rows."""

    corpus: CorpusParams
    tally: Tally
    total: _Count = field(default_factory=_Count)

    def texts(self, file: File) -> Iterator[tuple[int, str]]:
        """Each text in a file, with its line or number."""
        for cell, text in self.rows(file):
            if text:
                yield cell.number, text
            else:
                what = cell.text.what if isinstance(cell.text, Odd) else "rows without text"
                self.tally.drop(what, self.place(file, cell.number))

    def place(self, file: File, number: int) -> str:
        """What messages call a row."""
        row = FORMATS[format_of(file.name, self.corpus.format)].row
        return f"{file.name}, {row} {number}" if row else file.name

    def rows(self, file: File) -> Iterator[tuple[Cell, str]]:
        """Each row in a file, with its text, which is "" if the row is empty or `Odd`."""
        reader = FORMATS[format_of(file.name, self.corpus.format)].reader
        count = _Count()
        for cell in pkgutil.resolve_name(str(reader))(file, self.corpus, self.tally):
            text = cell.text
            if _is_empty(text):
                yield cell, ""
            elif isinstance(text, str):
                if len(text) > LONGEST_RUN:
                    raise UserError(
                        f"{self.place(file, cell.number)} holds over {LONGEST_RUN:,} characters.",
                        "Save so long a text as a text file of its own.",
                    )
                if has_no_character(text):
                    place = self.place(file, cell.number)
                    self.tally.mend("rows with half an emoji or a NUL", place)
                    text = NO_CHARACTER.sub("", text)
                count.sound += 1
                yield cell, text
            elif isinstance(text, Odd):
                count.add_odd(text.error)
                yield cell, ""
            else:
                place = self.place(file, cell.number)
                self.tally.mend("rows with a number for a text", place)
                count.add_odd(self._number(place, text))
                yield cell, str(text)
            if count.odd == PATIENCE or (
                file.with_fields and not count.sound and count.odd == OPENING
            ):
                count.refuse_if_many()
        if count.odd > FEW:  # a smaller file is judged with the others
            count.refuse_if_many()
        self.total.sound += count.sound
        self.total.odd += count.odd
        self.total.first_fault = self.total.first_fault or count.first_fault

    def refuse_if_many_were_odd(self) -> None:
        """Judge all the files together. Each may have had a single row."""
        self.total.refuse_if_many()

    def _number(self, place: str, number: float) -> UserError:
        return UserError(
            f"{place}: {self.corpus.field!r} holds the number {number}, not text.",
            "Use ",
            Setting("field"),
            " to name the field that holds the text.",
        )


def _is_empty(cell: object) -> bool:
    """pandas writes NaN for a missing text."""
    if isinstance(cell, str):
        return not cell or cell.isspace()
    return cell is None or (isinstance(cell, float) and math.isnan(cell))


def has_no_character(text: str) -> bool:
    """As NO_CHARACTER.search, and many times quicker."""
    if text.isascii():
        return "\0" in text
    try:
        return b"\0" in text.encode()
    except UnicodeEncodeError:
        return True
