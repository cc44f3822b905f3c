"""The likeliest tokens after a prompt."""

import numpy as np

from nextgram.generation.params import Sampling
from nextgram.generation.restriction import restriction_for
from nextgram.generation.sampler import distribution, likeliest
from nextgram.models.interface import Model
from nextgram.models.ngram.evidence import CountModel
from nextgram.storage.stamps import Record


class Candidate(Record):
    """One token that may come next."""

    token: str
    id: int
    probability: float  # after the restrictions, temperature, top-k and top-p
    seen: bool  # in train
    order: int | None = None  # for the n-gram model: of the longest n-gram in train that ends so
    count: int | None = None  # of that n-gram


class NextTokens(Record):
    """The top of a next-token distribution."""

    candidates: list[Candidate]
    unseen: float  # the probability of all tokens that train lacks, listed or not


def next_tokens(model: Model, prompt: str, params: Sampling, limit: int) -> NextTokens:
    """The first token's probabilities after the prompt, under `params` but for `whole_words`."""
    tokenizer = model.tokenizer
    context = tokenizer.context(prompt)
    (log_probs,), _ = model.predict(context[None])  # [ids]
    allowed = restriction_for(model, params.unseen, None).allowed(context[-1], b"")
    probabilities = np.zeros(tokenizer.size)
    probabilities[allowed] = distribution(log_probs[allowed], params)
    listed = allowed[likeliest(log_probs[allowed], limit)].tolist()
    evidence = model.explain(context) if isinstance(model, CountModel) else None

    candidates = [
        Candidate(
            token=tokenizer.label(token),
            id=token,
            probability=float(probabilities[token]),
            seen=bool(model.seen[token]),
            order=int(evidence.orders[token]) if evidence else None,
            count=int(evidence.counts[token]) if evidence else None,
        )
        for token in listed
        if probabilities[token]
    ]
    return NextTokens(candidates=candidates, unseen=float(probabilities[~model.seen].sum()))
