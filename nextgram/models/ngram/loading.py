"""Getting a model's trie into memory, as far as the work needs it and the budget allows.

A few look-ups load only their shards. Many get one hashed trie of all shards, if that fits. A saved
model has that trie as a file, which is mapped and not read.
"""

import json
import mmap
import threading
from pathlib import Path
from typing import Any

import numpy as np
from cachetools import LRUCache
from safetensors.numpy import save_file
from xxhash import xxh3_64

from nextgram.models.ngram import trie
from nextgram.models.ngram.tables import TRIE, Tables
from nextgram.models.ngram.trie import Rows, Trie
from nextgram.runtime import machine
from nextgram.runtime.tasks import threaded
from nextgram.storage.arrays import Array
from nextgram.storage.disk import reading
from nextgram.storage.stamps import KEY, Record, Stamp
from nextgram.storage.tensor_files import read_array_metadata

BYTES_PER_NGRAM = 28  # in a hashed trie, at most
MOST_ROWS = 1 << 30  # that a trie's 32-bit numbers can reach


class TrieMetadata(Record):
    """Where each shard lies in a saved trie, and a checksum of it."""

    bounds: list[list[int]]  # [shards + 1] the first context and the first n-gram
    checksums: list[str]


def _checksum(rows: Rows, bounds: Array, pivots: range) -> str:
    (context, ngram), (contexts_end, ngrams_end) = bounds
    digest = xxh3_64(rows.roots[pivots.start : pivots.stop].data)
    digest.update(rows.contexts[context:contexts_end].data)
    digest.update(rows.followers[ngram:ngrams_end].data)
    return digest.hexdigest()


