"""Interpolated Witten-Bell smoothing (Witten and Bell 1991, method C).

How likely is a context to be followed by something new? It has happened before: once for each
different token that follows it in train. Count those events beside the real ones:

    p(w | context) = (count(context w) + different(context) * p(w | shorter context))
                     / (count(context) + different(context))

"in spite" is always followed by "of", so it holds little back. "of the" is followed by hundreds of
different words, so it holds back much.
"""

import numpy as np

from nextgram.models.ngram.smoothing.method import Fractions, Ngrams, Smoothing


class WittenBell(Smoothing):
    """Trusts a context less, the more different tokens follow it."""

    def fractions(self, ngrams: Ngrams) -> Fractions:
        """Each count, over its context's total and its number of different followers."""
        different = np.bincount(ngrams.context[ngrams.counts > 0])  # [contexts]
        return Fractions(ngrams.counts, ngrams.sum_by_context(ngrams.counts) + different)
