"""The n-gram model as the sampler and the evaluator see it.

`backoff.py` and `batch.py` do the arithmetic. This file brings each query to its shard, and loads
only the tables that are needed, so that a model may be larger than memory.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, Self

import numpy as np

from nextgram.models.ngram import backoff, batch, shards
from nextgram.models.ngram.evidence import CountModel, Followers
from nextgram.models.ngram.loading import Table, TableCache
from nextgram.models.ngram.smoothing.registry import METHODS, method_named
from nextgram.models.ngram.tables import Tables
from nextgram.runtime.errors import UserError
from nextgram.runtime.progress import progress
from nextgram.runtime.tasks import threaded
from nextgram.storage.arrays import Array
from nextgram.tokens.tokenizer import Tokenizer

STRETCH = 1 << 20  # queries that are grouped by shard at once
BATCH = 1 << 17  # queries that are looked up at once
FEW = 12  # queries for each shard, which are answered one by one sooner than a batch is set up
LONG = 1 << 21  # queries, beside which loading the tables is quick


class NgramModel(CountModel):
    """The tables that `estimate` wrote for this tokenizer."""

    n: int

    def __init__(self, stored: Tables, tokenizer: Tokenizer, longest_match: bool = False) -> None:
        """With `longest_match`, even an unsmoothed model passes over contexts that train lacks."""
        self.tables, self.tokenizer = stored, tokenizer
        self.facts = facts = stored.summary
        if facts.smoothing not in METHODS:
            raise UserError(
                f"The model has {facts.smoothing} smoothing, which this nextgram lacks.",
                "Use the nextgram that made it, or build it again with another ngram.smoothing.",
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
        self._tables = TableCache(stored, tokenizer, self.smoothed)
        self._turn = range(len(facts.shards))  # the order in which the last call took the shards

    @classmethod
    def load(cls, folder: Path, tokenizer: Tokenizer) -> Self:
        """The model whose tables are in a folder."""
        return cls(Tables.open(folder, tokenizer.lineage), tokenizer)

    def read(self, order: int, shard: int, columns: list[str] | None = None) -> dict[str, Array]:
        """The stored columns of one part of one order's table, by default all."""
        return self.tables.read(order, shard, columns)

    def checked_order(self, order: int | None) -> int:
        """The order that a user asked for, by default the highest."""
        if order is not None and not 1 <= order <= self.n:
            raise UserError(
                f"There is no order {order}.", f"Choose 1 to {self.n}, or raise ngram.n."
            )
        return order or self.n

    def _shard_tables(self, shard: int, top: int, keep: bool = True) -> list[Table]:
        """A shard's tables from order 2 to `top`."""
        return [self._tables.get(order, shard, keep) for order in range(2, top + 1)]

    # One context at a time.

    def _paths(self, contexts: list[list[int]]) -> Iterator[tuple[int, backoff.Path]]:
        """Each context's number and back-off path, shard by shard, so that no table loads twice."""
        by_shard = defaultdict(list)
        for number, context in enumerate(contexts):
            by_shard[self._shard_of.item(context[-1])].append(number)
        for shard, numbers in by_shard.items():
            loaded, eot = self._shard_tables(shard, self.n), self.tokenizer.eot
            for number in numbers:
                yield number, backoff.walk(loaded, contexts[number], eot, self._backs_off)

    def predict(self, contexts: Array, state: Any = None) -> tuple[Array, None]:
        """Next-token log probabilities `[batch, ids]`. The model needs no state."""
        log_probs = np.empty((len(contexts), self.tokenizer.size), np.float32)
        for row, path in self._paths(contexts[:, -self.n :].tolist()):
            backoff.distribution(path, self.unigram, out=log_probs[row])
        return log_probs, None

    def followers(self, context: Array) -> list[Followers]:
        """The back-off path of one context `[time]`, from the unigram up."""
        path, shard = [self._unigrams], int(self._shard_of[context[-1]])
        loaded, eot = self._shard_tables(shard, self.n), self.tokenizer.eot
        # Even a model that may not back off has the counts of the shorter contexts to show.
        steps = backoff.walk(loaded, context[-self.n :].tolist(), eot, backs_off=True).steps
        for table, number, _ in reversed(steps):
            rows, tokens = table.continuations(number)
            counts = self.read(table.order, shard, ["count"])["count"][rows]
            log_backoff = float(table.log_backoff[number])
            path.append(Followers(table.order, tokens, counts, table.log_prob[rows], log_backoff))
        return path

    # A sequence: one token after each context.

    def _log_probs(self, sequence: Array) -> Array:
        if self.n == 1:
            return self.unigram[sequence[1:]]
        padding = np.full(self.n - 2, self.tokenizer.eot)  # fills the first window
        padded = np.concatenate([padding, sequence], dtype=self.tokenizer.dtype, casting="unsafe")
        if len(sequence) <= FEW * len(self.facts.shards):
            return self._score_one_by_one(padded)
        return self._score_in_batches(padded)

    def _score_one_by_one(self, padded: Array) -> Array:
        """Score the last token of each window of a short sequence."""
        ids, length = padded.tolist(), self.n - 1
        tokens = ids[length:]
        contexts = [ids[start : start + length] for start in range(len(tokens))]
        log_probs = np.empty(len(tokens), np.float32)
        for place, path in self._paths(contexts):
            log_probs[place] = backoff.score(path, self.unigram, tokens[place])
        return log_probs

    def _score_in_batches(self, padded: Array) -> Array:
        """Score the last token of each window of a long sequence."""
        eot, vocabulary = self.tokenizer.eot, self.tokenizer.size
        log_probs = np.empty(len(padded) - self.n + 1, np.float32)

        def score(loaded: list[Table], places: Array) -> None:
            windows = shards.windows_at(padded, self.n, places)  # [queries, n]
            in_order = batch.table_order(windows[:, :-1], vocabulary)
            windows, places = windows.take(in_order, axis=0), places.take(in_order)
            log_probs[places] = batch.score(loaded, self.unigram, windows, eot, self._backs_off)

        self._shard_by_shard(padded[self.n - 2 : -1], self.n, score)
        return log_probs

    def log_backoffs(self, contexts: Array) -> Array:
        """The back-off weight of each context `[contexts, length]`; 0 for those never seen."""
        weights = np.zeros(len(contexts), np.float32)

        def look_up(loaded: list[Table], places: Array) -> None:
            places = places[batch.table_order(contexts[places], self.tokenizer.size)]
            table, found, numbers = batch.match_contexts(loaded, contexts[places])[-1]
            weights[places[found]] = table.log_backoff.take(numbers)

        self._shard_by_shard(contexts[:, -1], contexts.shape[1] + 1, look_up)
        return weights

    def _shard_by_shard(
        self, pivots: Array, top: int, task: Callable[[list[Table], Array], None]
    ) -> None:
        """Call `task(a shard's tables up to order top, places)` until all pivots are served."""
        # Long work takes threads, and lets each table go again. Short work is likely one call of
        # many, which come back to the same tables, and may be on threads of their own.
        long_work = len(pivots) > LONG
        each_of = threaded if long_work else map

        def group(start: int) -> shards.Grouping:
            places, bounds = shards.by_shard(pivots[start : start + STRETCH], self._shard_of)
            return shards.Grouping(places.astype(np.uint32), bounds)  # in half the memory

        def serve(shard: int) -> None:
            places = np.concatenate(
                [np.add(each.of(shard), start, dtype=np.int64) for start, each in groupings.items()]
            )
            if len(places):
                loaded = self._shard_tables(shard, top, keep=not long_work)
                for part in np.array_split(places, math.ceil(len(places) / BATCH)):
                    task(loaded, part)

        if not len(pivots):
            return
        starts = range(0, len(pivots), STRETCH)
        groupings = dict(zip(starts, each_of(group, starts), strict=True))
        # Calls take the shards forwards and backwards in turn. So each begins with the tables that
        # the last one left in the cache, and two that begin together load a half each.
        every = self._turn = self._turn[::-1]
        for _ in progress(each_of(serve, every), "Looking up", total=len(every), leave=False):
            pass
