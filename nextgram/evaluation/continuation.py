"""The log probability of one text, alone or as the continuation of a context."""

from collections.abc import Callable
from typing import cast

import numpy as np

from nextgram.corpus.cells import NO_CHARACTER
from nextgram.corpus.normalize import normalize
from nextgram.models.interface import Model
from nextgram.models.ngram.query import NgramModel
from nextgram.models.ngram.sentences import document_scorer
from nextgram.runtime import kernels
from nextgram.storage.arrays import Array
from nextgram.tokens.texts import encode_texts
from nextgram.tokens.tokenizer import Tokenizer

CALL_SECONDS = 2e-4  # that `log_prob` takes before it has looked anything up


def _boundary(tokenizer: Tokenizer, context: str, sequence: Array) -> tuple[int, int]:
    """The first id of `sequence` that is not all context, and how many of its bytes are."""
    # Cleaning drops the spaces and line ends that end a text, so "x" stands in for what follows.
    if tokenizer.unknown is not None:
        return min(
            len(encode_texts(tokenizer, [f"{context} x"]).sequence) - 2, len(sequence) - 1
        ), 0
    head = encode_texts(tokenizer, [f"{context}x"]).sequence[:-1]
    starts = np.flatnonzero(head == tokenizer.eot)  # of the context's documents
    eots = np.flatnonzero(sequence == tokenizer.eot)
    if len(starts) >= len(eots):  # the text adds nothing after a line end
        return len(sequence) - 1, 0
    given = int(tokenizer.lengths[head[starts[-1] + 1 :]].sum()) - 1
    if given == tokenizer.style.prefix_space:  # that space is no part of the context
        given = 0
    first, last = eots[len(starts) - 1 : len(starts) + 1]
    ends = np.cumsum([0, *tokenizer.lengths[sequence[first + 1 : last]]])
    whole = int(ends.searchsorted(given, "right")) - 1
    position = first + 1 + whole
    return position, given - int(ends[whole]) if position < last else 0


def log_prob(model: Model, text: str, context: str = "", eos: bool = True) -> float:
    """The natural logarithm of the probability that a document goes on with the text.

    Context and text are cut into tokens together, as the model has always seen such text. If one
    token holds the end of "I had alw" and the start of "ays", it competes only with the tokens that
    also begin with " alw". Whole words never merge.
    """
    tokenizer = model.tokenizer
    gap = " " if context and tokenizer.unknown is not None else ""
    sequence = encode_texts(tokenizer, [context + gap + text]).sequence
    log_probs = model.document_log_probs(sequence, np.array([len(sequence) - 1]))
    start, given = _boundary(tokenizer, context, sequence) if context else (1, 0)
    total = float(log_probs[start - 1 : None if eos else -1].sum(dtype=np.float64))
    if given and total > -np.inf:
        typed = tokenizer.bytes_of(sequence[start])[:given]
        rivals = tokenizer.starting_with(typed)
        (next_log_probs,), _ = model.predict(sequence[None, :start])
        merged = next_log_probs[sequence[start]] - np.logaddexp.reduce(
            next_log_probs[rivals], dtype=np.float64
        )
        total += float(merged) - float(log_probs[start - 1])
    return total


class TextScorer:
    """`log_prob` for one model. Once it is called often, an n-gram model takes a shorter way."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self._quick: Callable[[str, bool], float] | None = None
        style = model.tokenizer.style
        self._lowercase = style.lowercase
        self._strip = (
            str.strip if style.document == "paragraph" and style.join_lines else str.rstrip
        )

    def log_prob(self, text: str, context: str, eos: bool) -> float:
        """As the function of this name."""
        if not context and "\n" not in text and "\r" not in text and "\0" not in text:
            if self._quick and text.isascii():
                return self._quick(self._strip(text.lower() if self._lowercase else text), eos)
            if self._quick and not NO_CHARACTER.search(text):
                return self._quick(self._strip(normalize(text, self._lowercase)), eos)
            model = self.model
            suits = isinstance(model, NgramModel) and model.n > 1 and model.tries.fits
            if suits and not self._quick and kernels.repays_compiling(CALL_SECONDS):
                self._quick = document_scorer(cast(NgramModel, model))
        return log_prob(self.model, text, context, eos)

    def __reduce__(self) -> tuple[type, tuple[Model]]:
        """Compiled code stays in its process."""
        return TextScorer, (self.model,)
