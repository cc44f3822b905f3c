"""Back-off: the probability of any token after any context, from tables that hold only some.

The tables hold the n-grams of train. For all others, `smoothing/method.py` has a numerator of 0,
which leaves a rule of two lines (Katz 1987; it is also how an ARPA file is read):

    p(w | context) = the table's probability                     if it has "context w"
                   = backoff(context) * p(w | shorter context)   if not

A context that train lacks has the weight 1. So for "on the dog", if train has "on the" and "the",
but neither is ever followed by "dog":

    p(dog | on the) = backoff(on the) * backoff(the) * p(dog)

`walk` goes down that path for many contexts at once. The path does not depend on the next token:
only where one leaves it does. `score` leaves it for one token, and `distribution` for all.
In logarithms the products are sums.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from nextgram.models.ngram.keys import MISSING, find, find_repeated, number_runs, pack, run_starts
from nextgram.storage.arrays import Array


@dataclass(frozen=True)
class Table:
    """The n-grams of one order and one shard, keyed for searching."""

    order: int
    vocabulary: int
    contexts: Array  # [contexts] sorted keys of (the shorter context's number, the first token)
    log_backoff: Array  # [contexts + 1] the last is 0, so that a MISSING context costs nothing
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
            log_backoff=np.append(log_backoff, np.float32(0)),
            ngrams=pack(number_runs(new_context), columns[f"w{order}"], vocabulary),
            log_prob=columns["log_prob"],
        )

    def size_in_bytes(self) -> int:
        """The memory that the table takes."""
        arrays = (self.contexts, self.log_backoff, self.ngrams, self.log_prob)
        return sum(array.nbytes for array in arrays)

    def continuations(self, context: int) -> tuple[slice, Array]:
        """The rows of the n-grams that have the context of this number, and their last tokens."""
        lowest_key = context * self.vocabulary
        start, stop = self.ngrams.searchsorted((lowest_key, lowest_key + self.vocabulary))
        return slice(start, stop), self.ngrams[start:stop] - lowest_key


class Match(NamedTuple):
    """Where one table has the last `table.order - 1` tokens of each context."""

    table: Table
    numbers: Array  # [queries] of the contexts in the table, or MISSING

    def log_backoff(self) -> Array:
        """The back-off weight `[queries]` of each of those contexts."""
        return self.table.log_backoff.take(self.numbers)


class Step(NamedTuple):
    """One order on the way down."""

    table: Table
    numbers: Array  # [queries] of the contexts in the table, or MISSING
    log_weight: Array  # [queries] the price of getting here: the longer contexts' back-off weights


class Path(NamedTuple):
    """The way from the longest context down to the unigram, for each of some queries."""

    steps: list[Step]  # longest first
    unigram_log_weight: Array  # [queries] the price of going all the way


def match_contexts(tables: Iterable[Table], contexts: Array) -> list[Match]:
    """Find ever longer ends of `contexts` `[queries, length]` in the tables of order 2 and up.

    It stops after the first table that has none of them, since no later one can.
    """
    matches = []
    numbers = np.zeros(len(contexts), np.int32)  # all end with the empty context
    latest_first = contexts.T[::-1]  # [length, queries]
    for tokens, table in zip(latest_first, tables, strict=False):
        numbers = find_repeated(table.contexts, pack(numbers, tokens, table.vocabulary))
        matches.append(Match(table, numbers))
        if numbers.max() == MISSING:
            break
    return matches


def walk(tables: Iterable[Table], contexts: Array, eot: int, backs_off: bool) -> Path:
    """The back-off path of each of `contexts` `[queries, length]`, through tables of one shard."""
    matches = match_contexts(tables, contexts)
    log_weight = np.zeros(len(contexts), np.float32)
    if (
        not backs_off
    ):  # an unsmoothed model may not try a shorter context in place of one that it lacks
        log_weight[_never_seen(matches, contexts, eot)] = -np.inf
    steps = []
    for match in reversed(matches):
        steps.append(Step(match.table, match.numbers, log_weight))
        log_weight = log_weight + match.log_backoff()
    return Path(steps, log_weight)


def _never_seen(matches: list[Match], contexts: Array, eot: int) -> Array:
    """Whether train lacks each context. What lies before its document is no part of a context."""
    lacking = np.zeros(len(contexts), bool)
    within_document = np.ones(len(contexts), bool)
    latest_first = contexts.T[::-1]
    for match, tokens in zip(matches, latest_first, strict=False):
        lacking |= within_document & (match.numbers == MISSING)
        within_document &= tokens != eot
    return lacking


def score(path: Path, unigram: Array, tokens: Array) -> Array:
    """The log probability `[queries]` of one token after each context: the longest n-gram's."""
    log_probs = np.empty(len(tokens), np.float32)
    waiting = np.arange(len(tokens))  # the queries whose n-gram no table has had so far
    for table, numbers, log_weight in path.steps:
        keys = pack(numbers.take(waiting), tokens.take(waiting), table.vocabulary)
        rows = find(table.ngrams, keys)  # [waiting]
        found = rows != MISSING
        answered, waiting = waiting[found], waiting[~found]
        log_probs[answered] = log_weight.take(answered) + table.log_prob.take(rows[found])
    log_probs[waiting] = path.unigram_log_weight[waiting] + unigram[tokens[waiting]]
    return log_probs


def distribution(path: Path, query: int, unigram: Array, out: Array) -> None:
    """Fill `out` `[ids]` with the log probability of every token after one of the contexts.

    All begin with the unigram's answer, and each longer n-gram overwrites its token's.
    """
    np.add(path.unigram_log_weight[query], unigram, out=out)
    for table, numbers, log_weight in reversed(path.steps):
        if numbers[query] != MISSING:
            rows, tokens = table.continuations(int(numbers[query]))
            out[tokens] = log_weight[query] + table.log_prob[rows]
