"""The n-gram tables on disk: a folder for each order, a Parquet part for each shard."""

from collections.abc import Sequence
from pathlib import Path

import pyarrow as pa

from nextgram.storage import parquet
from nextgram.storage.arrays import Array, to_arrow, to_numpy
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


def read_summary(folder: Path, lineage: Lineage) -> NgramSummary:
    """What `write_summary` wrote."""
    return read_json(folder / SUMMARY, Stamp("n-gram summary", lineage), NgramSummary)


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


def read(
    folder: Path, order: int, shard: int, lineage: Lineage, columns: Sequence[str] | None = None
) -> dict[str, Array]:
    """The named columns of one part, by default all."""
    path = parquet.part(folder / str(order), shard)
    table = parquet.read_table(path, Stamp(f"{order}-gram", lineage), columns)
    return {name: to_numpy(table[name]) for name in table.column_names}


def shards_of(order: int, facts: NgramSummary) -> range:
    """The numbers of an order's parts. Unigrams have no context to shard by."""
    return range(len(facts.shards) if order > 1 else 1)
