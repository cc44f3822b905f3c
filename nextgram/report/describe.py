"""Facts about a corpus and its n-grams, small enough for a page."""

from pathlib import Path

import numpy as np

from nextgram.storage.arrays import Array
from nextgram.storage.artifact import Json
from nextgram.storage.layout import HELD_OUT, SPLITS, Corpus
from nextgram.runtime.tasks import run_here
from nextgram.evaluation.scores import scores
from nextgram.models.ngram.estimate import estimate
from nextgram.models.ngram.query import NgramModel
from nextgram.models.ngram.params import NgramParams
from nextgram.models.ngram.top import most_frequent
from nextgram.phrases.copying import copied_shares
from nextgram.phrases.index import PhraseIndex
from nextgram.tokens.stream import Stream
from nextgram.tokens.tokenizer import Tokenizer, load_tokenizer
from nextgram.tokens.vocab import by_count, read_counts

PASSAGE = 160  # tokens
TRIAL_TOKENS = 500_000  # of train and of held-out text, for comparing orders
ORDERS = 5  # compared and listed


def _zipf(counts: Array, tokenizer: Tokenizer) -> list[Json]:
    ranked = by_count(counts)
    ranks = np.unique(np.geomspace(1, len(ranked), 120).round().astype(int))
    return [
        {"rank": rank, "count": int(counts[token]), "token": tokenizer.label(token)}
        for rank, token in zip(ranks.tolist(), ranked[ranks - 1].tolist(), strict=True)
    ]


def _by_order(train: Stream, held_out: Stream, n: int, scratch: Path) -> Json:
    """Estimate a Kneser-Ney model of each order, and score it."""
    sequence, trial = train.read(TRIAL_TOKENS), held_out.read(TRIAL_TOKENS)
    whole = len(sequence) == train.length and len(trial) == held_out.length
    sequence[-1] = train.tokenizer.eot
    perplexities = {}
    for order in sorted({*range(1, ORDERS + 1), n}):
        folder = scratch / f"order-{order}"
        estimate([sequence], train.tokenizer, NgramParams(n=order), folder, scratch, run_here)
        log_probs = NgramModel(folder, train.tokenizer).log_probs(trial)
        perplexities[order] = scores(log_probs, trial, held_out.size, train.tokenizer)["perplexity"]
    return {
        "split": held_out.split,
        "cap": None if whole else TRIAL_TOKENS,
        "perplexity": perplexities,
    }


def describe(corpus: Corpus, scratch: Path) -> Json:
    tokenizer = load_tokenizer(corpus.tokenizer)
    streams = {split: Stream(corpus.tokens, split, tokenizer) for split in SPLITS}
    held_out = [streams[split] for split in HELD_OUT if streams[split].length > 1]
    counts, model = read_counts(corpus.vocab, tokenizer), NgramModel(corpus.ngrams, tokenizer)
    shares = copied_shares(PhraseIndex(corpus.index, tokenizer), [each.read() for each in held_out])
    passage = streams["train"].read(PASSAGE + 2)[1:-1].tolist()
    return {
        "tokenizer": tokenizer.fingerprint,
        "tokenizer_name": tokenizer.name,
        "splits": {split: stream.facts for split, stream in streams.items()},
        "copied": {each.split: share for each, share in zip(held_out, shares, strict=True)},
        "vocabulary": int(tokenizer.exists.sum()),
        "seen": int(np.count_nonzero(counts)),
        "seen_once": int(np.count_nonzero(counts == 1)),
        "zipf": _zipf(counts, tokenizer),
        "passage": [{"id": token, "token": tokenizer.label(token)} for token in passage],
        "orders": model.facts["orders"],
        "top": [
            [
                {key: row[key] for key in ("tokens", "text", "count")}
                for row in most_frequent(model, order, 8)
            ]
            for order in range(1, min(model.n, ORDERS) + 1)
        ],
        "by_order": _by_order(streams["train"], held_out[0], model.n, scratch)
        if held_out
        else None,
    }
