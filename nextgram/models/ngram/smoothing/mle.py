"""Maximum likelihood, which is no smoothing at all: a token's probability is its plain share.

    p(w | context) = count(context w) / count(context)

No other model makes the training text likelier. But the shares add up to 1, so nothing is held
back: an n-gram that train lacks has probability 0, and a context that train lacks has no way on.
"""

from nextgram.models.ngram.smoothing.method import Fractions, Ngrams, Smoothing


class MaximumLikelihood(Smoothing):
    """Trusts the counts entirely."""

    smoothed = False

    def fractions(self, ngrams: Ngrams) -> Fractions:
        """Each count over its context's total."""
        return Fractions(ngrams.counts, ngrams.sum_by_context(ngrams.counts))
