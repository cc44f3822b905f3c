"""Back-off: the probability of any token after any context, from tables that hold only some.

The tables hold the n-grams of train. For all others, `smoothing/method.py` has a numerator of 0,
which leaves a rule of two lines (Katz 1987; it is also how an ARPA file is read):

    p(w | context) = the table's probability                     if it has "context w"
                   = backoff(context) * p(w | shorter context)   if not

A context that train lacks has the weight 1. So for "on the dog", if train has "on the" and "the",
but neither is ever followed by "dog":

    p(dog | on the) = backoff(on the) * backoff(the) * p(dog)

`walk` goes down that path. The path does not depend on the next token: only where one leaves it
does. `score` leaves it for one token, and `distribution` for all. In logarithms the products are
sums.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from nextgram.models.ngram.keys import MISSING
from nextgram.models.ngram.loading import Table
from nextgram.storage.arrays import Array

LOG_1, LOG_0 = np.float32(0), np.float32(-np.inf)


class Step(NamedTuple):
    """One context on the way down."""

    table: Table
    context: int  # its number in the table
    log_weight: np.float32  # the price of getting here: the longer contexts' back-off weights


class Path(NamedTuple):
    """The way from the longest context that the tables have down to the unigram."""

    steps: list[Step]  # longest first
    unigram_log_weight: np.float32  # the price of going all the way


def walk(tables: Iterable[Table], context: list[int], eot: int, backs_off: bool) -> Path:
    """The back-off path of a context, through one shard's tables of order 2 and up."""
    # 1. Find ever longer ends of the context. Each is a token, and the shorter one's number.
    found, number = [], 0
    for token, table in zip(reversed(context), tables, strict=False):
        number = table.find_context(number, token)
        if number == MISSING:
            if not backs_off:  # an unsmoothed model may not try a shorter context in its place
                return Path([], LOG_0)
            break
        found.append((table, number))
        if token == eot:  # what lies before its document is no part of a context
            break

    # 2. Go down from the longest, and pay each one's back-off weight to get past it.
    steps, log_weight = [], LOG_1
    for table, number in reversed(found):
        steps.append(Step(table, number, log_weight))
        log_weight = log_weight + table.log_backoff[number]
    return Path(steps, log_weight)


def score(path: Path, unigram: Array, token: int) -> np.float32:
    """The log probability of one token: that of the longest n-gram which ends with it."""
    for table, context, log_weight in path.steps:
        row = table.find_ngram(context, token)
        if row != MISSING:
            return log_weight + table.log_prob[row]
    return path.unigram_log_weight + unigram[token]


def distribution(path: Path, unigram: Array, out: Array) -> None:
    """Fill `out` `[ids]` with the log probability of every token.

    All begin with the unigram's answer, and each longer n-gram overwrites its token's.
    """
    np.add(path.unigram_log_weight, unigram, out=out)
    for table, context, log_weight in reversed(path.steps):
        rows, tokens = table.continuations(context)
        out[tokens] = log_weight + table.log_prob[rows]
