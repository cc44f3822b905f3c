"""The n-gram tables on disk: a folder for each order, a Parquet part for each shard."""

import mmap
import shutil
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import pyarrow as pa
import pyarrow.parquet as pq

from nextgram.storage import parquet
from nextgram.storage.arrays import Array, to_arrow, to_numpy
from nextgram.storage.disk import reading
from nextgram.storage.settings import Settings
from nextgram.storage.stamps import Lineage, Record, Stamp, read_json, write_json

SUMMARY = "_summary.json"


def token_columns(order: int) -> list[str]:
    """The names of the columns that hold an n-gram's tokens."""
    return [f"w{place}" for place in range(1, order + 1)]


class Order(Record):
    """One order's size, and the discounts if its smoothing has any."""

    order: int
    ngrams: int
    discounts: tuple[float, ...] | None = None
    fallback: bool | None = None


class NgramSummary(Record):
    """The settings and sizes of a model's tables."""

    n: int
    smoothing: str
    own_params: Settings = {}  # those that only this smoothing reads, such as k
    prune: list[int]
    orders: list[Order]
    shards: list[int]  # the first pivot of each

    def in_words(self, n: float) -> str:
        """The main settings of a model of order `n` that rests on these tables."""
        own = [f"{key}={value}" for key, value in self.own_params.items()]
        return ", ".join([f"n={n}", self.smoothing, *own])


def write_summary(folder: Path, summary: NgramSummary, lineage: Lineage) -> None:
    """Say what the tables in `folder` hold."""
    write_json(folder / SUMMARY, Stamp("n-gram summary", lineage).header(summary))


def write(
    folder: Path, order: int, shard: int, columns: dict[str, Array], lineage: Lineage
) -> None:
    """Write one shard's part of one order's table."""
    # Grouping each column's bytes by significance lets the quick LZ4 do nearly as well as zstd.
    # Back-off weights repeat whole, so they are left as they are.
    schema = pa.schema(
        pa.field(name, pa.from_numpy_dtype(values.dtype), nullable=False)
        for name, values in columns.items()
    )
    parquet.write_table(
        parquet.part(folder / str(order), shard),
        pa.Table.from_arrays([to_arrow(values) for values in columns.values()], schema=schema),
        Stamp(f"{order}-gram", lineage),
        compression="lz4",
        use_dictionary=False,
        use_byte_stream_split=[name for name in columns if name != "log_backoff"],
        write_statistics=False,
        write_batch_size=1 << 16,
    )


def shards_of(order: int, facts: NgramSummary) -> range:
    """The numbers of an order's parts. Unigrams have no context to shard by."""
    return range(len(facts.shards) if order > 1 else 1)


@dataclass(frozen=True)
class Tables:
    """A model's tables, wherever they are kept."""

    summary: NgramSummary
    lineage: Lineage
    parts: dict[tuple[int, int], Path | pa.Buffer]  # by order and shard

    @classmethod
    def open(cls, folder: Path, lineage: Lineage) -> Self:
        """The tables in a folder. Each part is read only when it is needed."""
        summary = read_json(folder / SUMMARY, Stamp("n-gram summary", lineage), NgramSummary)
        parts: dict[tuple[int, int], Path | pa.Buffer] = {
            (order, shard): parquet.part(folder / str(order), shard)
            for order in range(1, summary.n + 1)
            for shard in shards_of(order, summary)
        }
        return cls(summary, lineage, parts)

    def read(
        self, order: int, shard: int, columns: Sequence[str] | None = None
    ) -> dict[str, Array]:
        """The named columns of one part, by default all."""
        part = self.parts[order, shard]
        if isinstance(part, Path):
            table = parquet.read_table(part, Stamp(f"{order}-gram", self.lineage), columns)
        else:
            table = pq.ParquetFile(pa.BufferReader(part)).read(columns, use_threads=False)
        return {name: to_numpy(table[name]) for name in table.column_names}

    def detached(self) -> Self:
        """A copy that outlives the folder, in a mapped file without a name.

        The system frees that when the process ends, in whatever way, and pages it out if need be.
        """
        with tempfile.TemporaryFile() as file:
            spans = {}
            for key, part in self.parts.items():
                spans[key] = file.tell(), file.write(part.read_bytes())
            file.flush()
            whole = pa.py_buffer(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
        return replace(self, parts={key: whole.slice(*span) for key, span in spans.items()})

    def save(self, folder: Path) -> None:
        """Write what `open` reads."""
        write_summary(folder, self.summary, self.lineage)
        for (order, shard), part in self.parts.items():
            target = parquet.part(folder / str(order), shard)
            target.parent.mkdir(exist_ok=True)
            if isinstance(part, Path):
                with reading(part):
                    shutil.copyfile(part, target)
            else:
                target.write_bytes(part)
