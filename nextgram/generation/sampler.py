"""Choosing tokens from a model's next-token distribution."""

import hashlib
from collections.abc import Sequence
from typing import Annotated, NamedTuple

import numpy as np
from pydantic import Field

from nextgram.storage.arrays import Array
from nextgram.storage.settings import Section, Seed
from nextgram.models.interface import Model

GREEDY_BELOW = 1e-4  # a temperature this low is taken as 0
BATCH = 16  # samples that a model advances together
BLOCK = 256


class Sampling(Section):
    temperature: float = Field(default=1.0, ge=0, le=1000, description="a number from 0 to 1000")
    top_k: int | None = Field(default=None, ge=1, description="a whole number, 1 or more, or null")
    top_p: float | None = Field(
        default=None, gt=0, le=1, description="a number above 0 up to 1, or null"
    )
    max_tokens: int = Field(
        default=60, ge=1, le=10_000, description="a whole number from 1 to 10000"
    )
    samples: int = Field(default=1, ge=1, le=1000, description="a whole number from 1 to 1000")
    seed: Seed = 123


class GenerateParams(Sampling):
    prompts: list[Annotated[str, Field(max_length=100_000)]] = Field(
        min_length=1,
        description="a list of texts of up to 100000 characters, with numbers in quotes",
    )


class Continuation(NamedTuple):
    ids: list[int]  # with end-of-text, if the model chose it
    log_probs: list[float]  # the model's own, before temperature and truncation


def weigh(log_probs: Array, params: Sampling) -> Array:
    """Weights in proportion to the chance of drawing each token.

    Temperature T raises each probability to the power 1/T. Below 1 the likely tokens gain: 25/75
    becomes 10/90 at 0.5. Above 1 the odds even out. At 0 the likeliest token takes all.
    """
    if params.temperature < GREEDY_BELOW:
        weights = np.zeros_like(log_probs)
        weights[log_probs.argmax()] = 1  # of equals, the lowest id
        return weights
    weights = log_probs - log_probs.max()  # so that no power overflows
    weights /= params.temperature
    np.exp(weights, out=weights)
    if params.top_k is None and params.top_p in (None, 1):
        return weights

    # top_k keeps the k likeliest; top_p then keeps the fewest of those that hold p of their weight.
    ranked = np.sort(weights)[::-1][: params.top_k]
    held = np.cumsum(ranked, dtype=np.float64)
    kept = int(held.searchsorted((params.top_p or 1) * held[-1] * (1 - 1e-7))) + 1
    keep = weights > ranked[kept - 1]
    keep[np.flatnonzero(weights == ranked[kept - 1])[: kept - keep.sum()]] = True
    return weights * keep


def distribution(log_probs: Array, params: Sampling) -> Array:
    """The chance of drawing each token; all 0 where the model knows no way on."""
    if log_probs.max() == -np.inf:
        return np.zeros(len(log_probs))
    weights = weigh(log_probs, params).astype(np.float64)
    return weights / weights.sum()


def _spin(weights: Array, chance: float) -> int:
    """Lay the weights end to end, and see which one lies `chance` of the way along."""
    ends = weights.cumsum(dtype=np.float64)
    return int(ends.searchsorted(chance * ends[-1], "right"))


def draw(weights: Array, generator: np.random.Generator) -> int:
    """Pick a block of tokens and then a token in it, which spares a running sum over them all."""
    blocks = np.add.reduceat(weights, np.arange(0, len(weights), BLOCK))
    start = BLOCK * _spin(blocks, generator.random())
    return start + _spin(weights[start : start + BLOCK], generator.random())


def _continue(
    model: Model, context: Array, params: Sampling, generators: Sequence[np.random.Generator]
) -> list[Continuation]:
    eot = model.tokenizer.eot
    samples = [Continuation([], []) for _ in generators]
    tokens = np.full((len(samples), len(context) + params.max_tokens), eot)
    tokens[:, : len(context)] = context
    going, state = list(range(len(samples))), None
    for place in range(len(context), tokens.shape[1]):
        # A state covers the whole batch, so finished samples can leave only if there is none.
        rows = going if state is None else list(range(len(samples)))
        scores, state = model.predict(tokens[rows, :place], state)
        still_going = []
        for row, log_probs in zip(rows, scores, strict=True):
            if row in going and log_probs.max() > -np.inf:
                token = tokens[row, place] = draw(weigh(log_probs, params), generators[row])
                samples[row].ids.append(token)
                samples[row].log_probs.append(float(log_probs[token]))
                still_going += [row] * (token != eot)
        if not (going := still_going):
            break
    return samples


def sample(model: Model, context: Array, params: Sampling) -> list[Continuation]:
    """Continue the context until end-of-text or `max_tokens`, `samples` times.

    A sample's seed is made of `seed`, its context and its number, so no other sample affects it.
    """
    context_seed = int.from_bytes(hashlib.sha256(context.astype("<i8").data).digest()[:8])
    generators = [
        np.random.default_rng([params.seed, context_seed, k]) for k in range(params.samples)
    ]
    batches = (generators[start : start + BATCH] for start in range(0, params.samples, BATCH))
    return [each for batch in batches for each in _continue(model, context, params, batch)]
