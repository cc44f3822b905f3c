"""How far a score might move on another held-out text: the block bootstrap (Carlstein 1986).

Cut the T held-out tokens into √T blocks, and draw as many blocks at random, with repeats. That
gives a text which might as well have been the held-out one. Score many such texts, and see how far
their scores spread. Whole blocks are drawn because neighbouring tokens are alike in difficulty.
"""

import math
from statistics import NormalDist

import numpy as np

from nextgram.storage.arrays import Array

RESAMPLES = 2000
FEWEST_TOKENS = 25  # five blocks; with fewer, an interval would itself be a guess

Interval = tuple[float, float]


def resampled_sums(values: Array) -> Array:
    """The total `[RESAMPLES]` of a value for each token, over each resampled text.

    The fixed seed gives every model the same texts, so a ratio of two is surer than either score.
    """
    blocks = math.isqrt(len(values))
    sums = np.array([block.sum(dtype=np.float64) for block in np.array_split(values, blocks)])
    generator = np.random.default_rng(0)
    return sums[generator.integers(blocks, size=(RESAMPLES, blocks), dtype=np.int32)].sum(1)


def student_t(freedom: int) -> float:
    """The 97.5th percentile of Student's t, within 0.01 from 4 degrees of freedom on.

    It is the normal distribution's 1.96 and the next two terms of its series in 1 / freedom
    (Abramowitz and Stegun, 26.7.5), rounded up to stand for the terms that are left out.
    """
    return 1.96 + 2.4 / freedom + 3.4 / freedom**2


def interval(resampled: Array, tokens: int) -> Interval:
    """The middle 95% of the resampled scores, widened because few blocks understate the spread."""
    blocks = math.isqrt(tokens)
    tail = NormalDist().cdf(-student_t(blocks - 1) * math.sqrt(blocks / (blocks - 1)))
    low, high = np.quantile(resampled, [tail, 1 - tail]).tolist()
    return low, high
