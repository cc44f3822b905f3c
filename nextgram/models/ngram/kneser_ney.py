"""Interpolated modified Kneser-Ney smoothing (Chen and Goodman 1998), as KenLM estimates it.

Counts alone give probability 0 to whatever the training text happens to lack. So take a discount
off each count, and hand what is saved to the model with one token less of context:

    p(w | context) = (a(context w) - D) / total(context) + backoff(context) * p(w | shorter context)

Below the unigram, every token of the vocabulary is equally likely.
"""

from typing import NamedTuple

import numpy as np

from nextgram.storage.arrays import Array

FALLBACK = (0.5, 1.0, 1.5)


class Discounts(NamedTuple):
    amounts: tuple[float, ...]  # for counts of 1, of 2, and of 3 or more
    fallback: bool


def adjust(counts: Array, extensions: Array) -> Array:
    """The counts `a`: in how many different ways an n-gram is extended to the left.

    A short context matters only when the longer one has little to say, so it should tell how
    readily a token follows something new. "Francisco" is frequent, but only ever after "San".
    N-grams that nothing can precede, at the top order or at a document's start, keep their counts.
    """
    return np.where(extensions > 0, extensions, counts)


def counts_of_counts(adjusted: Array) -> Array:
    """How many n-grams have a count of 1, 2, 3 and 4."""
    return np.array([np.count_nonzero(adjusted == count) for count in (1, 2, 3, 4)])


def discounts(tally: Array) -> Discounts:
    """Chen and Goodman's equation 26, or fixed discounts where the text is too small for it."""
    n1, n2, n3, n4 = tally.tolist()
    if n1 and n2 and n3:
        y = n1 / (n1 + 2 * n2)
        amounts = (1 - 2 * y * n2 / n1, 2 - 3 * y * n3 / n2, 3 - 4 * y * n4 / n3)
        if min(amounts) > 0:
            return Discounts(amounts, fallback=False)
    return Discounts(FALLBACK, fallback=True)


def interpolate(
    adjusted: Array, context: Array, lower: Array, amounts: tuple[float, ...], kept: Array | None
) -> tuple[Array, Array]:
    """Each n-gram's probability and its context's back-off weight: the equation above.

    `lower` is each n-gram's probability one order down. An n-gram that is not `kept` gives up its
    whole count to the back-off, so that a pruned model still sums to 1.
    """
    discounted = adjusted - np.array([0, *amounts]).take(adjusted, mode="clip")
    if kept is not None:
        discounted *= kept
    total = np.bincount(context, adjusted)
    backoff = (1 - np.bincount(context, discounted) / total)[context]
    return discounted / total[context] + backoff * lower, backoff
