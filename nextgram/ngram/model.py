"""Asking an estimated n-gram model for probabilities.

Start from the unigram and lengthen the context a token at a time. Where the longer n-gram is in the
table, take its probability. Where only its context is, scale the probability so far by that
context's back-off weight. Where not even the context is, stop.
"""

from collections import OrderedDict
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from nextgram.base import machine
from nextgram.base.arrays import Array
from nextgram.base.errors import UserError
from nextgram.base.progress import progress
from nextgram.base.tasks import threaded
from nextgram.model import Model
from nextgram.ngram import shards, tables
from nextgram.ngram.keys import find, pack, run_starts
from nextgram.tokens.tokenizer import Tokenizer

QUERIES = 1 << 18  # looked up at once


class Table(NamedTuple):
    """One order of one shard, keyed for searching."""

    contexts: Array  # sorted keys of (the shorter context's number, the first token)
    log_backoff: Array  # for each context
    ngrams: Array  # sorted keys of (the context's number, the last token)
    log_prob: Array  # for each n-gram


class NgramModel(Model):
    def __init__(self, folder: Path, tokenizer: Tokenizer) -> None:
        self.folder, self.tokenizer = folder, tokenizer
        self.facts = tables.summary(folder, tokenizer.fingerprint)
        self.n: int = self.facts["n"]
        self.smoothed: bool = self.facts["smoothing"] != "mle"
        unigrams = self.read(1, 0)
        self.unigram = np.full(tokenizer.size, -np.inf, np.float32)
        self.unigram[unigrams["w1"]] = unigrams["log_prob"]
        self._shard_of = shards.shard_of_token(
            np.array(self.facts["shards"] or [0]), tokenizer.size
        )
        self._recent: OrderedDict[tuple[int, int], Table] = OrderedDict()
        self._room = machine.memory() // 4

    def read(self, order: int, shard: int, columns: list[str] | None = None) -> dict[str, Array]:
        return tables.read(self.folder, order, shard, self.tokenizer.fingerprint, columns)

    def checked_order(self, order: int | None) -> int:
        """The order that a user asked for, by default the highest."""
        if order is not None and not 1 <= order <= self.n:
            raise UserError(f"There is no order {order}. Choose 1 to {self.n}, or raise ngram.n.")
        return order or self.n

    def _load(self, order: int, shard: int) -> Table:
        wanted = ["suffix", "w1", f"w{order}", "log_prob", *["log_backoff"] * self.smoothed]
        rows, size = self.read(order, shard, wanted), self.tokenizer.size
        contexts = pack(rows["suffix"], rows["w1"], size)
        starts = run_starts(contexts)
        firsts = np.flatnonzero(starts)
        backoff = rows["log_backoff"][firsts] if self.smoothed else np.full(len(firsts), -np.inf)
        ngrams = pack(np.cumsum(starts) - 1, rows[f"w{order}"], size)
        return Table(contexts[firsts], backoff, ngrams, rows["log_prob"])

    def _table(self, order: int, shard: int) -> Table:
        """Load a table when it is first needed, and forget the stalest when memory runs short."""
        if (order, shard) not in self._recent:
            table = self._recent[order, shard] = self._load(order, shard)
            self._room -= sum(column.nbytes for column in table)
            while self._room < 0 and len(self._recent) > 1:
                self._room += sum(column.nbytes for column in self._recent.popitem(last=False)[1])
        self._recent.move_to_end((order, shard))
        return self._recent[order, shard]

    # One context, every next token.

    def _levels(self, context: Array) -> Iterator[tuple[int, int, Table | None, int, slice]]:
        """For each order: the shard, the table, and the context's number and rows in it.

        The table is None for the first order that lacks the context, and that ends the walk.
        """
        size, number = self.tokenizer.size, 0
        for order, token in zip(
            range(2, self.n + 1), context[: -self.n : -1].tolist(), strict=False
        ):
            shard = int(self._shard_of[context[-1]])
            table, key = self._table(order, shard), number * size + token
            number = int(table.contexts.searchsorted(key))
            if number == len(table.contexts) or table.contexts[number] != key:
                yield order, shard, None, number, slice(0)
                return
            start, stop = table.ngrams.searchsorted((number * size, (number + 1) * size))
            yield order, shard, table, number, slice(start, stop)
            if token == self.tokenizer.eot:
                return

    def predict(self, contexts: Array, state: Any = None) -> tuple[Array, None]:
        scores = np.tile(self.unigram, (len(contexts), 1))
        for row, context in zip(scores, contexts, strict=True):
            for _, _, table, number, rows in self._levels(context):
                if table is not None:
                    row += table.log_backoff[number]
                    row[table.ngrams[rows] - number * self.tokenizer.size] = table.log_prob[rows]
                elif not self.smoothed:
                    row[:] = -np.inf
        return scores, None

    def explain(self, context: Array) -> tuple[Array, Array]:
        """For each next token, the order of the longest n-gram that has it, and its count."""
        orders, counts = np.ones(self.tokenizer.size, int), np.zeros(self.tokenizer.size, int)
        unigrams = self.read(1, 0)
        counts[unigrams["w1"]] = unigrams["count"]
        for order, shard, table, number, rows in self._levels(context):
            if table is not None:
                tokens = table.ngrams[rows] - number * self.tokenizer.size
                orders[tokens], counts[tokens] = (
                    order,
                    self.read(order, shard, ["count"])["count"][rows],
                )
        return orders, counts

    # Many contexts, one token each.

    def _walk(
        self, loaded: list[Table], sequence: Array, pivots: Array
    ) -> Iterator[tuple[Table, Array, Array, Array]]:
        """For each order: its table, which pivots have a context that long, which of those
        contexts are in the table, and their numbers."""
        alive, numbers = np.arange(len(pivots)), np.zeros(len(pivots), np.int64)
        for back, table in enumerate(loaded):
            tokens = sequence.take(pivots[alive] - back, mode="clip")
            found, numbers = find(table.contexts, pack(numbers, tokens, self.tokenizer.size))
            asked, alive = alive, alive[found]
            yield table, asked, alive, numbers
            growing = np.flatnonzero(tokens[found] != self.tokenizer.eot)
            alive, numbers = alive[growing], numbers[growing]

    def _each_shard(
        self, pivot_tokens: Array, top: int, task: Callable[[list[Table], Array], None]
    ) -> None:
        """Call `task(tables up to order top, places)` until all pivots are served."""
        starts = range(0, len(pivot_tokens), 4 * QUERIES)

        def deal(start: int) -> tuple[Array, Array]:
            places, bounds = shards.by_shard(
                pivot_tokens[start : start + 4 * QUERIES], self._shard_of
            )
            return places.astype(np.uint32), bounds

        blocks = list(threaded(deal, starts))

        def serve(shard: int) -> None:
            places = np.concatenate(
                [
                    np.add(block[bounds[shard] : bounds[shard + 1]], start, dtype=np.int64)
                    for start, (block, bounds) in zip(starts, blocks, strict=True)
                ]
            )
            if len(places):
                loaded = [self._load(order, shard) for order in range(2, top + 1)]
                for batch in np.array_split(places, -(-len(places) // (2 * QUERIES))):
                    task(loaded, batch)

        every = range(len(self.facts["shards"]) if blocks else 0)
        for _ in progress(threaded(serve, every), "Looking up", total=len(every), leave=False):
            pass

    def log_probs(self, sequence: Array) -> Array:
        scores = self.unigram[sequence[1:]]

        def score(loaded: list[Table], pivots: Array) -> None:
            targets, result = sequence[pivots + 1], scores[pivots]
            for table, asked, alive, numbers in self._walk(loaded, sequence, pivots):
                if self.smoothed:
                    result[alive] += table.log_backoff[numbers]
                else:
                    result[asked] = -np.inf
                found, rows = find(table.ngrams, pack(numbers, targets[alive], self.tokenizer.size))
                result[alive[found]] = table.log_prob[rows]
            scores[pivots] = result

        self._each_shard(sequence[:-1], self.n, score)
        return scores

    def log_backoffs(self, contexts: Array) -> Array:
        """The back-off weight of each context `[contexts, length]`; 0 for those never seen."""
        length, weights = contexts.shape[1], np.zeros(len(contexts), np.float32)

        def look_up(loaded: list[Table], places: Array) -> None:
            *_, last = self._walk(loaded, contexts.ravel(), (places + 1) * length - 1)
            table, _, alive, numbers = last
            weights[places[alive]] = table.log_backoff[numbers]

        self._each_shard(contexts[:, -1], length + 1, look_up)
        return weights
