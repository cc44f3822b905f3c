"""Scoring models on held-out text.

Perplexity is e to the mean surprise of a token: the model is as unsure as if it chose evenly among
that many. Bits per byte spreads the same surprise over the text's bytes, so it also compares models
whose tokenizers differ.
"""

import math
from collections.abc import Mapping
from itertools import permutations
from typing import TypeVar

import numpy as np

from nextgram.evaluation.intervals import FEWEST_TOKENS, Interval, interval, resampled_sums
from nextgram.storage.arrays import Array
from nextgram.storage.stamps import Record
from nextgram.tokens.tokenizer import Tokenizer

Amount = TypeVar("Amount", float, Array)  # of one text, or of each of many
SHARED = "shared_"  # before the name of a metric: on the text that every model has scored


class Scores(Record):
    """One model on one text. What cannot be computed is None."""

    perplexity: float | None = None
    bpb: float | None = None  # bits per byte; not for a tokenizer that loses text
    zero_share: float | None = None  # of tokens with probability 0, which make the others infinite
    unknown_rate: float | None = None
    perplexity_interval: Interval | None = None
    bpb_interval: Interval | None = None
    scored: int | None = None  # how many of its tokens the scores cover, if not the whole split


class SplitScores(Record):
    """Models on the very same text of one held-out split."""

    tokens: int
    bytes: int
    models: dict[str, Scores]
    ratio_intervals: dict[str, dict[str, Interval]]  # of one model's perplexity over another's
    partial: bool = False  # whether the tokens are only the start of the split
    references: list[str] = []  # models that learned from more than train, and are not ranked


def bits_per_byte(log_prob: Amount, size: Amount) -> Amount:
    """From the natural log probability of a text, and its `scored_size`."""
    return -log_prob / math.log(2) / size


def scores(log_probs: Array, sequence: Array, size: int, tokenizer: Tokenizer) -> Scores:
    """One model's scores on a sequence, whose text has this `scored_size`."""
    unknown_rate = None
    if tokenizer.unknown is not None:
        unknown_rate = float(np.mean(sequence[1:] == tokenizer.unknown))
    nats = -float(log_probs.sum(dtype=np.float64))
    if math.isinf(nats):
        return Scores(zero_share=float(np.isinf(log_probs).mean()), unknown_rate=unknown_rate)
    return Scores(
        perplexity=math.exp(nats / len(log_probs)),
        bpb=bits_per_byte(-nats, size) if tokenizer.unknown is None else None,
        unknown_rate=unknown_rate,
    )


def in_own_tokens(log_probs: Array, sizes: Array) -> Scores:
    """The scores of a model with tokens of its own. Its perplexity would compare with none."""
    bpb, spread = bits_per_byte(float(log_probs.sum(dtype=np.float64)), int(sizes.sum())), None
    if len(log_probs) >= FEWEST_TOKENS:
        drawn = bits_per_byte(resampled_sums(log_probs), resampled_sums(sizes))
        spread = interval(drawn, len(log_probs))
    return Scores(bpb=bpb, bpb_interval=spread)


def compare(
    log_probs: Mapping[str, Array], sequence: Array, size: int, tokenizer: Tokenizer
) -> SplitScores:
    """Scores with 95% intervals, from each model's log probabilities of the same sequence."""
    count = len(sequence) - 1
    found = {name: scores(each, sequence, size, tokenizer) for name, each in log_probs.items()}
    if count < FEWEST_TOKENS:
        return SplitScores(tokens=count, bytes=size, models=found, ratio_intervals={})

    # The nats, tokens and bytes of each resampled text.
    nats = {name: -resampled_sums(log_probs[name]) for name in found if found[name].perplexity}
    tokens = resampled_sums(np.ones(count, np.uint8))
    sizes = resampled_sums(tokenizer.scored_sizes(sequence))

    for name, drawn in nats.items():
        intervals = {"perplexity_interval": interval(np.exp(drawn / tokens), count)}
        if found[name].bpb is not None:
            intervals["bpb_interval"] = interval(bits_per_byte(-drawn, sizes), count)
        found[name] = found[name].model_copy(update=intervals)
    ratios: dict[str, dict[str, Interval]] = {name: {} for name in nats}
    for name, other in permutations(nats, 2):
        ratios[name][other] = interval(np.exp((nats[name] - nats[other]) / tokens), count)
    return SplitScores(tokens=count, bytes=size, models=found, ratio_intervals=ratios)
