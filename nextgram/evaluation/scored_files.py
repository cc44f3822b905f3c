"""Scored rows as a file: JSON Lines, CSV or Parquet.

A table names its columns at its start, while the last row of JSON may still bring a new field, or
text where the others had numbers. So a table's rows wait in a temporary file until all are known.
"""

import base64
import csv
import gzip
import json
import pickle
import tempfile
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain, repeat
from pathlib import Path
from typing import IO, Any

import pyarrow as pa
import pyarrow.parquet as pq
from pydantic_core import PydanticSerializationError, to_json

from nextgram.corpus.records import InputRecord, with_room_for
from nextgram.escaping import spreadsheet_text
from nextgram.evaluation.scored_rows import Scored

Table = dict[str, list[Any]]  # some rows, by column
Types = dict[str, pa.DataType]

GROUP = 1 << 22  # bytes of input in a row group
NOT_OF_ONE_TYPE = (pa.ArrowException, OverflowError, UnicodeEncodeError, TypeError)


def _with_base64(value: Any) -> Any:
    """Bytes at any depth in standard Base64. Pydantic has only the alphabet for URLs."""
    if isinstance(value, dict):
        return {name: _with_base64(each) for name, each in value.items()}
    if isinstance(value, (list, tuple)):
        return [_with_base64(each) for each in value]
    return base64.b64encode(value).decode() if isinstance(value, bytes) else value


def _as_json(value: Any) -> str:
    """Dates go as ISO 8601, and the numbers that JSON lacks as null."""
    try:
        return to_json(value, inf_nan_mode="null", fallback=str).decode()
    except PydanticSerializationError:  # half an emoji, which only an escape can hold
        return json.dumps(value)


def _left_open(record: InputRecord) -> str:
    """A record as a JSON object that more fields may follow, such as `{"id": 1, `."""
    if not record.fields:
        return "{"
    line = record.line or _as_json(_with_base64(record.fields))
    return line.removesuffix("}") + ", "


def json_lines(batch: Scored) -> str:
    """A line for each record. One that came as a line of JSON keeps its very characters."""
    pieces: list[Iterable[str]] = [map(_left_open, batch.records)]  # each has one for every line
    for index, (name, column) in enumerate(batch.scores.items()):
        # Formatting a whole column at once, as "[1.5,null]", is far quicker than each number.
        numbers = _as_json(column).strip("[]").split(",")
        pieces += [repeat(f', "{name}": ' if index else f'"{name}": '), numbers]
    return "".join(chain.from_iterable(zip(*pieces, repeat("}\n"))))


class _Spool:
    """All rows, in a file of our own that has no name and goes when it is closed."""

    def __init__(self, file: IO[bytes], batches: Iterable[Scored]) -> None:
        self.file, self.groups = file, 0
        self.names: dict[str, None] = {}  # of the rows' own fields, in the order of their coming
        group: list[Scored] = []
        size = 0
        for batch in batches:
            group.append(batch)
            size += sum(record.size for record in batch.records)
            if size >= GROUP:
                self._add(group)
                group, size = [], 0
        if group:
            self._add(group)

    def _add(self, group: list[Scored]) -> None:
        rows = [record.fields for batch in group for record in batch.records]
        self.names |= dict.fromkeys(name for row in rows for name in row)
        scores = {
            name: [x for each in group for x in each.scores[name]] for name in group[0].scores
        }
        pickle.dump((rows, scores), self.file)
        self.groups += 1

    def tables(self) -> Iterator[Table]:
        """Each group of rows, with every column."""
        self.file.seek(0)
        for _ in range(self.groups):
            rows, scores = pickle.load(self.file)
            yield {name: [row.get(name) for row in rows] for name in self.names} | scores


def _as_text(value: Any) -> str | None:
    """Text as it is, with half an emoji escaped, and anything else as JSON has it."""
    if isinstance(value, str):
        return value.encode(errors="backslashreplace").decode()
    return None if value is None else _as_json(_with_base64(value)).strip('"')


