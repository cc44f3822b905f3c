"""JSON: a list of records or of strings, at the top or under a key."""

import io
import json
from collections.abc import Iterator
from typing import Any

import ijson

from nextgram.corpus import decode, fields
from nextgram.corpus.file import Cell, File
from nextgram.corpus.params import CorpusParams
from nextgram.corpus.readers import jsonl
from nextgram.corpus.tally import Tally
from nextgram.runtime.errors import Setting, UserError

# Python's own parser also takes NaN and half an emoji, but holds the whole file. ijson streams.
STREAM_FROM = 16_000_000  # characters


def read(file: File, corpus: CorpusParams, tally: Tally) -> Iterator[Cell]:
    """The field of each record. The records are the first list on the field's path."""
    head = decode.head(file, corpus.encoding, STREAM_FROM)
    if _is_json_lines(head):  # as many a file with this ending is
        yield from jsonl.read(file, corpus, tally)
        return
    where = f"{file.shown}, row"
    try:
        if len(head) < STREAM_FROM:
            records, field = _records(
                json.loads(head.strip() or "[]", strict=False), str(corpus.field)
            )
        else:
            records, field = _streamed(file, corpus)
        for number, record in enumerate(records, 1):
            yield number, fields.text_of(record, field, where, number)
    except (ValueError, RecursionError, ijson.JSONError) as error:
        reason = " ".join(str(error).split())
        raise UserError(
            f"{file.shown} is not valid JSON: {reason:.200}.",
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
        if not path or (isinstance(inner[0], dict) and fields.follow(inner[0], path)):
            return inner, path
    return [content], field


class _Stream:
    """A file's text as UTF-8, which is all that ijson reads."""

    def __init__(self, file: File, corpus: CorpusParams) -> None:
        self.blocks = filter(None, decode.blocks(file, corpus.encoding, Tally()))
        self.block = io.BytesIO()

    def read(self, size: int) -> bytes:
        if self.block.tell() == self.block.getbuffer().nbytes:
            self.block = io.BytesIO(next(self.blocks, "").encode())
        return self.block.read(size)


def _streamed(file: File, corpus: CorpusParams) -> tuple[Iterator[Any], str]:
    """As `_records`, for a file that is too large to hold. Its records must be in a list."""
    field = str(corpus.field)
    seen: dict[str, str] = {}  # for the message, if the field is not there
    for prefix, event, value in ijson.parse(_Stream(file, corpus)):
        if event == "start_array" and not prefix:
            return ijson.items(_Stream(file, corpus), "item", use_float=True), field
        if event == "start_array" and (step := fields.first_step([prefix], field)):
            return ijson.items(_Stream(file, corpus), f"{prefix}.item", use_float=True), step[1]
        if event == "string" and len(seen) < 20:
            seen[prefix.replace(".item", "")] = value
    in_a_list = f"A file of over {STREAM_FROM:,} characters must have its records in a list. "
    raise fields.no_field(seen, field, file.shown, in_a_list)