def _mapped(path: Path) -> Rows:
    """The arrays of a safetensors file, in place. The library's own reader would copy them."""
    with path.open("rb") as file:
        content = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    data = 8 + int.from_bytes(content[:8], "little")
    header, arrays = json.loads(content[8:data]), []
    for name, shape in zip(Rows._fields, [(-1,), (-1, 4), (-1, 2)], strict=True):
        start, stop = header[name]["data_offsets"]
        arrays.append(
            np.frombuffer(content, "<i4", (stop - start) // 4, data + start).reshape(shape)
        )
    return Rows(*arrays)


def _size(kept: Trie | Array) -> int:
    if not isinstance(kept, Trie):
        return kept.nbytes
    slots = kept.longer.slots.nbytes + kept.followers.slots.nbytes
    return (
        kept.roots.nbytes + 4 * kept.longer.tokens.nbytes + 2 * kept.followers.tokens.nbytes + slots
    )


class Tries:
    """A model's tries, each made when it is first needed. Threads may share it."""

    def __init__(self, tables: Tables, vocabulary: int) -> None:
        self.tables, self.vocabulary = tables, vocabulary
        self.shards, budget = range(len(tables.summary.shards)), machine.memory()
        self.whole: Trie | None = None  # of all shards, hashed
        self._recent: LRUCache[object, Any] = LRUCache(budget // 4, _size)
        self._lock, self._joining = threading.Lock(), threading.Lock()

        rows = sum(each.ngrams + each.empty_contexts for each in tables.summary.orders[1:])
        self._room = rows + 2 * len(self.shards)
        self.fits = self._room < min(MOST_ROWS, budget // 2 // BYTES_PER_NGRAM)
        self._rows: Rows | None = None  # of all shards
        self._bounds = np.zeros((len(self.shards) + 1, 2), int)  # of each shard in those
        self._unchecked: dict[int, str] = {}  # the checksums of the saved shards not yet used
        if tables.trie:
            self._open(tables.trie)

    def _open(self, path: Path) -> None:
        stored = read_array_metadata(path, Stamp("n-gram trie", self.tables.lineage), TrieMetadata)
        with reading(path):
            self._rows, self._bounds = _mapped(path), np.reshape(stored.bounds, self._bounds.shape)
            self._unchecked = dict(zip(self.shards, stored.checksums, strict=True))
            if len(self._rows.roots) != self.vocabulary:
                raise self.tables.damaged(path)
        self._saved = trie.searchable(self._rows, hashed=False)

    def _checksum(self, shard: int) -> str:
        assert self._rows is not None
        pivots = range(*[*self.tables.summary.shards, self.vocabulary][shard : shard + 2])
        return _checksum(self._rows, self._bounds[shard : shard + 2], pivots)

    def _check(self, shard: int) -> None:
        if self.tables.trie and (expected := self._unchecked.get(shard)) is not None:
            if self._checksum(shard) != expected:
                raise self.tables.damaged(self.tables.trie)
            self._unchecked.pop(shard, None)

    def _read(self, shard: int) -> Rows:
        orders = range(2, self.tables.summary.n + 1)
        wanted = ["suffix", "w1", "log_prob", "log_backoff"]
        read = [self.tables.read(order, shard, [*wanted, f"w{order}"]) for order in orders]
        return trie.from_tables(read, self.vocabulary)

    def _all_rows(self) -> Rows:
        if self.tables.trie and self._rows:
            for shard in self.shards:
                self._check(shard)
            if not trie.is_sound(self._rows):
                raise self.tables.damaged(self.tables.trie)
        elif self._rows is None:
            with self._lock:
                self._recent.clear()
            shards = threaded(self._read, self.shards, ahead=1)
            self._rows, self._bounds = trie.join(shards, self._room, self.vocabulary)
        return self._rows

    def load_whole(self) -> Trie:
        """The hashed trie of all shards, of a model that `fits`."""
        with self._joining:
            if self.whole is None:
                self.whole = trie.searchable(self._all_rows(), hashed=True)
            return self.whole

    def size_in_bytes(self) -> int:
        """The memory that the whole trie takes."""
        return _size(self.load_whole())

    def _keep(self, key: object, value: Any) -> Any:
        with self._lock:
            if _size(value) <= self._recent.maxsize:
                self._recent[key] = value
        return value

    def _kept(self, key: object) -> Any:
        with self._lock:
            return self._recent.get(key)

    def of_shard(self, shard: int, fast: bool = False, keep: bool = True) -> Trie:
        """A trie that has this shard. Unless it is to be kept, the caller alone holds it."""
        if self.whole:
            return self.whole
        if self.tables.trie and not fast:  # Python checks its indexes
            self._check(shard)
            return self._saved
        if found := self._kept((shard, fast)):
            return found
        found = trie.searchable(self._read(shard), hashed=fast)
        return self._keep((shard, fast), found) if keep else found

    def counts(self, found: Trie, shard: int, rows: slice) -> Array:
        """How often train has the n-grams in some rows of a trie that `of_shard` gave."""
        if (counts := self._kept(shard)) is None:
            orders = range(2, self.tables.summary.n + 1)
            counts = np.concatenate(
                [self.tables.read(k, shard, ["count"])["count"] for k in orders]
            )
            counts = self._keep(shard, counts.astype(np.min_scalar_type(counts.max(initial=0))))
        first = self._bounds[shard, 1] if self._rows and found.roots is self._rows.roots else 0
        return counts[rows.start - first : rows.stop - first].astype(np.int64)

    def save(self, folder: Path) -> None:
        """Write the trie beside the tables, if it fits in memory."""
        if self.fits and self.shards:
            with self._joining:
                rows = self._all_rows()
            checksums = [self._checksum(shard) for shard in self.shards]
            metadata = TrieMetadata(bounds=self._bounds.tolist(), checksums=checksums)
            header = Stamp("n-gram trie", self.tables.lineage).header(metadata)
            (path := folder / TRIE).touch()
            mode = path.stat().st_mode  # which safetensors would narrow
            save_file(rows._asdict(), path, {KEY: json.dumps(header, sort_keys=True)})
            path.chmod(mode)

    def __reduce__(self) -> tuple[Any, ...]:
        """Another process starts afresh from the same tables."""
        return Tries, (self.tables, self.vocabulary)
