"""CSV and TSV: a table with commas, semicolons, tabs or bars between its cells."""

import csv
from collections import Counter, deque
from collections.abc import Iterator
from itertools import chain, islice, zip_longest
from typing import Any, NamedTuple

from nextgram.corpus import decode, fields
from nextgram.corpus.file import UNREAD, Cell, File, Odd
from nextgram.corpus.params import CorpusParams
from nextgram.corpus.tally import Tally
from nextgram.runtime.errors import Setting, UserError

SEPARATORS = "\t,;|"
NO_SEPARATOR = "\0"  # for a file of one column; decoded text never holds it
TITLE_LINES = 20  # how far down a file its header may be
HEAD = 200  # lines that tell the separator of a table whose header does not
OPEN_QUOTES = 100  # quotes that are never closed, after which a file is refused


class _Row(NamedTuple):
    line: int
    cells: list[str]  # with a fault, the row's first line as it stands
    fault: str | None = None


def _first_row(head: list[str], field: str) -> tuple[int, str]:
    """The line that begins a table, and the separator that gives most rows one width."""
    # A table may be one column of sentences, some with commas, unless the field is a later one.
    several_columns = field.isdecimal() and int(field) > 1
    best, most = (0, NO_SEPARATOR), 0.0 if several_columns else 0.6
    for separator in SEPARATORS:
        reader = csv.reader(head, delimiter=separator)
        rows, line = [], 0
        for cells in reader:
            if "".join(cells).strip() and cells[0][:4] != "sep=":
                rows.append(_Row(line, cells))
            line = reader.line_num
        widths = Counter(len(row.cells) for row in rows if len(row.cells) > 1)
        for width, count in widths.most_common(1):
            if count / len(rows) > most:
                most = count / len(rows)
                best = next(row.line for row in rows if len(row.cells) == width), separator
    return best


def _header(head: list[str], field: str) -> tuple[int, str]:
    """The line that names the field and begins a table, and the separator with which it does."""

    def cells(number: int, separator: str) -> list[str]:
        return next(csv.reader([head[number]], delimiter=separator, skipinitialspace=True))

    def inside_table(number: int, separator: str) -> bool:
        """Under a line of its own shape, a cell that reads "text" is data."""
        above = cells(number - 1, separator) if number else []
        filled = [cell for cell in above if cell]
        return len(above) == len(cells(number, separator)) and len(filled) > 1

    written = [number for number, line in enumerate(head[:TITLE_LINES]) if line.strip()] or [0]
    found = [
        (number, separator)
        for number in written
        for separator in NO_SEPARATOR + SEPARATORS
        if fields.matches(cells(number, separator), field) and not inside_table(number, separator)
    ]
    if not found:  # the field is a number, or a mistake
        return _first_row(head, field)
    # The field's name alone on a line is a title, if a wider header comes next.
    following = [number for number in written if number > found[0][0]][:1]
    wider = [each for each in found if each[0] in following and len(cells(*each)) > 1]
    return wider[0] if wider and found[0][1] == NO_SEPARATOR else found[0]


def _swallowed_rows(row: list[str]) -> bool:
    """Many tab-separated files quote nothing, and there a stray quote would join rows."""
    return any("\t" in cell and ("\n" in cell or "\r" in cell) for cell in row)


def _rows(file: File, lines: Iterator[str], line: int, dialect: dict[str, Any]) -> Iterator[_Row]:
    """Each row from the line numbered `line` on. A quote left open costs only its own line."""
    taken: list[str] = []  # the lines of the row that is being read
    again: deque[str] = deque()

    def feed() -> Iterator[str]:
        while each := again.popleft() if again else next(lines, ""):
            taken.append(each)
            yield each

    restarts = 0
    while True:
        try:
            for cells in csv.reader(feed(), strict=True, **dialect):
                yield _Row(line, cells)
                line += len(taken)
                taken.clear()
            return
        except csv.Error as error:
            if len(taken) > 1:
                restarts += 1
            if restarts > OPEN_QUOTES:
                raise _unsound(file, line, error) from None
            yield _Row(line, [taken[0].rstrip("\r\n")], str(error))
            again.extendleft(reversed(taken[1:]))
            line += 1
            taken.clear()


def _unsound(file: File, line: int, fault: object) -> UserError:
    return UserError(
        f"{file.shown}, line {line} is not a sound row: {fault}.",
        "Put a cell that holds a separator, a line break or a quote between double quotes, and "
        'write each quote inside as "". If the file quotes nothing, use ',
        Setting("quotes", False),
        ".",
    )


