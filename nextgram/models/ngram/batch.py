"""The back-off rule of `backoff.py`, for very many n-grams at once.

Each number there is an array here, with an entry for each query. The sums are the same and in the
same order, so a token gets the same bits whichever way it is scored.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from nextgram.models.ngram.keys import KEY_BITS, MISSING, find, pack, sort
from nextgram.models.ngram.loading import Table
from nextgram.storage.arrays import Array


class Match(NamedTuple):
    """The queries whose last `table.order - 1` tokens of context one table has."""

    table: Table
    queries: Array  # [found]
    numbers: Array  # [found] of their contexts in the table


def match_contexts(tables: Sequence[Table], contexts: Array) -> list[Match]:
    """Find ever longer ends of `contexts` `[queries, length]` in the tables of order 2 and up."""
    matches = []
    queries = np.arange(len(contexts))
    numbers = np.zeros(len(contexts), np.int32)  # all end with the empty context
    latest_first = contexts.T[::-1]  # [length, queries]
    for tokens, table in zip(latest_first, tables, strict=False):
        numbers = find(table.contexts, pack(numbers, tokens[queries], table.vocabulary))
        # A table that lacks a context leaves no hope for the longer ones.
        queries, numbers = _where(numbers != MISSING, queries, numbers)
        matches.append(Match(table, queries, numbers))
    return matches


def score(
    tables: Sequence[Table], unigram: Array, windows: Array, eot: int, backs_off: bool
) -> Array:
    """The log probability `[queries]` of the last token of each of `windows` `[queries, n]`."""
    contexts, tokens = windows[:, :-1], windows[:, -1]
    matches = match_contexts(tables, contexts)

    # Each sum gains the back-off weights of the contexts passed over, and then a probability.
    sums = np.zeros(len(windows), np.float32)
    if not backs_off:
        sums[_never_seen(matches, contexts, eot)] = -np.inf
    waiting = np.ones(len(windows), bool)  # for a table that has the query's n-gram
    for table, queries, numbers in reversed(matches):
        queries, numbers = _where(waiting.take(queries), queries, numbers)
        rows = find(table.ngrams, pack(numbers, tokens[queries], table.vocabulary))
        missing = rows == MISSING
        terms = np.where(missing, table.log_backoff.take(numbers), table.log_prob.take(rows))
        np.add.at(sums, queries, terms)
        waiting[queries] = missing
    rest = np.flatnonzero(waiting)
    sums[rest] += unigram.take(tokens[rest])
    return sums


def _where(wanted: Array, queries: Array, numbers: Array) -> tuple[Array, Array]:
    if wanted.all():
        return queries, numbers
    places = np.flatnonzero(wanted)
    return queries.take(places), numbers.take(places)


def _never_seen(matches: list[Match], contexts: Array, eot: int) -> Array:
    """Whether train lacks each context. What lies before its document is no part of a context."""
    lacking = np.ones(len(contexts), bool)
    for table, queries, _ in matches:
        whole_document = contexts[queries, 1 - table.order] == eot
        lacking[queries[whole_document]] = False
    lacking[matches[-1].queries] = False
    return lacking


def table_order(contexts: Array, vocabulary: int) -> Array:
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
