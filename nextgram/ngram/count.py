"""Counting the n-grams of one shard, for every order from 2 up."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from nextgram.base.arrays import Array
from nextgram.ngram.keys import group, pack


class Counts(NamedTuple):
    """The distinct n-grams of one order, sorted by context (read backwards) and then last token."""

    first: Array  # token
    last: Array  # token
    occurrences: Array
    context: Array  # the number of the n-gram's context, among those of this order
    shorter: Array  # the row, one order down, of the n-gram without its first token


def merge(batches: Iterable[Array], vocabulary: int) -> tuple[Array, Array | None]:
    """Join batches of windows `[n, windows]`, with how often each occurs (None for once).

    One very frequent pivot can have more windows than memory holds. Keeping only the distinct ones
    makes memory follow the size of the result instead.
    """
    windows: list[Array] = []
    weights: list[Array] = []
    for batch in batches:
        if sum(held.shape[1] for held in windows[1:]) >= (windows[0].shape[1] if windows else 1):
            joined = np.concatenate(windows, axis=1)
            numbers: Array = joined[0]
            for tokens in joined[1:]:
                numbers, places = group(pack(numbers, tokens, vocabulary))
            windows, weights = [joined[:, places]], [np.bincount(numbers, np.concatenate(weights))]
        windows.append(batch)
        weights.append(np.broadcast_to(1.0, batch.shape[1]))
    if len(windows) == 1:
        return windows[0], None
    return np.concatenate(windows, axis=1), np.concatenate(weights)


def count(windows: Array, weights: Array | None, eot: int, vocabulary: int) -> Iterator[Counts]:
    """Each order's n-grams, from windows `[n, windows]` that end with the token to predict."""
    context = shorter = np.zeros(windows.shape[1], np.int64)
    for order in range(2, len(windows) + 1):
        first, last = windows[-order], windows[-1]
        context, _ = group(pack(context, first, vocabulary))
        rows, places = group(pack(context, last, vocabulary))
        occurrences = np.bincount(rows, weights).astype(np.int64, copy=False)
        numbers = (column[places].astype(np.uint32) for column in (context, shorter))
        yield Counts(first[places], last[places], occurrences, *numbers)

        # A context that has reached the start of its document grows no further.
        growing = np.flatnonzero(first != eot)
        windows, context, shorter = windows.take(growing, axis=1), context[growing], rows[growing]
        weights = None if weights is None else weights[growing]
