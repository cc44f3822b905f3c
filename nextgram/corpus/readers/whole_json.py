"""JSON: a list of records or of strings, at the top or under a key."""

import io
import json
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

import ijson

from nextgram.corpus import decode, fields
from nextgram.corpus.file import Cell, File
from nextgram.corpus.params import CorpusParams
from nextgram.corpus.readers import jsonl
from nextgram.corpus.tally import Tally
from nextgram.runtime.errors import Setting, UserError
from nextgram.runtime.machine import require_memory

# ijson streams a list. Python's own parser holds the whole file, but also takes NaN and half an
# emoji, so it reads a small file, and goes on in a large one where ijson stops.
STREAM_FROM = 16_000_000  # characters
LARGEST_WHOLE = 250_000_000
BYTES_PER_CHARACTER = 8  # of a file that is held and parsed


class _NoListError(Exception):
    """A file has no list on the way to the field."""


def read(file: File, corpus: CorpusParams, tally: Tally) -> Iterator[Cell]:
    """The field of each record. The records are the first list on the field's path."""
    head = decode.head(file, corpus.encoding, STREAM_FROM)
    if _is_json_lines(head):  # as many a file with this ending is
        yield from jsonl.read(file, corpus, tally)
        return
    where, done = f"{file.shown}, row", 0
    if len(head) == STREAM_FROM:
        with suppress(_NoListError, ijson.JSONError, UnicodeDecodeError):
            records, field = _streamed(file, corpus)
            for done, record in enumerate(records, 1):
                yield Cell(done, fields.text_of(record, field, where, done), record)
            return
        head = _whole_text(file, corpus)
    try:
        content = json.loads(head.strip() or "[]", strict=False)
        records, field = _records(content, str(corpus.field))
        for number, record in enumerate(islice(records, done, None), done + 1):
            yield Cell(number, fields.text_of(record, field, where, number), record)
    except (ValueError, RecursionError) as error:
        raise UserError(
            f"{file.shown} is not valid JSON: {error}.",
            "Mend it, or save it as JSON Lines, where an odd line is only left out. To read it as "
            "it stands, use ",
            Setting("format", "text"),
            ".",
        ) from None


def _is_json_lines(head: str) -> bool:
    """Whether it has several lines, and the first is a whole value."""
    first, _, rest = head.strip().partition("\n")
    if not rest:
        return False
    try:
        json.loads(first)
    except (ValueError, RecursionError):
        return False
    return True


def _is_chat(items: list[Any]) -> bool:
    """Whether these are the messages of one chat, which make one document together."""
    keys = set(items[0]) if items and isinstance(items[0], dict) else set()
    return "role" in keys or {"from", "value"} <= keys


def _are_columns(content: dict[str, Any], texts: dict[str, Any]) -> bool:
    """Whether this is a table as pandas saves it: {"id": {"0": 7}, "text": {"0": "..."}}."""
    columns = content.values()
    alike = all(isinstance(each, dict) and each.keys() == texts.keys() for each in columns)
    return alike and any(each is texts for each in columns)


def _records(content: Any, field: str) -> tuple[Any, str]:
    """The records, and what is left of the field's path within each."""
    value, path = content, field
    while isinstance(value, dict) and path:
        step = fields.first_step(list(value), path)
        if step is None:
            break
        value, path = value[step[0]], step[1]
    if isinstance(value, list) and (value is content or not _is_chat(value)):
        return value, path
    if isinstance(value, dict) and value:  # records by their ids, or a column as pandas saves it
        inner = list(value.values())
        if not path and _are_columns(content, value):
            return [{name: column[key] for name, column in content.items()} for key in value], field
        if not path or (isinstance(inner[0], dict) and fields.follow(inner[0], path)):
            return inner, path
    return [content], field


class _Stream:
    """A file's text as UTF-8, which is all that ijson reads."""

    def __init__(self, file: File, corpus: CorpusParams) -> None:
        self.blocks = filter(None, decode.blocks(file, corpus.encoding, Tally()))
        self.block = io.BytesIO()

    def read(self, size: int) -> bytes:
        """The next bytes, at most `size` of them."""
        if self.block.tell() == self.block.getbuffer().nbytes:
            self.block = io.BytesIO(next(self.blocks, "").encode())
        return self.block.read(size)


def _streamed(file: File, corpus: CorpusParams) -> tuple[Iterator[Any], str]:
    """As `_records`, without holding the file."""
    field = str(corpus.field)
    for prefix, event, _ in ijson.parse(_Stream(file, corpus)):
        if event == "start_array" and not prefix:
            return ijson.items(_Stream(file, corpus), "item", use_float=True), field
        if event == "start_array" and (step := fields.first_step([prefix], field)):
            return ijson.items(_Stream(file, corpus), f"{prefix}.item", use_float=True), step[1]
    raise _NoListError


def _whole_text(file: File, corpus: CorpusParams) -> str:
    text = ""
    for block in decode.blocks(file, corpus.encoding, Tally()):
        text += block
        if len(text) > LARGEST_WHOLE:
            raise UserError(
                f"{file.shown} is too large to hold, and cannot be streamed: it is not strict "
                f"JSON, or it has no list on the way to the field {corpus.field!r}.",
                "Save it as JSON Lines, or give the path through its list with ",
                Setting("field"),
                ".",
            )
    require_memory(
        BYTES_PER_CHARACTER * len(text), f"Reading {file.shown}", "Save it as JSON Lines."
    )
    return text
