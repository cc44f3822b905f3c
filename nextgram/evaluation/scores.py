"""Scoring models on held-out text.

Perplexity is e to the mean surprise of a token: the model is as unsure as if it chose evenly among
that many. Bits per byte spreads the same surprise over the text's bytes, so it also compares models
whose tokenizers differ.
"""

import math
from collections.abc import Mapping
from itertools import permutations
from statistics import NormalDist

import numpy as np

from nextgram.storage.arrays import Array
from nextgram.storage.artifact import Json
from nextgram.models.interface import Model
from nextgram.tokens.tokenizer import Tokenizer

RESAMPLES = 2000
FEWEST_BLOCKS = 5  # with fewer, an interval would itself be a guess


def scores(log_probs: Array, sequence: Array, size: int, tokenizer: Tokenizer) -> Json:
    """`size` counts the documents' bytes, and one more for the end of each."""
    result: Json = {}
    nats = -float(log_probs.sum(dtype=np.float64))
    if math.isinf(nats):
        result["zero_share"] = float(np.isinf(log_probs).mean())
    else:
        result["perplexity"] = math.exp(nats / len(log_probs))
        if tokenizer.unknown is None:
            result["bpb"] = nats / math.log(2) / size
    if tokenizer.unknown is not None:
        result["unknown_rate"] = float((sequence[1:] == tokenizer.unknown).mean())
    return result


def _interval(values: Array, tokens: int) -> list[float]:
    """The middle 95%, widened as Student's t is: few blocks understate their own spread."""
    blocks = math.isqrt(tokens)
    student = 1.96 + 2.4 / (blocks - 1) + 3.4 / (blocks - 1) ** 2
    tail = NormalDist().cdf(-student * math.sqrt(blocks / (blocks - 1)))
    return np.quantile(values, [tail, 1 - tail]).tolist()


def _resampled_sums(values: Array) -> Array:
    """Totals of texts that might as well have been the held-out one.

    Neighbouring tokens are alike in difficulty, so whole blocks of them are drawn. The fixed seed
    gives every model the same draws, and their ratios are then much surer than their scores.
    """
    blocks = math.isqrt(len(values))
    sums = np.array([block.sum(dtype=np.float64) for block in np.array_split(values, blocks)])
    generator = np.random.default_rng(0)
    return np.array([sums[generator.integers(blocks, size=blocks)].sum() for _ in range(RESAMPLES)])


def compare(models: Mapping[str, Model], sequence: Array, size: int) -> Json:
    """Every model's scores with 95% bootstrap intervals, and the ratios of their perplexities."""
    tokenizer, count = next(iter(models.values())).tokenizer, len(sequence) - 1
    results: dict[str, Json] = {}
    nats: dict[str, Array] = {}
    known: dict[Model, Array] = {}
    for name, model in models.items():
        log_probs = known[model] = model.log_probs_reusing(sequence, known)
        results[name] = scores(log_probs, sequence, size, tokenizer)
        if "perplexity" in results[name] and count >= FEWEST_BLOCKS**2:
            nats[name] = -_resampled_sums(log_probs)

    ratios: Json = {name: {} for name in nats}
    if nats:
        lengths = tokenizer.lengths.astype(np.uint32)
        lengths[tokenizer.eot] = 1
        lengths = lengths[sequence[1:]]
        sizes = _resampled_sums(lengths) * size / lengths.sum()  # less any prefix spaces
        tokens = _resampled_sums(np.ones(count, bool))
        for name, drawn in nats.items():
            results[name]["perplexity_interval"] = _interval(np.exp(drawn / tokens), count)
            if "bpb" in results[name]:
                results[name]["bpb_interval"] = _interval(drawn / math.log(2) / sizes, count)
        for name, other in permutations(nats, 2):
            ratios[name][other] = _interval(np.exp((nats[name] - nats[other]) / tokens), count)
    return {"tokens": count, "bytes": size, "models": results, "ratio_intervals": ratios}
