"""Interpolated modified Kneser-Ney smoothing (Chen and Goodman 1998), as KenLM estimates it.

It joins two ideas. An n-gram that occurs 5 times in train occurs about 4.25 times in as much new
text, and one that occurs 9 times about 8.25: so take a fixed discount D off each count (absolute
discounting). And let the shorter contexts use continuation counts `a` (Kneser and Ney 1995):

    p(w | context) = (a(context w) - D) / a(context) + backoff(context) * p(w | shorter context)

"Modified" means that counts of 1, of 2, and of 3 or more each have a discount of their own.
"""

import numpy as np

from nextgram.models.ngram.smoothing.method import Discounts, Fractions, Ngrams, Smoothing
from nextgram.storage.arrays import Array

FALLBACK = (0.5, 1.0, 1.5)  # as in KenLM's --discount_fallback


class KneserNey(Smoothing):
    """Discounts every count, and backs off to how readily a token follows something new."""

    about_lower_orders = "Below order n, that counts different predecessors, not uses."

    def adjust(self, occurrences: Array, extensions: Array) -> Array:
        """The continuation counts `a`: after how many different tokens an n-gram stands.

        A short context matters only when the longer one has little to say, so it should tell how
        readily a token follows something new. "Francisco" is frequent, but only ever after "San".
        N-grams that nothing can precede, at order n or at a document's start, keep their counts.
        """
        return np.where(extensions > 0, extensions, occurrences)

    def discounts(self, counts_of_counts: Array) -> Discounts:
        """Chen and Goodman's equation 26, or fixed discounts where the text is too small for it."""
        n1, n2, n3, n4 = counts_of_counts.tolist()
        if n1 and n2 and n3:
            y = n1 / (n1 + 2 * n2)
            amounts = (1 - 2 * y * n2 / n1, 2 - 3 * y * n3 / n2, 3 - 4 * y * n4 / n3)
            if min(amounts) > 0:
                return Discounts(amounts, fallback=False)
        return Discounts(FALLBACK, fallback=True)

    def fractions(self, ngrams: Ngrams) -> Fractions:
        """Each count less its discount, over its context's undiscounted total."""
        assert ngrams.discounts is not None
        by_count = np.array([0, *ngrams.discounts.amounts])
        discount = by_count.take(ngrams.counts, mode="clip")  # counts above 3 take the last
        return Fractions(ngrams.counts - discount, ngrams.sum_by_context(ngrams.counts))
