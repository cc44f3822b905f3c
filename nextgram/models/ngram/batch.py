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
    """Where one table has the last `table.order - 1` tokens of each context."""

    table: Table
    numbers: Array  # [queries] of the contexts in the table, or MISSING


def match_contexts(tables: Sequence[Table], contexts: Array) -> list[Match]:
    """Find ever longer ends of `contexts` `[queries, length]` in the tables of order 2 and up.

    It stops after the first table that has none of them, since no later one can.
    """
    matches = []
    numbers = np.zeros(len(contexts), np.int32)  # all end with the empty context
    latest_first = contexts.T[::-1]  # [length, queries]
    for tokens, table in zip(latest_first, tables, strict=False):
        numbers = find(table.contexts, pack(numbers, tokens, table.vocabulary))
        matches.append(Match(table, numbers))
        if numbers.max() == MISSING:
            break
    return matches


def score(
    tables: Sequence[Table], unigram: Array, windows: Array, eot: int, backs_off: bool
) -> Array:
    """The log probability `[queries]` of the last token of each of `windows` `[queries, n]`."""
    contexts, tokens = windows[:, :-1], windows[:, -1]
    matches = match_contexts(tables, contexts)
    log_probs = np.empty(len(windows), np.float32)

    # The queries whose n-gram no table has had so far, and the back-off weights that they paid.
    waiting = np.arange(len(windows))
    log_weight = np.zeros(len(windows), np.float32)  # [waiting]
    if not backs_off:
        log_weight[_never_seen(matches, contexts, eot)] = -np.inf
    for table, numbers in reversed(matches):
        if len(waiting) < len(windows):
            numbers = numbers.take(waiting)
        rows = find(table.ngrams, pack(numbers, tokens, table.vocabulary))  # [waiting]
        if len(table.ngrams):  # a MISSING row gives a wrong answer, which a later one overwrites
            log_probs[waiting] = log_weight + table.log_prob.take(rows)
        missing = np.flatnonzero(rows == MISSING)
        waiting, tokens = waiting.take(missing), tokens[missing]
        log_weight = log_weight.take(missing) + table.log_backoff.take(numbers.take(missing))
    log_probs[waiting] = log_weight + unigram.take(tokens)
    return log_probs


def _never_seen(matches: list[Match], contexts: Array, eot: int) -> Array:
    """Whether train lacks each context. What lies before its document is no part of a context."""
    lacking = np.zeros(len(contexts), bool)
    within_document = np.ones(len(contexts), bool)
    latest_first = contexts.T[::-1]
    for match, tokens in zip(matches, latest_first, strict=False):
        lacking |= within_document & (match.numbers == MISSING)
        within_document &= tokens != eot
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
