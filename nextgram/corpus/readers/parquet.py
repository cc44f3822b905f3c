"""Parquet: a table, whose columns may be nested."""

from collections.abc import Iterator
from itertools import islice

import pyarrow as pa
import pyarrow.parquet as pq

from nextgram.corpus import fields
from nextgram.corpus.file import Cell, File
from nextgram.corpus.params import CorpusParams
from nextgram.corpus.tally import Tally
from nextgram.runtime.errors import UserError

BATCH = 256  # rows


def read(file: File, corpus: CorpusParams, tally: Tally) -> Iterator[Cell]:
    """The field of each row. Only its column is read, unless the others are wanted."""
    field, where = str(corpus.field), f"{file.shown}, row"
    try:
        with pq.ParquetFile(file.path, pre_buffer=False, buffer_size=1 << 20) as table:
            names = table.schema_arrow.names
            step = fields.first_step(names, field)
            if step is None:
                first = [
                    row for batch in islice(table.iter_batches(1), 1) for row in batch.to_pylist()
                ]
                raise fields.no_field(
                    first[0] if first else dict.fromkeys(names), field, file.shown
                )
            column, rest = step
            path = f"{column}.{rest}" if rest else column
            split = fields.first_step(names, str(corpus.split_field or ""))
            wanted = list({column, split[0] if split and corpus.split_field else column})
            batches = table.iter_batches(BATCH, columns=None if file.by_row else wanted)
            records = (record for batch in batches for record in batch.to_pylist())
            for number, record in enumerate(records, 1):
                if isinstance(record[column], bytes):
                    record[column] = record[column].decode()
                text = fields.text_of({column: record[column]}, path, where, number)
                yield Cell(number, text, record)
    except (pa.ArrowInvalid, OSError, OverflowError, UnicodeDecodeError) as error:
        raise UserError(
            f"{file.shown} is not a whole Parquet file with text ({error}).",
            "Get it again. If it is compressed as a whole, unpack it first.",
        ) from None


def column_types(file: File) -> dict[str, pa.DataType]:
    """The type of each column of a file that has been read."""
    return {column.name: column.type for column in pq.read_schema(file.path)}
