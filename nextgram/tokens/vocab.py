"""The vocabulary table: every token, and how often the training text has it."""

from pathlib import Path

import numpy as np
import pyarrow as pa

from nextgram.storage import parquet
from nextgram.storage.arrays import Array, to_arrow, to_numpy
from nextgram.storage.stamps import Stamp
from nextgram.tokens.stream import Stream
from nextgram.tokens.tokenizer import Tokenizer


def count_tokens(train: Stream) -> Array:
    """How often `[ids]` the sequence has each token."""
    tokenizer = train.tokenizer
    counts = np.zeros(tokenizer.size, np.int64)
    for chunk in train:
        counts += np.bincount(chunk, minlength=tokenizer.size)
    counts[tokenizer.eot] -= 1  # the one that opens the sequence ends no document
    return counts


def write_vocab(tokenizer: Tokenizer, counts: Array, path: Path) -> None:
    """Write every token with its count."""
    ids = np.flatnonzero(tokenizer.exists)
    labels = [tokenizer.label(token_id).encode() for token_id in ids.tolist()]
    table = pa.table(
        {
            "id": to_arrow(ids),
            "token": to_arrow(labels).view(pa.string()),
            "bytes": to_arrow([tokenizer.bytes_of(token_id) for token_id in ids.tolist()]),
            "count": to_arrow(counts[ids]),
        }
    )
    parquet.write_table(path, table, Stamp("vocab", tokenizer.lineage))


def read_vocab(path: Path, tokenizer: Tokenizer) -> pa.Table:
    """The whole table."""
    return parquet.read_table(path, Stamp("vocab", tokenizer.lineage))


def read_counts(path: Path, tokenizer: Tokenizer) -> Array:
    """The training count of each id."""
    table = parquet.read_table(path, Stamp("vocab", tokenizer.lineage), ["id", "count"])
    counts = np.zeros(tokenizer.size, np.int64)
    counts[to_numpy(table["id"])] = to_numpy(table["count"])
    return counts


def by_count(counts: Array) -> Array:
    """The ids that occur, the most frequent first, and of equals the lowest."""
    return np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
