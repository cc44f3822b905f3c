"""JSON Lines: a record on each line."""

import json
from collections.abc import Iterator

from nextgram.corpus import decode, fields
from nextgram.corpus.file import UNREAD, Cell, File, Odd
from nextgram.corpus.params import CorpusParams
from nextgram.corpus.tally import Tally
from nextgram.runtime.errors import Setting, UserError


def read(file: File, corpus: CorpusParams, tally: Tally) -> Iterator[Cell]:
    """The field of each line's record."""
    field, where = str(corpus.field), f"{file.shown}, line"
    for number, line in enumerate(decode.lines(file, corpus.encoding, tally), 1):
        if line.isspace():
            continue
        try:
            record = json.loads(line)
            yield Cell(number, fields.text_of(record, field, where, number), record, line)
        except (ValueError, RecursionError):
            error = UserError(
                f"{where} {number} is not a whole JSON object.",
                "Mend the line. For JSON that runs over several lines, use ",
                Setting("format", "json"),
                ".",
            )
            yield Cell(number, Odd("lines that are not JSON", error), {UNREAD: line.rstrip("\n")})
