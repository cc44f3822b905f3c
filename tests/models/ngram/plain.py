"""Counting and smoothing as plain loops from the definitions, and tiny models to compare."""

import tempfile
from collections import Counter
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

import numpy as np
from hypothesis import strategies as st

from nextgram.models.ngram import estimate, query, shards
from nextgram.models.ngram.params import NgramParams
from nextgram.runtime import kernels
from nextgram.runtime.tasks import run_here
from nextgram.tokens.byte_pairs import ByteTokenizer

# Train never has "e", and id 5 is a gap in the numbering, as cl100k_base has some.
EOT = 6
TOKENS = [0, 1, 2, 3, 4, EOT]
LETTERS = ByteTokenizer("letters", [b"a", b"b", b"c", b"d", b"e", None, b"<|endoftext|>"], EOT)
corpora = st.lists(st.lists(st.integers(0, 3), min_size=1, max_size=25), min_size=1, max_size=10)
held_out_texts = st.lists(st.lists(st.integers(0, 4), max_size=6), min_size=1, max_size=2)


def in_python():
    return mock.patch.object(kernels, "PATIENCE", np.inf)


def compiled():
    return mock.patch.object(kernels, "PATIENCE", -1)


def joined(documents):
    return np.array([EOT, *(token for document in documents for token in [*document, EOT])])


@contextmanager
def built(documents, shard=7, block=11, batch=5, **params):
    """Tiny shards, blocks and batches put every boundary case into a small corpus."""
    with (
        tempfile.TemporaryDirectory() as name,
        mock.patch.object(shards, "SHARD", shard),
        mock.patch.multiple(estimate, BLOCK=block, BATCH=batch),
        mock.patch.multiple(query, CHUNK=block, LONG=2 * block),
    ):
        chunks, folder = np.array_split(joined(documents), 3), Path(name, "tables")
        estimate.estimate(chunks, LETTERS, NgramParams(**params), folder, Path(name), run_here)
        yield query.NgramModel.load(folder, LETTERS)


def longest_ngrams(documents, n):
    """The n-gram that ends with each token. It is shorter at a document's start."""
    for document in documents:
        padded = (EOT, *document, EOT)
        for end in range(1, len(padded)):
            yield padded[max(0, end + 1 - n) : end + 1]


def count(documents, n):
    ngrams = longest_ngrams(documents, n)
    return Counter(ngram[start:] for ngram in ngrams for start in range(len(ngram)))


class Definition:
    """Each method's textbook formula, under the method's name."""

    def __init__(self, documents, n, smoothing="kneser_ney", k=1, prune=(0,)):
        self.counts, self.n, self.k, self.prune = count(documents, n), n, k, prune
        self.probability = getattr(self, smoothing)

    def after(self, context):
        return {token: self.counts[(*context, token)] for token in TOKENS}

    def pruned(self, ngram):
        threshold = self.prune[min(len(ngram), len(self.prune)) - 1]
        return self.counts[ngram] <= threshold and ngram != (EOT,)

    def lower(self, context, token):
        return self.probability(context[1:], token) if context else 1 / len(TOKENS)

    def kept_and_lost(self, context):
        counts = self.after(context)
        kept = {w: 0 if self.pruned((*context, w)) else counts[w] for w in TOKENS}
        return kept, sum(counts.values()) - sum(kept.values())

    def mle(self, context, token):
        counts = self.after(context)
        return counts[token] / sum(counts.values()) if counts[token] else 0

    def add_k(self, context, token):
        kept, lost = self.kept_and_lost(context)
        total = sum(self.after(context).values())
        return (kept[token] + self.k + lost / len(TOKENS)) / (total + self.k * len(TOKENS))

    def witten_bell(self, context, token):
        counts, lower = self.after(context), self.lower(context, token)
        kept, lost = self.kept_and_lost(context)
        total, different = sum(counts.values()), np.count_nonzero(list(counts.values()))
        return (kept[token] + (different + lost) * lower) / (total + different) if total else lower

    def continuation_count(self, ngram):
        if len(ngram) == self.n or (len(ngram) > 1 and ngram[0] == EOT):
            return self.counts[ngram]
        return len([token for token in TOKENS if self.counts[(token, *ngram)]])

    def discounts(self, order):
        times = Counter(self.continuation_count(g) for g in self.counts if len(g) == order)
        if times[1] and times[2] and times[3]:
            y = times[1] / (times[1] + 2 * times[2])
            amounts = [c - (c + 1) * y * times[c + 1] / times[c] for c in (1, 2, 3)]
            if min(amounts) > 0:
                return amounts
        return [0.5, 1, 1.5]

    def kneser_ney(self, context, token):
        counts = {w: self.continuation_count((*context, w)) for w in TOKENS}
        total, lower = sum(counts.values()), self.lower(context, token)
        if not total:
            return lower
        discounts = self.discounts(len(context) + 1)
        kept = {
            w: 0 if self.pruned((*context, w)) else counts[w] - discounts[min(counts[w], 3) - 1]
            for w in TOKENS
        }
        return kept[token] / total + (1 - sum(kept.values()) / total) * lower
