"""Dividing the work by the last token of the context, the pivot.

All that Kneser-Ney relates to an n-gram shares its pivot: the other continuations of its context,
its extensions to the left, and its shorter forms down to the bigram. So a shard of pivots can be
counted, smoothed and queried without the others.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from nextgram.storage.arrays import Array

SHARD = 1 << 18  # tokens; a shard's working arrays then stay near the processor
MOST_SHARDS = 1024


def plan(counts: Array) -> Array:
    """The first pivot of each shard. It depends on the tokens' counts and on nothing else."""
    size = max(SHARD, int(counts.sum()) // MOST_SHARDS)
    filled = (np.cumsum(counts) - counts) // size
    starts = np.diff(filled, prepend=-1) > 0
    starts |= counts >= size  # a very frequent token gets a shard to itself
    return np.flatnonzero(starts)


def shard_of_token(firsts: Array, vocabulary: int) -> Array:
    numbers = np.arange(len(firsts), dtype=np.min_scalar_type(len(firsts)))
    return np.repeat(numbers, np.diff(firsts, append=vocabulary))


def by_shard(pivots: Array, shard_of: Array) -> tuple[Array, Array]:
    """The places of the pivots, shard by shard, and where each shard's places begin."""
    shards = shard_of.take(pivots)
    places = np.argsort(shards, kind="stable")
    every = np.arange(int(shard_of[-1]) + 2, dtype=shard_of.dtype)
    return places, shards.searchsorted(every, sorter=places)


class Block(NamedTuple):
    """A file of n-token windows, grouped by shard."""

    path: Path
    bounds: Array


def windows_at(sequence: Array, n: int, starts: Array) -> Array:
    """The n-token windows that begin at `starts`, as `[windows, n]`."""
    # Each window as one opaque item, which NumPy moves far faster than a row of numbers.
    items = np.ndarray(
        len(sequence) - n + 1, f"V{n * sequence.itemsize}", sequence, 0, sequence.strides
    )
    return items[starts].view(sequence.dtype).reshape(-1, n)


def deal(sequence: Array, n: int, shard_of: Array, path: Path) -> Block:
    """Write every n-token window of the sequence."""
    places, bounds = by_shard(sequence[n - 2 : -1], shard_of)
    path.write_bytes(windows_at(sequence, n, places).data)
    return Block(path, bounds)


def gather(spans: list[tuple[Path, int, int]], n: int, dtype: str, rows: int) -> Iterator[Array]:
    """One shard's windows from all blocks, about `rows` at a time, as `[n, windows]`."""
    held: list[Array] = []
    width = n * np.dtype(dtype).itemsize
    for number, (path, start, stop) in enumerate(spans, 1):
        held.append(np.fromfile(path, dtype, (stop - start) * n, offset=start * width))
        if number == len(spans) or sum(map(len, held)) >= rows * n:
            yield np.concatenate(held).reshape(-1, n).T.copy()
            held = []
