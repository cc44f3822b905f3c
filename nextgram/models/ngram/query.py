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

from nextgram.models.interface import Model
from nextgram.models.ngram import shards, tables
from nextgram.models.ngram.keys import find, number_runs, pack, run_starts, sort
from nextgram.runtime import machine
from nextgram.runtime.errors import UserError
from nextgram.runtime.progress import progress
from nextgram.runtime.tasks import threaded
from nextgram.storage.arrays import Array
from nextgram.tokens.tokenizer import Tokenizer

QUERIES = 1 << 18  # looked up at once


class Table(NamedTuple):
    """One order of one shard, keyed for searching."""

    contexts: Array  # sorted keys of (the shorter context's number, the first token)
    log_backoff: Array  # for each context, and then 0 for "no such context"
    ngrams: Array  # sorted keys of (the context's number, the last token)
    log_prob: Array  # for each n-gram


class NgramModel(Model):
    def __init__(self, folder: Path, tokenizer: Tokenizer) -> None:
        self.folder, self.tokenizer = folder, tokenizer
        self.facts = tables.summary(folder, tokenizer.lineage)
        self.n: int = self.facts.n
        self.smoothed: bool = self.facts.smoothing != "mle"
        unigrams = self.read(1, 0)
        self.unigram = np.full(tokenizer.size, -np.inf, np.float32)
        self.unigram[unigrams["w1"]] = unigrams["log_prob"]
        self.seen = np.zeros(tokenizer.size, bool)
        self.seen[unigrams["w1"]] = unigrams["count"] > 0
        self.settings = {
            f"ngram.{key}": getattr(self.facts, key) for key in ("n", "smoothing", "prune")
        }
        self.summary = f"n={self.n}, {self.facts.smoothing}"
        self._shard_of = shards.shard_of_token(np.array(self.facts.shards or [0]), tokenizer.size)
        self._recent: OrderedDict[tuple[int, int], Table] = OrderedDict()
        self._room = machine.memory() // 4

    def read(self, order: int, shard: int, columns: list[str] | None = None) -> dict[str, Array]:
        return tables.read(self.folder, order, shard, self.tokenizer.lineage, columns)

    def checked_order(self, order: int | None) -> int:
        """The order that a user asked for, by default the highest."""
        if order is not None and not 1 <= order <= self.n:
            raise UserError(
                f"There is no order {order}.", f"Choose 1 to {self.n}, or raise ngram.n."
            )
        return order or self.n

    def _load(self, order: int, shard: int) -> Table:
        wanted = ["suffix", "w1", f"w{order}", "log_prob", *["log_backoff"] * self.smoothed]
        rows, size = self.read(order, shard, wanted), self.tokenizer.size
        contexts = pack(rows["suffix"], rows["w1"], size)
        starts = run_starts(contexts)
        firsts = np.flatnonzero(starts)
        backoff = (
            rows["log_backoff"].take(firsts) if self.smoothed else np.full(len(firsts), -np.inf)
        )
        ngrams = pack(number_runs(starts), rows[f"w{order}"], size)
        return Table(
            contexts.take(firsts), np.append(backoff, np.float32(0)), ngrams, rows["log_prob"]
        )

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

    def _context_numbers(self, loaded: list[Table], contexts: Array) -> list[Array]:
        """For each order, the number of each context `[contexts, length]` in its table, or -1."""
        numbers = [np.zeros(len(contexts), np.int32)]
        for table, tokens in zip(loaded, contexts.T[::-1], strict=True):
            numbers.append(find(table.contexts, pack(numbers[-1], tokens, self.tokenizer.size)))
        return numbers[1:]

    def _table_order(self, contexts: Array) -> Array:
        """Roughly the tables' order, in which searches stay in the processor's cache."""
        keys = contexts[:, -1] - contexts[:, -1].min()
        for tokens in contexts.T[-2:-4:-1]:
            if int(keys.max()) < (1 << 62) // self.tokenizer.size:
                keys = pack(keys, tokens, self.tokenizer.size)
        spare = 63 - len(keys).bit_length()
        return sort(keys >> max(0, int(keys.max()).bit_length() - spare))[1]

    def _score(self, loaded: list[Table], windows: Array) -> Array:
        """Try the longest n-gram first, and pay a back-off weight for each one that is missing."""
        numbers = self._context_numbers(loaded, windows[:, :-1])
        scores = np.zeros(len(windows), np.float32)
        left, targets = np.arange(len(windows)), windows[:, -1]
        for table, contexts in zip(loaded[::-1], numbers[::-1], strict=True):
            contexts = contexts.take(left)
            rows = find(table.ngrams, pack(contexts, targets, self.tokenizer.size))
            missing = np.flatnonzero(rows < 0)
            gain = table.log_prob.take(rows) if len(table.ngrams) else scores[left]
            gain[missing] = table.log_backoff[contexts[missing]]
            scores[left] += gain
            left, targets = left[missing], targets[missing]
        scores[left] += self.unigram[targets]

        if not self.smoothed:  # only a document's start excuses a shorter context
            begun = np.zeros(len(windows), bool)
            for contexts, tokens in zip(numbers, windows.T[-2::-1], strict=True):
                scores[(contexts < 0) & ~begun] = -np.inf
                begun |= tokens == self.tokenizer.eot
        return scores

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

        every = range(len(self.facts.shards) if blocks else 0)
        for _ in progress(threaded(serve, every), "Looking up", total=len(every), leave=False):
            pass

    def _log_probs(self, sequence: Array) -> Array:
        if self.n == 1:
            return self.unigram[sequence[1:]]
        padding = np.full(self.n - 2, self.tokenizer.eot)  # fills the first window
        padded = np.concatenate([padding, sequence], dtype=self.tokenizer.dtype, casting="unsafe")
        scores = np.empty(len(sequence) - 1, np.float32)

        def score(loaded: list[Table], places: Array) -> None:
            windows = shards.windows_at(padded, self.n, places)
            order = self._table_order(windows[:, :-1])
            scores[places.take(order)] = self._score(loaded, windows.take(order, axis=0))

        self._each_shard(padded[self.n - 2 : -1], self.n, score)
        return scores

    def log_backoffs(self, contexts: Array) -> Array:
        """The back-off weight of each context `[contexts, length]`; 0 for those never seen."""
        weights = np.empty(len(contexts), np.float32)

        def look_up(loaded: list[Table], places: Array) -> None:
            places = places[self._table_order(contexts[places])]
            weights[places] = loaded[-1].log_backoff[
                self._context_numbers(loaded, contexts[places])[-1]
            ]

        self._each_shard(contexts[:, -1], contexts.shape[1] + 1, look_up)
        return weights
