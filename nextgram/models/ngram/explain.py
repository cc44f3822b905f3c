"""The back-off path behind one probability of an n-gram model.

Each context on the path gives a token a share from its own counts, and passes what it holds back
to the next shorter one. For "cat" after "on the":

    p = share(on the cat)
        + backoff(on the) * share(the cat)
        + backoff(on the) * backoff(the) * share(cat)
        + backoff(on the) * backoff(the) * backoff() * 1 / V

A model that was read, mixed or pruned to a size has no such shares. There the longest context that
lists the token gives all of its probability, and passes nothing on.
"""

import math
from typing import cast

import numpy as np

from nextgram.models.interface import Ids
from nextgram.models.ngram.derivation import Derivation, derivation
from nextgram.models.ngram.evidence import CountModel, Followers
from nextgram.models.ngram.infinigram import InfiniGram
from nextgram.models.ngram.query import NgramModel
from nextgram.phrases.index import PhraseIndex
from nextgram.storage.arrays import Array
from nextgram.storage.stamps import Record

ROUNDING = 1e-5  # a share this small beside its probability is only the tables' rounding


class BackoffStep(Record):
    """What one context says about the token."""

    order: int  # the context's length, plus 1
    context_ids: list[int]
    context: list[str]
    context_count: int  # how often train has the context
    followers: int  # how many different tokens follow it there
    count: int  # how often this token does
    pruned: bool  # whether those three leave out n-grams that pruning dropped
    share: float  # the probability that the token gets from these counts
    backoff: float  # what the context holds back for the next shorter one
    probability: float  # share + backoff * the next shorter one's probability
    weight: float  # what the longer contexts have passed down: the product of their `backoff`
    contribution: float  # weight * share
    derivation: Derivation | None  # of share and backoff; None if there are no counts to show


class BackoffPath(Record):
    """The contributions of the steps, and of the even share, add up to the probability."""

    token: str
    id: int
    probability: float
    smoothing: str  # the method that turns the counts into shares
    interpolates: bool = True  # whether shorter contexts add to what a longer one lists
    table_order: int  # above it, an infini-gram counts in the text
    steps: list[BackoffStep]  # longest first
    even_share: float  # 1 / V, which each token has below the unigram
    even_contribution: float


def _lacking(model: CountModel, context: Array, longest_found: int) -> list[Followers]:
    """Steps for the contexts that the model tried and train lacks, shortest first."""
    starts = np.flatnonzero(context == model.tokenizer.eot)
    in_document = len(context) - int(starts.max(initial=0))
    unbounded = model.n == math.inf
    # With no limit on the order, one such step shows where the longest match ends.
    top = min(longest_found + 1 if unbounded else int(model.n), in_document + 1)
    log_backoff = 0 if model.smoothed or unbounded else -math.inf
    nothing = np.empty(0, int)
    orders = range(longest_found + 1, top + 1)
    return [Followers(order, nothing, nothing, nothing, log_backoff) for order in orders]


def backoff_path(
    model: CountModel, context: Ids, token: int, index: PhraseIndex | None = None
) -> BackoffPath:
    """How the model comes to its probability of `token` after the ids of `context`.

    The `index` of train gives back the counts that pruning dropped.
    """
    tokenizer, context = model.tokenizer, np.asarray(context)
    label = tokenizer.label(token)
    path = model.followers(context)
    path += _lacking(model, context, path[-1].order)
    backoffs = [math.exp(step.log_backoff) for step in path]

    tables = model.tables if isinstance(model, InfiniGram) else cast(NgramModel, model)
    interpolates, limited = tables.metadata.is_estimate, tables.metadata.max_size is not None
    if not interpolates:
        backoffs = [0 if token in s.tokens else b for s, b in zip(path, backoffs, strict=True)]
    even_share = 1 / int(np.count_nonzero(tokenizer.exists))
    probability, steps = even_share, []
    for number, step in enumerate(path):
        held_back = backoffs[number] * probability
        (rows,) = np.nonzero(step.tokens == token)  # one row, or none
        probability = math.exp(step.log_probs[rows[0]]) if len(rows) else held_back
        share = probability - held_back
        if share < ROUNDING * probability:
            share = 0
        weight = math.prod(backoffs[number + 1 :])
        ids = context[len(context) - step.order + 1 :]
        derived = derivation(tables, ids, step, token, index) if len(step.tokens) else None
        steps.append(
            BackoffStep(
                order=step.order,
                context_ids=ids.tolist(),
                context=[tokenizer.label(each) for each in ids.tolist()],
                context_count=int(step.counts.sum()),
                followers=len(step.tokens),
                count=int(step.counts[rows].sum()),
                pruned=step.order > 1 and (any(model.prune[: step.order]) or limited),
                share=share,
                backoff=backoffs[number],
                probability=probability,
                weight=weight,
                contribution=weight * share,
                derivation=derived,
            )
        )
    return BackoffPath(
        token=label,
        id=token,
        probability=probability,
        smoothing=tables.metadata.smoothing,
        interpolates=interpolates,
        table_order=tables.n,
        steps=steps[::-1],
        even_share=even_share,
        even_contribution=math.prod(backoffs) * even_share,
    )