def _doubtful_quote(file: File, line: int) -> UserError:
    return UserError(
        f"{file.shown}, line {line} has a quote that does not end with its cell.",
        "If quotes are plain text in this file, use ",
        Setting("quotes", False),
        ". Otherwise use ",
        Setting("quotes", True),
        ".",
    )


def _column(first: list[str], corpus: CorpusParams, file: File) -> int:
    """The place of the text in each row. `first` is the header, or else the first row."""
    field = str(corpus.field)
    names = first if corpus.header else [str(number + 1) for number in range(len(first))]
    if (place := fields.place_of(names, field)) is not None:
        return place
    if not corpus.header and len(first) == 1 and field == "text":
        return 0
    if len(fields.matches(names, field)) > 1:
        raise UserError(
            f"{file.shown} has more than one field {field!r}.",
            "Give the column's number, from 1, with ",
            Setting("field"),
            ".",
        )
    longest = max(range(len(first)), key=lambda place: len(first[place]), default=0)
    raise UserError(
        f"{file.shown} has no field {field!r}; it has {', '.join(map(repr, names)):.300}.",
        "Use ",
        Setting("field"),
        " to give the text's column, by its name or number. If the first row is data, use ",
        Setting("header", False),
        " and ",
        Setting("field", str(longest + 1)),
        ". To read the file as it stands, use ",
        Setting("format", "text"),
        ".",
    )


def _names(header: list[str]) -> list[str]:
    """A name of its own for each column: its number, if the header gives it none."""
    names: list[str] = []
    for number, written in enumerate(header, 1):
        name = written or str(number)
        while name in names:
            name += f"_{number}"
        names.append(name)
    return names


def _record(names: list[str], cells: list[str], fault: str | None) -> dict[str, str | None]:
    """A row's cells by name. Those beyond the header are kept too, unless all are empty."""
    if fault:
        return {UNREAD: cells[0]}
    if any(cells[len(names) :]):
        names = _names(names + [""] * (len(cells) - len(names)))
    return dict(zip_longest(names, cells[: len(names)]))


def read(file: File, corpus: CorpusParams, tally: Tally) -> Iterator[Cell]:
    """The field of each row."""
    csv.field_size_limit(decode.LONGEST_RUN)
    read_lines = decode.lines_as_written if file.with_fields else decode.lines
    rest = read_lines(file, corpus.encoding, tally)
    head = list(islice(rest, HEAD))
    if not "".join(head).strip():
        return
    field = str(corpus.field)
    find_start = _header if corpus.header and not field.isdecimal() else _first_row
    above, separator = find_start(head, field)
    above = next(number for number in range(above, len(head)) if head[number].strip())
    if above:
        tally.drop("lines above a table's header", file.name, above)
    dialect = {
        "delimiter": separator,
        "quoting": csv.QUOTE_NONE if corpus.quotes is False else csv.QUOTE_MINIMAL,
        # Spaces after a separator belong to the next cell, unless the header has them too.
        "skipinitialspace": corpus.header and f"{separator} " in head[above],
    }
    rows = _rows(file, chain(head[above:], rest), above + 1, dialect)
    in_doubt = separator == "\t" and corpus.quotes is None
    first = next(rows)
    if first.fault:
        raise _unsound(file, first.line, first.fault)
    column, width = _column(first.cells, corpus, file), len(first.cells)
    names = _names(first.cells if corpus.header else [""] * width)
    for line, cells, fault in rows if corpus.header else chain([first], rows):
        if in_doubt and (fault or _swallowed_rows(cells)):
            raise _doubtful_quote(file, line)
        record = _record(names, cells or [""], fault) if file.with_fields else None
        if not fault and not "".join(cells).strip():
            # A blank line is no row of a table that has several columns.
            if len(cells) > 1 or width == 1 or not file.with_fields:
                yield Cell(line, None, record)
        elif fault or len(cells) <= column or any(cells[width:]):
            fault = fault or f"it has {len(cells)} cells, and the first row has {width}"
            yield Cell(line, Odd("rows of the wrong shape", _unsound(file, line, fault)), record)
        elif corpus.header and cells == first.cells and width > 1:
            tally.drop("repeated headers", f"{file.name}, line {line}")
        else:
            yield Cell(line, cells[column], record)
