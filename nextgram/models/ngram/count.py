"""Counting the n-grams of one shard, for every order from 2 up."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from nextgram.models.ngram.keys import number_runs, pack, run_starts, sort
from nextgram.storage.arrays import Array


class Counts(NamedTuple):
    """The distinct n-grams of one order, sorted by context (read backwards) and then last token."""

    first: Array  # token
    last: Array  # token
    occurrences: Array
    context: Array  # the number of the n-gram's context, among those of this order
    shorter: Array  # the row, one order down, of the n-gram without its first token


def _distinct(windows: Array, weights: Array, vocabulary: int) -> tuple[Array, Array]:
    numbers, places = windows[0], np.arange(windows.shape[1])
    for tokens in windows[1:]:
        keys, order = sort(pack(numbers, tokens[places], vocabulary))
        numbers, places = number_runs(starts := run_starts(keys)), places[order]
    return windows[:, places[starts]], np.bincount(numbers, weights[places])


def merge(batches: Iterable[Array], vocabulary: int) -> tuple[Array, Array | None]:
    """Join batches of windows `[n, windows]`, with how often each occurs (None for once).

    One very frequent pivot can have more windows than memory holds. Keeping only the distinct ones
    makes memory follow the size of the result instead.
    """
    batches = iter(batches)
    windows, weights = next(batches), None
    for batch in batches:
        earlier = np.ones(windows.shape[1]) if weights is None else weights
        weights = np.concatenate([earlier, np.ones(batch.shape[1])])
        windows, weights = _distinct(np.concatenate([windows, batch], axis=1), weights, vocabulary)
    return windows, weights


def count(windows: Array, weights: Array | None, eot: int, vocabulary: int) -> Iterator[Counts]:
    """Each order's n-grams, from windows `[n, windows]` that end with the token to predict.

    Sort by that last token once. Then, for each order, sort by one more token of context. Sorting
    keeps equals in their order, so within a context the last tokens stay sorted, and equal n-grams
    always end up side by side.
    """
    places = np.argsort(windows[-1], kind="stable")
    context = shorter = np.zeros(len(places), np.int32)
    for order in range(2, len(windows) + 1):
        first = windows[-order].take(places)
        keys, moved = sort(pack(context, first, vocabulary))
        places = places.take(moved)
        last = windows[-1].take(places)
        new_context = run_starts(keys)
        new_ngram = new_context | run_starts(last)
        context, starts = number_runs(new_context), np.flatnonzero(new_ngram)

        if weights is None:
            occurrences = np.diff(starts, append=len(places))
        else:
            occurrences = np.add.reduceat(weights[places], starts).astype(np.int64)
        one_of_each = moved.take(starts)
        yield Counts(
            first.take(one_of_each),
            last.take(starts),
            occurrences,
            context.take(starts),
            shorter.take(one_of_each),
        )

        if order < len(windows):
            # A context that has reached the start of its document grows no further.
            growing = first.take(moved) != eot
            places, context = places[growing], context[growing]
            shorter = number_runs(new_ngram)[growing]
