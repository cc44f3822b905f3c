"""One sentence a call, in microseconds: from its bytes to its log probability in one kernel."""

from collections.abc import Callable
from typing import Any

import numpy as np

from nextgram.models.ngram.backoff import score
from nextgram.models.ngram.query import NgramModel
from nextgram.runtime import kernels
from nextgram.tokens.word_table import encode
from nextgram.tokens.words import WIDE_SPACE, WordTokenizer


def sum_log_probs(model: Any, ids: Any, count: int) -> float:
    """The log probability of the `count` ids after the first."""
    trie, rule, unigram = model
    log_probs, total = np.empty(count, np.float32), 0.0
    score(trie, rule, unigram, ids, np.arange(1, count + 1), log_probs)
    for log_prob in log_probs:
        total += log_prob
    return total


def score_words(fixed: Any, text: bytes, eos: bool) -> float:
    """The log probability of one document's words. The text begins and ends with NUL."""
    model, table, kinds = fixed.value
    ids = np.empty(len(text), np.int32)
    count, _ = encode(table, kinds, text, ids, ids[:0])
    return sum_log_probs(model, ids, count - 2 + eos)


def score_ids(fixed: Any, document: Any, eos: bool) -> float:
    """The log probability of one document's ids."""
    model, eot = fixed.value
    ids = np.full(len(document) + 2, eot, np.int32)
    for position in range(len(document)):
        ids[position + 1] = document[position]
    return sum_log_probs(model, ids, len(document) + eos)


def document_scorer(model: NgramModel) -> Callable[[str, bool], float]:
    """A function of a cleaned document and `eos`, for a model whose trie `fits` in memory."""
    tokenizer, arrays = model.tokenizer, (model.tries.load_whole(), model.rule, model.unigram)
    if isinstance(tokenizer, WordTokenizer):
        fixed = (arrays, tokenizer.table, tokenizer.byte_kinds)
        of_words = kernels.partial(score_words, fixed, b"", True)
        return lambda text, eos: of_words(
            f"\0{text if text.isascii() else WIDE_SPACE.sub(' ', text)}\0".encode(), eos
        )
    of_ids = kernels.partial(score_ids, (arrays, tokenizer.eot), tokenizer.encode_row("a"), True)
    space = " " if tokenizer.style.prefix_space else ""
    return lambda text, eos: of_ids(tokenizer.encode_row(text and space + text), eos)
