"""A weighted average of several models and a cache of recent tokens.

The models err in different places, so their average beats each of them. The cache adds what none of
them keeps for long: a word that was just used, such as a name, tends to be used again.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from pydantic import Field

from nextgram.models.interface import Model
from nextgram.storage.arrays import Array
from nextgram.storage.settings import Section, Settings
from nextgram.storage.stamps import Record

FIT_TOKENS = 200_000  # of the valid split; plenty for a handful of weights


class MixtureParams(Section):
    """The `mixture` section of params.yaml."""

    cache: int = Field(
        default=500, ge=0, le=1_000_000, description="a whole number from 0 to 1000000"
    )


class MixtureConfig(Record):
    """A fitted mixture."""

    models: list[str]
    cache: int  # how many recent tokens it remembers
    weights: dict[str, float]  # for each model, then for the cache unless that is 0
    settings: Settings = {}  # of the models that it was fitted for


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


def components(log_probs: Sequence[Array], sequence: Array, span: int) -> Array:
    """The probabilities `[components, tokens]` that the models and the cache give a sequence.

    The cache draws one of the last `span` tokens. While fewer have been read, the first model fills
    the empty places.
    """
    rows = [np.exp(each, dtype=np.float64) for each in log_probs]
    if span:
        empty = np.maximum(0, span - np.arange(len(sequence) - 1))
        rows.append((recent_counts(sequence, span) + empty * rows[0]) / span)
    return np.array(rows)


def fit(log_probs: dict[str, Array], valid: Array, span: int, settings: Settings) -> MixtureConfig:
    """The mixture that suits the start of `valid` best, given each model's scores of it."""
    start = [each[: FIT_TOKENS - 1] for each in log_probs.values()]
    fitted = fit_weights(components(start, valid[:FIT_TOKENS], span))
    weights = dict(zip([*log_probs, "cache"], fitted.tolist(), strict=False))
    return MixtureConfig(models=list(log_probs), cache=span, weights=weights, settings=settings)


def mix(log_probs: Sequence[Array], sequence: Array, config: MixtureConfig) -> Array:
    """The mixture's log probability of each id after the first, given each of its models'."""
    weights = np.array(list(config.weights.values()))
    return np.log((weights[:, None] * components(log_probs, sequence, config.cache)).sum(0))


class Mixture(Model):
    """The models that `config` names, averaged with its weights."""

    def __init__(self, models: Sequence[Model], config: MixtureConfig) -> None:
        self.models, self.config, self.span = models, config, config.cache
        self.weights = np.array(list(config.weights.values()))
        self.tokenizer = models[0].tokenizer
        self.seen = np.logical_or.reduce([model.seen for model in models])
        self.settings = {key: value for model in models for key, value in model.settings.items()}
        self.settings["mixture.cache"] = config.cache
        self.settings["networks"] = [name for name in config.models if name != "ngram"]
        self.summary = ", ".join(f"{name} {share:.0%}" for name, share in config.weights.items())

    def _log_probs(self, sequence: Array) -> Array:
        return mix([model.log_probs(sequence) for model in self.models], sequence, self.config)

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
