"""The n-gram tables on disk: a folder for each order, a Parquet part for each shard."""

from collections.abc import Sequence
from pathlib import Path

import pyarrow as pa

from nextgram.storage import artifact
from nextgram.storage.arrays import Array, to_arrow, to_numpy
from nextgram.storage.artifact import Json

SUMMARY = "_summary.json"


def token_columns(order: int) -> list[str]:
    return [f"w{place}" for place in range(1, order + 1)]


def summary(folder: Path, fingerprint: str) -> Json:
    return artifact.read_json(folder / SUMMARY, "n-gram summary", fingerprint)


def write(
    folder: Path, order: int, shard: int, columns: dict[str, Array], fingerprint: str
) -> None:
    # Grouping each column's bytes by significance lets the quick LZ4 do nearly as well as zstd.
    # Back-off weights repeat whole, so they are left as they are.
    schema = pa.schema(
        pa.field(name, pa.from_numpy_dtype(values.dtype), nullable=False)
        for name, values in columns.items()
    )
    artifact.write_table(
        artifact.part(folder / str(order), shard),
        pa.Table.from_arrays([to_arrow(values) for values in columns.values()], schema=schema),
        artifact.stamp(f"{order}-gram", fingerprint),
        compression="lz4",
        use_dictionary=False,
        use_byte_stream_split=[name for name in columns if name != "log_backoff"],
        write_statistics=False,
        write_batch_size=1 << 16,
    )


def read(
    folder: Path, order: int, shard: int, fingerprint: str, columns: Sequence[str] | None = None
) -> dict[str, Array]:
    path = artifact.part(folder / str(order), shard)
    table, _ = artifact.read_table(path, f"{order}-gram", fingerprint, columns)
    return {name: to_numpy(table[name]) for name in table.column_names}


def shards_of(order: int, facts: Json) -> range:
    """Unigrams have no context to shard by."""
    return range(len(facts["shards"]) if order > 1 else 1)
