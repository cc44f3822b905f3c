"""How surprising a text is to a model: in all, and token by token."""

import math

from nextgram.evaluation.scores import Scores, scores
from nextgram.models.interface import Model
from nextgram.storage.arrays import Array
from nextgram.storage.stamps import Record
from nextgram.tokens.texts import encode_texts
from nextgram.views.view import View


class TokenSurprise(Record):
    """One token's surprise: minus the base-2 logarithm of its probability."""

    token: str
    id: int
    bits: float | None  # None for a probability of 0


class Surprise(View):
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
