"""The n-gram model as the sampler and the evaluator see it.

`backoff.py` does the arithmetic. This file brings each query to the tables of its shard, and loads
only the tables that are needed, so that a model may be larger than memory.
"""

import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from cachetools import LRUCache, cachedmethod

from nextgram.models.ngram import backoff, shards, tables
from nextgram.models.ngram.backoff import Table
from nextgram.models.ngram.evidence import CountModel, Followers
from nextgram.models.ngram.keys import KEY_BITS, MISSING, pack, sort
from nextgram.models.ngram.smoothing.registry import METHODS, method_named
from nextgram.runtime import machine
from nextgram.runtime.errors import UserError
from nextgram.runtime.progress import progress
from nextgram.runtime.tasks import threaded
from nextgram.storage.arrays import Array
from nextgram.tokens.tokenizer import Tokenizer

STRETCH = 1 << 20  # queries that are grouped by shard at once
BATCH = 1 << 17  # queries that are looked up at once


class NgramModel(CountModel):
    """The tables in a folder, which `estimate` wrote for this tokenizer."""

    n: int

    def __init__(self, folder: Path, tokenizer: Tokenizer, longest_match: bool = False) -> None:
        """With `longest_match`, even an unsmoothed model passes over contexts that train lacks."""
        self.folder, self.tokenizer = folder, tokenizer
        self.facts = facts = tables.read_summary(folder, tokenizer.lineage)
        if facts.smoothing not in METHODS:
            raise UserError(
                f"{folder} was made with {facts.smoothing} smoothing, which this nextgram lacks.",
                "Use the nextgram that made it, or set ngram.smoothing and run `dvc repro`.",
            )
        self.n, self.prune = facts.n, facts.prune
        self.smoothing = method_named(facts.smoothing)
        self.smoothed = self.smoothing.smoothed
        self._backs_off = self.smoothed or longest_match

        built = {"n": self.n, "smoothing": facts.smoothing, "prune": facts.prune} | facts.own_params
        self.settings = {f"ngram.{key}": value for key, value in built.items()}
        self.summary = facts.in_words(self.n)

        unigrams = self.read(1, 0)
        self.unigram = np.full(tokenizer.size, -np.inf, np.float32)  # [ids] log probabilities
        self.unigram[unigrams["w1"]] = unigrams["log_prob"]
        counted = unigrams["count"] > 0
        self._unigrams = Followers(
            order=1,
            tokens=unigrams["w1"][counted],
            counts=unigrams["count"][counted],
            log_probs=unigrams["log_prob"][counted],
            log_backoff=float(unigrams["log_backoff"][0]) if self.smoothed else -math.inf,
        )
        self.seen = np.zeros(tokenizer.size, bool)
        self.seen[self._unigrams.tokens] = True

        self._shard_of = shards.shard_of_token(np.array(facts.shards or [0]), tokenizer.size)
        self._recent: LRUCache[Any, Table] = LRUCache(machine.memory() // 4, Table.size_in_bytes)

    def read(self, order: int, shard: int, columns: list[str] | None = None) -> dict[str, Array]:
        """The stored columns of one part of one order's table, by default all."""
        return tables.read(self.folder, order, shard, self.tokenizer.lineage, columns)

    def checked_order(self, order: int | None) -> int:
        """The order that a user asked for, by default the highest."""
        if order is not None and not 1 <= order <= self.n:
            raise UserError(
                f"There is no order {order}.", f"Choose 1 to {self.n}, or raise ngram.n."
            )
        return order or self.n

    def _load(self, order: int, shard: int) -> Table:
        wanted = ["suffix", "w1", f"w{order}", "log_prob"]
        if self.smoothed:
            wanted.append("log_backoff")
        return Table.from_columns(order, self.tokenizer.size, self.read(order, shard, wanted))

    # A few contexts, every next token. Sampling comes back to the same tables again and again.

    @cachedmethod(lambda self: self._recent)
    def _table(self, order: int, shard: int) -> Table:
        return self._load(order, shard)

    def _walk(self, contexts: Array, shard: int) -> backoff.Path:
        needed = (self._table(order, shard) for order in range(2, self.n + 1))
        return backoff.walk(needed, contexts, self.tokenizer.eot, self._backs_off)

    def predict(self, contexts: Array, state: Any = None) -> tuple[Array, None]:
        """Next-token log probabilities `[batch, ids]`. The model needs no state."""
        log_probs = np.empty((len(contexts), self.tokenizer.size), np.float32)
        shard_of_row = self._shard_of[contexts[:, -1]]
        for shard in set(shard_of_row.tolist()):
            rows = np.flatnonzero(shard_of_row == shard)
            path = self._walk(contexts[rows], shard)
            for query, row in enumerate(rows):
                backoff.distribution(path, query, self.unigram, out=log_probs[row])
        return log_probs, None

    def followers(self, context: Array) -> list[Followers]:
        """The back-off path of one context `[time]`, from the unigram up."""
        path = [self._unigrams]
        shard = int(self._shard_of[context[-1]])
        for table, numbers, _ in reversed(self._walk(context[None], shard).steps):
            if numbers[0] != MISSING:
                rows, tokens = table.continuations(int(numbers[0]))
                counts = self.read(table.order, shard, ["count"])["count"][rows]
                log_backoff = float(table.log_backoff[numbers[0]])
                path.append(
                    Followers(table.order, tokens, counts, table.log_prob[rows], log_backoff)
                )
        return path

    # Many contexts, one token each. Each table is loaded once, and then let go.

    def _log_probs(self, sequence: Array) -> Array:
        if self.n == 1:
            return self.unigram[sequence[1:]]
        eot, vocabulary = self.tokenizer.eot, self.tokenizer.size
        padding = np.full(self.n - 2, eot)  # fills the first window
        padded = np.concatenate([padding, sequence], dtype=self.tokenizer.dtype, casting="unsafe")
        log_probs = np.empty(len(sequence) - 1, np.float32)

        def score(loaded: list[Table], places: Array) -> None:
            windows = shards.windows_at(padded, self.n, places)  # [queries, n]
            in_order = _table_order(windows[:, :-1], vocabulary)
            windows = windows.take(in_order, axis=0)
            path = backoff.walk(loaded, windows[:, :-1], eot, self._backs_off)
            log_probs[places.take(in_order)] = backoff.score(path, self.unigram, windows[:, -1])

        self._shard_by_shard(padded[self.n - 2 : -1], self.n, score)
        return log_probs

    def log_backoffs(self, contexts: Array) -> Array:
        """The back-off weight of each context `[contexts, length]`; 0 for those never seen."""
        weights = np.empty(len(contexts), np.float32)

        def look_up(loaded: list[Table], places: Array) -> None:
            places = places[_table_order(contexts[places], self.tokenizer.size)]
            weights[places] = backoff.match_contexts(loaded, contexts[places])[-1].log_backoff()

        self._shard_by_shard(contexts[:, -1], contexts.shape[1] + 1, look_up)
        return weights

    def _shard_by_shard(
        self, pivots: Array, top: int, task: Callable[[list[Table], Array], None]
    ) -> None:
        """Call `task(a shard's tables up to order top, places)` until all pivots are served."""

        def group(start: int) -> shards.Grouping:
            places, bounds = shards.by_shard(pivots[start : start + STRETCH], self._shard_of)
            return shards.Grouping(places.astype(np.uint32), bounds)  # in half the memory

        def serve(shard: int) -> None:
            places = np.concatenate(
                [np.add(each.of(shard), start, dtype=np.int64) for start, each in groupings.items()]
            )
            if len(places):
                loaded = [self._load(order, shard) for order in range(2, top + 1)]
                for batch in np.array_split(places, math.ceil(len(places) / BATCH)):
                    task(loaded, batch)

        if not len(pivots):
            return
        starts = range(0, len(pivots), STRETCH)
        groupings = dict(zip(starts, threaded(group, starts), strict=True))
        every = range(len(self.facts.shards))
        for _ in progress(threaded(serve, every), "Looking up", total=len(every), leave=False):
            pass


def _table_order(contexts: Array, vocabulary: int) -> Array:
    """Roughly the order in which the tables hold `contexts` `[queries, length]`.

    No result depends on it. Searches that come in this order stay in the processor's cache.
    """
    pivots, *earlier = contexts.T[::-1]  # the tables are sorted by the context read backwards
    keys = pivots - pivots.min()
    for tokens in earlier[:2]:
        if (int(keys.max()) + 1) * vocabulary < 1 << KEY_BITS:
            keys = pack(keys, tokens, vocabulary)
    # Drop low bits until `sort` can take its quick way.
    excess_bits = int(keys.max()).bit_length() + len(keys).bit_length() - KEY_BITS
    return sort(keys >> max(0, excess_bits)).origins
