"""Add-k smoothing (Lidstone 1920), which is Laplace's add-one at k = 1.

Pretend that each of the V tokens of the vocabulary followed each context k more times than it did:

    p(w | context) = (count(context w) + k) / (count(context) + k V)

The made-up counts are an even share for every token, so this is an interpolation too:

    p(w | context) = count(context w) / (count(context) + k V) + backoff(context) * 1 / V

It learns nothing from shorter contexts, and with 50,000 tokens the made-up counts swamp the real
ones. It is the first method that courses teach, and the reason for the others.
"""

import numpy as np

from nextgram.models.ngram.smoothing.method import Fractions, Ngrams, Smoothing
from nextgram.storage.arrays import Array


class AddK(Smoothing):
    """Gives all the tokens that a context lacks the same probability."""

    own_params = ("k",)
    about_lower_orders = (
        "Below order n, that is an even share, except at a document's start: "
        "add-k uses only the longest context."
    )

    def adjust(self, occurrences: Array, extensions: Array) -> Array:
        """Only the longest n-grams count. The orders below them then pass on 1 / V unchanged."""
        return np.where(extensions > 0, 0, occurrences)

    def fractions(self, ngrams: Ngrams) -> Fractions:
        """Each real count, over the real and the made-up ones of its context."""
        made_up = self.params.k * self.vocabulary
        return Fractions(ngrams.counts, ngrams.sum_by_context(ngrams.counts) + made_up)
