"""A weighted average of several models and a cache of recent tokens.

The models err in different places, so their average beats each of them. The cache adds what none of
them keeps for long: a word that was just used, such as a name, tends to be used again.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from pydantic import Field

from nextgram.storage.arrays import Array
from nextgram.storage.settings import Section
from nextgram.models.interface import Model

FIT_TOKENS = 200_000  # of the valid split; plenty for a handful of weights


class MixtureParams(Section):
    cache: int = Field(ge=0, le=1_000_000, description="a whole number from 0 to 1000000")


def recent_counts(sequence: Array, span: int) -> Array:
    """How often each id after the first occurs among the `span` before it, the first aside."""
    ids = sequence[1:].astype(np.int64)
    keys = ids * (len(ids) + span) + np.arange(len(ids))
    order = np.argsort(keys)
    counts = np.empty(len(ids))
    counts[order] = np.arange(len(ids)) - keys[order].searchsorted(keys[order] - span)
    return counts


def fit_weights(probabilities: Array) -> Array:
    """The weights that make `[components, tokens]` likeliest, by expectation maximisation."""
    weights = np.full(len(probabilities), 1 / len(probabilities))
    for _ in range(200):
        # Credit each token to the components by how well they foresaw it. One token's worth of
        # credit for each keeps a tiny valid split from ruling any of them out.
        credit = weights[:, None] * probabilities
        weights = (credit / credit.sum(0)).sum(1) + 1
        weights /= weights.sum()
    return weights


class Mixture(Model):
    """`weights` has one entry for each model, then one for the cache unless its span is 0.

    The cache draws one of the last `span` tokens. While fewer have been read, the first model fills
    the empty places.
    """

    def __init__(self, models: Sequence[Model], span: int, weights: Sequence[float] = ()) -> None:
        self.models, self.span, self.weights = models, span, np.array(weights)
        self.tokenizer = models[0].tokenizer

    def components(self, sequence: Array, known: Mapping[Model, Array]) -> Array:
        """Each component's probability of each id after the first."""
        scores = (known[m] if m in known else m.log_probs(sequence) for m in self.models)
        rows = [np.exp(each, dtype=np.float64) for each in scores]
        if self.span:
            empty = np.maximum(0, self.span - np.arange(len(sequence) - 1))
            rows.append((recent_counts(sequence, self.span) + empty * rows[0]) / self.span)
        return np.array(rows)

    def log_probs(self, sequence: Array) -> Array:
        return self.log_probs_reusing(sequence, {})

    def log_probs_reusing(self, sequence: Array, known: Mapping[Model, Array]) -> Array:
        return np.log((self.weights[:, None] * self.components(sequence, known)).sum(0))

    def predict(self, contexts: Array, state: Any = None) -> tuple[Array, Any]:
        states = state or [None] * len(self.models)
        answers = [
            model.predict(contexts, old) for model, old in zip(self.models, states, strict=True)
        ]
        rows = [np.exp(scores) for scores, _ in answers]
        if self.span:
            recent = contexts[:, 1:][:, -self.span :]
            cache = rows[0] * (self.span - recent.shape[1])
            np.add.at(cache, (np.arange(len(recent))[:, None], recent), 1)
            rows.append(cache / self.span)
        mixed = sum(weight * row for weight, row in zip(self.weights.tolist(), rows, strict=True))
        with np.errstate(divide="ignore"):  # ids that the tokenizer lacks
            return np.log(mixed), [new for _, new in answers]
