"""JSON Lines: a record on each line."""

import json
from collections.abc import Iterator
from typing import Any

from pydantic_core import from_json

from nextgram.corpus import decode, fields
from nextgram.corpus.file import UNREAD, Cell, File, Odd
from nextgram.corpus.params import CorpusParams
from nextgram.corpus.tally import Tally
from nextgram.runtime.errors import Setting, UserError

# What surrogateescape makes of each wrong byte, and how a row spells that byte.
WRONG_BYTES = {0xDC00 + byte: f"\\x{byte:02x}" for byte in range(128, 256)}


def _wrongly_encoded(line: str, where: str, number: int, encoding: str) -> Cell:
    error = UserError(
        f"{where} {number} is not valid {encoding}.",
        "If the file has another encoding, name it, as with ",
        Setting("encoding", "windows-1252"),
        ".",
    )
    odd = Odd(f"lines that are not valid {encoding}", error)
    return Cell(number, odd, {UNREAD: line.rstrip("\n").translate(WRONG_BYTES)})


def _parsed(line: str) -> Any:
    try:
        return from_json(line, cache_strings="keys")  # four times as quick as `json`
    except ValueError:
        return json.loads(line)  # which also takes half an emoji


def read(file: File, corpus: CorpusParams, tally: Tally) -> Iterator[Cell]:
    """The field of each line's record."""
    field, where = str(corpus.field), f"{file.shown}, line"
    # A wrong byte stops the reading of a corpus. Among rows to be scored, it costs only its own.
    errors = "surrogateescape" if file.with_fields else "strict"
    for number, line in enumerate(decode.lines(file, corpus.encoding, tally, errors), 1):
        if line.isspace():
            continue
        try:
            if not line.isascii() and file.with_fields:
                line.encode()  # which fails if a byte was escaped
            record = _parsed(line)
            yield Cell(number, fields.text_of(record, field, where, number), record, line)
        except UnicodeEncodeError:
            yield _wrongly_encoded(line, where, number, corpus.encoding)
        except (ValueError, RecursionError):
            error = UserError(
                f"{where} {number} is not a whole JSON object.",
                "Mend the line. For JSON that runs over several lines, use ",
                Setting("format", "json"),
                ".",
            )
            yield Cell(number, Odd("lines that are not JSON", error), {UNREAD: line.rstrip("\n")})
