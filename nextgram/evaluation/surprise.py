"""How surprising a text is to a model: in all, and token by token."""

import math

from nextgram.evaluation.scores import Scores, bits_per_byte, scores
from nextgram.models.interface import Model
from nextgram.storage.arrays import Array
from nextgram.storage.stamps import Record
from nextgram.tokens.new_text import NewText
from nextgram.tokens.texts import encode_texts


class TokenSurprise(Record):
    """One token's surprise: minus the base-2 logarithm of its probability."""

    token: str
    id: int
    bits: float | None  # None for a probability of 0


class Surprise(Record):
    """A text's scores."""

    tokens: int
    scores: Scores
    per_token: list[TokenSurprise]  # empty unless asked for


def surprise(model: Model, sequence: Array, size: int, per_token: bool) -> Surprise:
    """Score a sequence whose text has `size` bytes."""
    log_probs, each = model.log_probs(sequence), []
    if per_token:
        for token, log_prob in zip(sequence[1:].tolist(), log_probs.tolist(), strict=True):
            bits = None if math.isinf(log_prob) else abs(log_prob) / math.log(2)
            each.append(TokenSurprise(token=model.tokenizer.label(token), id=token, bits=bits))
    found = scores(log_probs, sequence, size, model.tokenizer)
    return Surprise(tokens=len(log_probs), scores=found, per_token=each)


def text_surprise(model: Model, text: str) -> Surprise:
    """Score one text token by token, cleaned as the corpus was, with its end-of-text."""
    encoded = encode_texts(model.tokenizer, [text])
    return surprise(model, encoded.sequence, int(encoded.sizes[0]), per_token=True)


def opening_surprise(model: Model, text: str) -> Surprise | None:
    """The same for a text that may go on, so with no end-of-text. None if it is empty."""
    size = len(model.tokenizer.clean(text).encode())
    return surprise(model, model.tokenizer.context(text), size, per_token=True) if size else None


def difference(own: Surprise, text: NewText, other: Surprise, other_text: NewText) -> float | None:
    """One model's bits per byte less another's, each with the letters of its unknown words.

    Each has the text as its own tokenizer read it. None if either is infinitely surprised.
    """
    bits = []
    for found, read in ((own, text), (other, other_text)):
        if found.scores.perplexity is None:
            return None
        log_prob = -found.tokens * math.log(found.scores.perplexity)
        bits.append(bits_per_byte(log_prob + read.spelling, read.size))
    return bits[0] - bits[1]
