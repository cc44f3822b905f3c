"""The n-gram tables in memory: keyed for searching, and kept as far as the budget allows."""

import threading
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from cachetools import LRUCache

from nextgram.models.ngram.keys import find_one, number_runs, pack, run_starts
from nextgram.models.ngram.tables import Tables
from nextgram.runtime import machine
from nextgram.storage.arrays import Array
from nextgram.tokens.tokenizer import Tokenizer


@dataclass(frozen=True)
class Table:
    """The n-grams of one order and one shard, keyed for searching."""

    order: int
    vocabulary: int
    contexts: Array  # [contexts] sorted keys of (the shorter context's number, the first token)
    log_backoff: Array  # [contexts]
    ngrams: Array  # [ngrams] sorted keys of (the context's number, the last token)
    log_prob: Array  # [ngrams]

    @classmethod
    def from_columns(cls, order: int, vocabulary: int, columns: dict[str, Array]) -> Self:
        """Key the stored rows. Without a column of back-off weights, nothing was held back."""
        context_keys = pack(columns["suffix"], columns["w1"], vocabulary)  # [ngrams]
        new_context = run_starts(context_keys)
        starts = np.flatnonzero(new_context)  # [contexts]
        if "log_backoff" in columns:
            log_backoff = columns["log_backoff"].take(starts)
        else:
            log_backoff = np.full(len(starts), -np.inf, np.float32)
        return cls(
            order=order,
            vocabulary=vocabulary,
            contexts=context_keys.take(starts),
            log_backoff=log_backoff,
            ngrams=pack(number_runs(new_context), columns[f"w{order}"], vocabulary),
            log_prob=columns["log_prob"],
        )

    def size_in_bytes(self) -> int:
        """The memory that the table takes."""
        arrays = (self.contexts, self.log_backoff, self.ngrams, self.log_prob)
        return sum(array.nbytes for array in arrays)

    def find_context(self, shorter: int, first_token: int) -> int:
        """The number of the context that is a token and then a shorter context, or MISSING."""
        return find_one(self.contexts, shorter * self.vocabulary + first_token)

    def find_ngram(self, context: int, last_token: int) -> int:
        """The row of the n-gram that is the context of this number and a token, or MISSING."""
        return find_one(self.ngrams, context * self.vocabulary + last_token)

    def continuations(self, context: int) -> tuple[slice, Array]:
        """The rows of the n-grams that have the context of this number, and their last tokens."""
        lowest_key = context * self.vocabulary
        start, stop = self.ngrams.searchsorted((lowest_key, lowest_key + self.vocabulary))
        return slice(start, stop), self.ngrams[start:stop] - lowest_key


class TableCache:
    """A model's tables, each loaded when it is first needed. Threads may share it."""

    def __init__(self, stored: Tables, tokenizer: Tokenizer, smoothed: bool) -> None:
        self.stored, self.tokenizer, self.smoothed = stored, tokenizer, smoothed
        self.budget = machine.memory() // 4  # bytes
        self._recent: LRUCache[tuple[int, int], Table] = LRUCache(self.budget, Table.size_in_bytes)
        self._lock = threading.Lock()

    def get(self, order: int, shard: int, keep: bool = True) -> Table:
        """One table. Unless it is to be kept, it leaves memory when the caller lets go of it."""
        with self._lock:
            table = self._recent.get((order, shard))
        if table is None:
            table = self._load(order, shard)
            if keep and table.size_in_bytes() <= self.budget:
                with self._lock:
                    self._recent[order, shard] = table
        return table

    def _load(self, order: int, shard: int) -> Table:
        wanted = ["suffix", "w1", f"w{order}", "log_prob"]
        if self.smoothed:
            wanted.append("log_backoff")
        columns = self.stored.read(order, shard, wanted)
        return Table.from_columns(order, self.tokenizer.size, columns)

    def __reduce__(self) -> tuple[Any, ...]:
        """Another process gets an empty cache of the same tables."""
        return TableCache, (self.stored, self.tokenizer, self.smoothed)