def _cell(value: Any) -> float | str | None:
    """A number, or text that no spreadsheet runs as a formula."""
    if type(value) in (int, float):
        return value
    text = _as_text(value)
    return None if text is None else spreadsheet_text(text)


def _write_delimited(path: Path, spool: _Spool, scores: Types, own: Types, gap: str) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, delimiter=gap)
        writer.writerow(map(_cell, [*(spool.names or own), *scores]))
        for table in spool.tables():
            cells = (each if name in scores else map(_cell, each) for name, each in table.items())
            writer.writerows(zip(*cells, strict=True))


def _common_type(known: pa.DataType, values: list[Any]) -> pa.DataType | None:
    """The type that holds these values and those `known` so far, if Parquet has one."""
    if {bool, float} <= set(map(type, values)):  # which Arrow would turn into 1.0 and 0.0
        return None
    try:
        both = [pa.schema({"": known}), pa.schema({"": pa.array(values).type})]
        return pa.unify_schemas(both, promote_options="permissive").field(0).type
    except NOT_OF_ONE_TYPE:
        return None


def _fits(values: list[Any], kind: pa.DataType) -> bool:
    """Whether Parquet takes these values as that type: it has no {}, and no float for 2**60 + 1."""
    try:
        pq.ParquetWriter(pa.BufferOutputStream(), pa.schema({"": kind})).close()
        pa.array(values, kind)
    except NOT_OF_ONE_TYPE:
        return False
    return True


def _column_types(spool: _Spool, declared: Types) -> Types:
    """The type of each field whose values have one, as declared or else as they show."""
    types = {name: declared.get(name, pa.null()) for name in spool.names or declared}
    for table in spool.tables():
        shown = {name: _common_type(types[name], table[name]) for name in types.keys() - declared}
        types = {name: kind for name, kind in (types | shown).items() if kind is not None}
    for table in spool.tables():
        types = {name: kind for name, kind in types.items() if _fits(table[name], kind)}
    return types


def _write_parquet(path: Path, spool: _Spool, scores: Types, own: Types) -> None:
    """A field whose values have no type in common is written as text."""
    types = _column_types(spool, own) | scores
    names = [*(spool.names or own), *scores]
    schema = pa.schema([(_as_text(name), types.get(name, pa.string())) for name in names])
    with pq.ParquetWriter(path, schema, compression="zstd") as writer:
        for table in spool.tables():
            columns = [table[n] if n in types else list(map(_as_text, table[n])) for n in names]
            writer.write_table(pa.table(columns, schema=schema))


TABLES: dict[str, Callable[[Path, _Spool, Types, Types], None]] = {
    ".csv": partial(_write_delimited, gap=","),
    ".tsv": partial(_write_delimited, gap="\t"),
    ".parquet": _write_parquet,
}
ENDINGS = (".jsonl", ".jsonl.gz", ".ndjson", *TABLES)


def ending_of(path: Path) -> str | None:
    """The one of the `ENDINGS` that a file's name has."""
    return next((each for each in ENDINGS if path.name.lower().endswith(each)), None)


def write_file(
    path: Path,
    ending: str,
    batches: Iterable[Scored],
    scores: dict[str, type],
    declared: Callable[[], Types],
) -> None:
    """Write rows in the format of one of the `ENDINGS`.

    `scores` are the scores' types. Once all is read, `declared` gives those that the input names.
    """
    if ending == ".jsonl.gz":  # with no name or time in it, so that each run gives the same bytes
        with path.open("wb") as raw, gzip.GzipFile("", "wb", 6, raw, mtime=0) as packed:
            packed.writelines(json_lines(batch).encode() for batch in batches)
        return
    if ending not in TABLES:
        with path.open("w", encoding="utf-8", newline="") as lines:
            lines.writelines(map(json_lines, batches))
        return
    types = {name: pa.int64() if kind is int else pa.float64() for name, kind in scores.items()}
    path.touch()  # if it cannot be written, say so before the work
    with tempfile.TemporaryFile(dir=path.parent) as file:
        TABLES[ending](path, _Spool(file, batches), types, with_room_for(scores, declared()))
