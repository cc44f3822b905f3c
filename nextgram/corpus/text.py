"""The cleaned text on disk: Parquet parts of a few megabytes, and a summary."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import pyarrow as pa

from nextgram.storage import artifact
from nextgram.storage.artifact import Json

SUMMARY = "_summary.json"  # Parquet readers pass over names that start with an underscore
SCHEMA = pa.schema(
    {
        "document": pa.int64(),
        "split": pa.string(),
        "text": pa.string(),
        "first": pa.bool_(),
        "file": pa.string(),
        "line": pa.int64(),
    }
)


def summary(folder: Path) -> Json:
    return artifact.read_json(folder / SUMMARY, "text summary", None)


def read_part(path: Path, columns: Sequence[str] | None = None) -> pa.Table:
    return artifact.read_table(path, "text", None, columns)[0]


def read_split(folder: Path, split: str, columns: Sequence[str]) -> Iterator[pa.Table]:
    """A part never holds rows of two splits."""
    for number in range(*summary(folder)["splits"][split]["parts"]):
        yield read_part(artifact.part(folder, number), columns)
