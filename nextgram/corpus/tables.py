"""The text field of each row of a JSON Lines, CSV or Parquet file, with the row's number."""

import csv
import json
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from nextgram.corpus.decode import LONGEST_RUN, lines
from nextgram.corpus.params import CorpusParams
from nextgram.runtime.errors import UserError

Cells = Iterator[tuple[int, object]]

SEPARATORS = ",;\t|"
NO_SEPARATOR = "\0"  # for a file of one column; decoded text never holds it
TITLE_LINES = 20  # how far down a CSV file its header may be


def _matches(names: Sequence[str], field: str) -> list[int]:
    """Where the field is among the names: spelt exactly, or else apart from case and spaces."""
    exact = [place for place, name in enumerate(names) if name == field]
    wanted = field.strip().casefold()
    return exact or [place for place, name in enumerate(names) if name.strip().casefold() == wanted]


def _column(names: Sequence[str], field: str, where: str) -> int:
    found = _matches(names, field)
    if len(found) != 1:
        listed = ", ".join(map(repr, names))
        raise UserError(
            f"{where} has {'more than one' if found else 'no'} field {field!r}; it has "
            f"{listed:.300}. Set the corpus's `field` to the one that holds the text, or its "
            "`format` to text to read the file as it stands."
        )
    return found[0]


def jsonl(path: Path, params: CorpusParams, dropped: Counter[str]) -> Cells:
    for number, line in enumerate(lines(path, params.encoding), 1):
        if line.isspace():
            continue
        try:
            record = json.loads(line)
        except (ValueError, RecursionError):
            record = None
        if not isinstance(record, dict):
            raise UserError(
                f"{path}, line {number} is not a whole JSON object. Mend the line: JSON Lines has "
                'one object such as {"text": "..."} on each (`jq -c ".[]"` makes that of an array).'
            )
        names = list(record)
        yield number, record[names[_column(names, params.field, f"{path}, line {number}")]]


def _header(head: list[str], field: str) -> tuple[int, str]:
    """The line that names the field and begins a table, and the separator with which it does."""

    def cells(number: int, separator: str) -> list[str]:
        return next(csv.reader([head[number]], delimiter=separator, skipinitialspace=True))

    def inside_table(number: int, separator: str) -> bool:
        """Under a line of its own shape, a cell that reads "text" is data."""
        above = cells(number - 1, separator) if number else []
        return len(above) == len(cells(number, separator)) and sum(map(bool, above)) > 1

    written = [number for number, line in enumerate(head) if line.strip()] or [0]
    found = [
        (number, separator)
        for number in written
        for separator in NO_SEPARATOR + SEPARATORS
        if _matches(cells(number, separator), field) and not inside_table(number, separator)
    ]
    if not found:  # only to list the names that it has
        return written[0], max(SEPARATORS, key=head[written[0]].count)
    # The field's name alone on a line is a title, if a wider header comes next.
    following = [number for number in written if number > found[0][0]][:1]
    wider = [each for each in found if each[0] in following and len(cells(*each)) > 1]
    return wider[0] if wider and found[0][1] == NO_SEPARATOR else found[0]


def _swallowed_rows(row: list[str]) -> bool:
    """Many tab-separated files quote nothing, and there a stray quote would join rows."""
    return any("\n" in cell and "\t" in cell for cell in row)


def delimited(path: Path, params: CorpusParams, dropped: Counter[str]) -> Cells:
    csv.field_size_limit(LONGEST_RUN)
    rest = lines(path, params.encoding)
    head = list(islice(rest, TITLE_LINES))
    if not head:
        return
    above, separator = _header(head, params.field)
    dropped["lines above a table's header"] += above
    reader = csv.reader(
        chain(head[above:], rest),
        delimiter=separator,
        skipinitialspace=True,
        strict=True,
        quoting=csv.QUOTE_NONE if params.quotes is False else csv.QUOTE_MINIMAL,
    )
    line = above + 1
    try:
        header = next(reader)
        column = _column(header, params.field, str(path))
        line = above + reader.line_num + 1
        for row in reader:
            if row == header and len(header) > 1:
                dropped["repeated headers"] += 1
            elif not "".join(row).strip():
                yield line, None
            elif len(row) <= column or any(row[len(header) :]):
                raise csv.Error(f"it has {len(row)} cells, and the header has {len(header)}")
            elif separator == "\t" and params.quotes is None and _swallowed_rows(row):
                raise UserError(
                    f"{path}, line {line} opens a quote that runs over tabs and lines. Set the "
                    "corpus's `quotes` to false if quotes are plain text there, or else to true."
                )
            else:
                yield line, row[column]
            line = above + reader.line_num + 1
    except csv.Error as error:
        raise UserError(
            f"{path}, line {line} is not a sound row: {error}. Put a cell that holds a separator, "
            'a line break or a quote between double quotes, and write each quote inside as "". '
            "If the file quotes nothing, set the corpus's `quotes` to false."
        ) from None


def parquet(path: Path, params: CorpusParams, dropped: Counter[str]) -> Cells:
    try:
        with pq.ParquetFile(path) as file:
            names = file.schema_arrow.names
            name = names[_column(names, params.field, str(path))]
            batches = file.iter_batches(batch_size=256, columns=[name])
            yield from enumerate(chain.from_iterable(b[name].to_pylist() for b in batches), 1)
    except (pa.ArrowInvalid, OSError, UnicodeDecodeError) as error:
        raise UserError(f"{path} is not a whole Parquet file ({error}). Get it again.") from None


READERS = {"jsonl": jsonl, "csv": delimited, "parquet": parquet}


def texts(
    path: Path, kind: str, params: CorpusParams, dropped: Counter[str]
) -> Iterator[tuple[int, str]]:
    for number, cell in READERS[kind](path, params, dropped):
        if cell is None or (isinstance(cell, str) and not cell.strip()):
            dropped["rows without text"] += 1
        elif fault := _fault(cell):
            raise UserError(
                f"{path}, {'row' if kind == 'parquet' else 'line'} {number}: {params.field!r} "
                f"holds {fault}. Mend the row, or set the corpus's `field` to another."
            )
        else:
            yield number, str(cell)


def _fault(cell: object) -> str | None:
    if not isinstance(cell, str):
        return f"a value of type {type(cell).__name__}, not text"
    if len(cell) > LONGEST_RUN:
        return f"over {LONGEST_RUN:,} characters"
    try:
        return "a NUL character" if b"\0" in cell.encode() else None
    except UnicodeEncodeError:
        return "half of a surrogate pair"
