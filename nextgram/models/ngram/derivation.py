"""The arithmetic behind one context's share and back-off weight, for a reader to check.

    share   = (count - discount) / (total + added)
    backoff = (all the discounts + added + pruned) / (total + added)

The tables store only the outcome, and no continuation counts. So the context is counted again here,
and goes through the smoothing method that the estimator used.
"""

from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from nextgram.models.ngram import shards, tables
from nextgram.models.ngram.evidence import Followers
from nextgram.models.ngram.infinigram import EACH_LENGTH
from nextgram.models.ngram.params import NgramParams
from nextgram.models.ngram.query import NgramModel
from nextgram.models.ngram.smoothing.method import Discounts, Ngrams
from nextgram.phrases.index import PhraseIndex
from nextgram.storage.arrays import Array
from nextgram.storage.stamps import Record

BLOCK = 1 << 22  # tokens of train that are read at once


class Derivation(Record):
    """The terms of the two equations at the top. Counts are as the method adjusts them."""

    count: int  # the token's
    total: int  # of all the context's followers
    adjusted: bool  # whether these are other than the plain counts
    discount: float  # all of the count, if the n-gram was pruned
    discounts: list[tuple[float, int]]  # each of the method's, and how many followers get it
    added: float  # counts that the method makes up
    pruned: int  # the counts of the followers that pruning dropped


class _Counts(NamedTuple):
    """The followers of one context, before any pruning."""

    tokens: Array  # [followers]
    occurrences: Array  # [followers]
    extensions: Array  # [followers] how many different tokens stand before the context and each


def _extensions_in_tables(model: NgramModel, context: Array) -> Array:
    """For each id, how many n-grams of the next order end with the context and that id."""
    order, size = len(context) + 2, model.tokenizer.size
    *context_columns, last = columns = tables.token_columns(order)[1:]
    parts = list(tables.shards_of(order, model.metadata))
    if len(context):  # its last token decides the shard
        parts = [int(shards.shard_of_token(np.array(model.metadata.shards), size)[context[-1]])]
    extensions = np.zeros(size, np.int64)
    for shard in parts:
        table = model.read(order, shard, columns)
        matches = np.ones(len(table[last]), bool)
        for name, token in zip(context_columns, context.tolist(), strict=True):
            matches &= table[name] == token
        extensions += np.bincount(table[last][matches], minlength=size)
    return extensions


def _counts_in_text(index: PhraseIndex, context: Array) -> _Counts:
    """Count a context's followers in train itself."""
    train, size, length = index.tokens(), index.tokenizer.size, len(context)
    if length:
        starts = index.find_all(context[None])[1]
        blocks = iter([starts[starts + length < len(train)]])
    else:  # the first id is a context only
        blocks = (np.arange(at, min(at + BLOCK, len(train))) for at in range(1, len(train), BLOCK))
    occurrences, pairs = np.zeros(size, np.int64), np.empty(0, np.int64)
    for starts in blocks:
        before, after = train[starts - 1].astype(np.int64), train[starts + length]
        occurrences += np.bincount(after, minlength=size)
        pairs = np.union1d(pairs, before * size + after)
    extensions = np.bincount(pairs % size, minlength=size)
    if length and context[0] == index.tokenizer.eot:  # nothing precedes the start of a document
        extensions[:] = 0
    tokens = np.flatnonzero(occurrences)
    return _Counts(tokens, occurrences[tokens], extensions[tokens])


def _counts(
    model: NgramModel, context: Array, step: Followers, index: PhraseIndex | None
) -> _Counts | None:
    """From the tables if they are whole, and else from the text. None if that is not at hand."""
    if any(model.prune[: min(step.order + 1, model.n)]):
        if index is None:
            return None
        counts = _counts_in_text(index, context)
    elif step.order < model.n:
        counts = _Counts(
            step.tokens, step.counts, _extensions_in_tables(model, context)[step.tokens]
        )
    else:
        counts = _Counts(step.tokens, step.counts, step.counts)
    if step.order >= model.n:  # the model looks no further back
        return counts._replace(extensions=np.zeros_like(counts.extensions))
    return counts


_UNIGRAMS: WeakKeyDictionary[NgramModel, _Counts] = WeakKeyDictionary()  # they take a whole pass


def derivation(
    model: NgramModel, context: Array, step: Followers, token: int, index: PhraseIndex | None
) -> Derivation | None:
    """How the counts after `context` `[order - 1]` give `token` its share.

    A step above the tables' order is an infini-gram's. A pruned model needs the `index` of train.
    None for a model that was read, mixed or pruned to a size: no counts give its probabilities.
    """
    if not model.metadata.is_estimate:
        return None
    counts = _UNIGRAMS.get(model) if step.order == 1 else None
    counts = counts or _counts(model, context, step, index)
    if counts is None:
        return None
    if step.order == 1:
        _UNIGRAMS[model] = counts

    built = model.metadata
    params = NgramParams(
        n=built.n, smoothing=built.smoothing, prune=built.prune, **built.own_params
    )
    smoothing = model.smoothing(params, int(np.count_nonzero(model.tokenizer.exists)))
    adjusted = smoothing.adjust(counts.occurrences, counts.extensions)  # [followers]
    discounts = smoothing.discounts(np.zeros(4, int))  # the fixed ones, as above the tables
    if step.order <= built.n and (amounts := built.orders[step.order - 1].discounts):
        discounts = Discounts(amounts, fallback=False)
    if step.order > built.n and len(context) > EACH_LENGTH and len(adjusted) == 1:
        adjusted = np.ones(1, int)  # copies of one long passage are evidence only once
    numerators, (denominator,) = smoothing.fractions(
        Ngrams(adjusted, np.zeros_like(counts.tokens), discounts)
    )

    kept = counts.occurrences > params.threshold(step.order)  # [followers]
    if step.order == 1:
        kept |= counts.tokens == model.tokenizer.eot
    own, amounts = counts.tokens == token, discounts.amounts if discounts else ()
    followers = np.bincount(adjusted[kept].clip(max=len(amounts)), minlength=len(amounts) + 1)[1:]
    return Derivation(
        count=int(adjusted[own].sum()),
        total=int(adjusted.sum()),
        adjusted=bool((adjusted != counts.occurrences).any()),
        discount=float(adjusted[own].sum() - numerators[own & kept].sum()),
        discounts=list(zip(amounts, followers.tolist(), strict=True)),
        added=float(denominator - adjusted.sum()),
        pruned=int(adjusted[~kept].sum()),
    )
