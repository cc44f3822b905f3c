"""A text as records: each row of a table with all its fields, or each document of plain text.

A corpus keeps only the sound texts. Here every row goes on, since what comes out must line up with
what went in. The texts are left as they are; whoever scores them cleans them.
"""

import json
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import pyarrow as pa

from nextgram.corpus import decode, documents, gutenberg
from nextgram.corpus.cells import Cells
from nextgram.corpus.documents import Cutting
from nextgram.corpus.file import UNREAD, Cell, File, Odd
from nextgram.corpus.formats import FORMATS, format_of
from nextgram.corpus.packing import is_compressed
from nextgram.corpus.source import READ_IN_ONE_PASS, Source
from nextgram.runtime.errors import Setting, UserError

Fields = dict[str, Any]


class InputRecord(NamedTuple):
    """One row of the input."""

    text: str | None  # None if the row is odd, and has none to score
    fields: Fields
    line: str | None  # the fields as they were written, if that is as a line of JSON
    size: int  # about how many bytes of the input it took
    where: str  # such as "a.csv, line", which messages put before its number
    number: int


def with_room_for(names: Iterable[str], fields: Fields) -> Fields:
    """The fields, with own_ before the name of each that one of `names` would overwrite."""
    renamed = {}
    for name in fields.keys() & names:
        renamed[name] = f"own_{name}"
        while renamed[name] in fields:
            renamed[name] = f"own_{renamed[name]}"
    return {renamed.get(name, name): value for name, value in fields.items()} if renamed else fields


def _documents(pieces: Iterable[str], source: Source, name: str) -> Iterator[tuple[int, str]]:
    """The documents in a text that has been cut into `pieces`, each with its first line."""
    text, line = "", 0
    for row in documents.rows(pieces, Cutting.of(source.reading), name):
        if row.first:
            if text:
                yield line, text
            text, line = "", row.line
        text += row.text
        if len(text) > decode.LONGEST_RUN:
            raise UserError(
                f"{name}, line {line} begins a document of over {decode.LONGEST_RUN:,} characters.",
                "Choose smaller documents, as with ",
                Setting("document", "line"),
                ".",
            )
    if text or (not line and source.reading.document == "file"):  # an empty file has its row too
        yield line or 1, text


def _origin(file: File, source: Source) -> Fields:
    """The field that says which file of a folder or an archive a row is from."""
    return {} if file.shown == source.shown else {"file": file.name}


def _of_prose(
    file: File, source: Source, cells: Cells, strip_licence: bool
) -> Iterator[InputRecord]:
    """Each line, paragraph or file. An empty line has its row, so that the rows line up."""
    reading, tally = source.reading, source.tally
    if format_of(file.name, reading.format) == "text":
        blocks = decode.blocks(file, reading.encoding, tally)
    else:  # the words of a page
        blocks = (text for _, text in cells.rows(file))
    if reading.document == "line" and not reading.separator:
        lines = decode.lines_of(blocks, file.shown)
        found: Iterable[tuple[int, str]] = enumerate((each.removesuffix("\n") for each in lines), 1)
    else:
        pieces = documents.pieces(blocks, file.shown)
        kept = gutenberg.strip(pieces, file.shown, tally) if strip_licence else pieces
        found = _documents(kept, source, file.shown)
    named = _origin(file, source)
    where = f"{file.shown}, line"
    for line, text in found:
        fields = {**named, "line": line, "text": text}
        yield InputRecord(text, fields, None, len(text.encode()) + 1, where, line)


def _fields(cell: Cell, row: str, text: str) -> Fields:
    """The fields of a row that is no mapping, such as a bare string, a list or a subtitle."""
    if row in ("cue", "message"):
        return {row: cell.number, "text": text}
    return {"text" if isinstance(cell.record, str | None) else UNREAD: cell.record}


def _of_table(file: File, source: Source, cells: Cells) -> Iterator[InputRecord]:
    row = str(FORMATS[format_of(file.name, source.reading.format)].row)
    where = f"{file.shown}, {row}"
    named = _origin(file, source)
    opening = json.dumps(named, ensure_ascii=False).removesuffix("}") + ", "
    text: str | None
    for cell, text in cells.rows(file):
        number, found, fields, line = cell
        if not isinstance(fields, dict):
            fields, line = _fields(cell, row, text), None
        if isinstance(found, Odd):
            source.tally.leave_unscored(found.what, cells.place(file, number))
            text = None
        if line:
            size = len(line.encode())
        else:
            size = sum(len(str(value).encode(errors="replace")) + 1 for value in fields.values())
        if named and "file" not in fields:
            line = line.replace("{", opening, 1) if line and fields else None
            fields = named | fields
        yield InputRecord(text, fields, line, size, where, number)


def _cut(record: InputRecord, source: Source, shown: str) -> Iterator[InputRecord]:
    """A row for each document in a row's text, which takes the place of that text."""
    whole = record.text or ""
    texts = [text for _, text in _documents([whole], source, shown)]
    if len(texts) < 2:
        yield record._replace(text=texts[0]) if texts and whole else record
        return
    fields = record.fields
    name = next((name for name, value in fields.items() if value is whole), None)
    if name is None:  # the text is nested
        name, fields = "text", with_room_for(["text"], fields)
    for text in texts:
        size = record.size // len(texts)
        yield record._replace(text=text, fields=fields | {name: text}, line=None, size=size)


def read_records(source: Source, cut_rows: bool, strip_licence: bool) -> Iterator[InputRecord]:
    """Every record, in order. A table's rows stay whole, unless they are to be cut too."""
    cells = Cells(source.reading, source.tally)
    for file in source.files:
        if not FORMATS[format_of(file.name, source.reading.format)].row:
            yield from _of_prose(file, source, cells, strip_licence)
        elif cut_rows:
            for record in _of_table(file, source, cells):
                yield from _cut(record, source, file.shown)
        else:
            yield from _of_table(file, source, cells)
    cells.refuse_if_many_were_odd()


def expected_size(source: Source) -> int | None:
    """What the records' sizes will add up to, if the files' sizes tell."""
    for file in source.files:
        is_text = format_of(file.name, source.reading.format) in READ_IN_ONE_PASS
        if file.stream or is_compressed(file) or not is_text:
            return None
    return sum(file.path.stat().st_size for file in source.files)


def declared_types(source: Source) -> dict[str, pa.DataType]:
    """The type of each field that the files, once read, give one and the same."""
    from nextgram.corpus.readers.parquet import column_types

    found: dict[str, list[pa.DataType]] = {}
    for file in source.files:
        if format_of(file.name, source.reading.format) == "parquet":
            for name, kind in column_types(file).items():
                found.setdefault(name, []).append(kind)
    return {name: kinds[0] for name, kinds in found.items() if len(set(kinds)) == 1}
