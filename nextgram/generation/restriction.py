"""Which tokens a sample may take next: those of the training text, and only whole characters.

A model gives some probability to every token of its tokenizer, since held-out text may hold any of
them. But of the 50,000 that a short story never uses, it knows nothing, and in a sample they are
noise. And a token may be only a part of a character: "猫" is the bytes e7 8c ab. Once a character
has begun, the next token must go on with it.
"""

import codecs
from threading import Lock

import numpy as np
from cachetools import LRUCache, cached

from nextgram.generation.whole_words import WordJoins
from nextgram.models.interface import Model
from nextgram.storage.arrays import Array
from nextgram.tokens.tokenizer import Tokenizer


def unfinished_character(text: bytes) -> bytes | None:
    """The bytes at the end that only begin a character. None if the text can never be UTF-8."""
    try:
        _, decoded = codecs.utf_8_decode(text, "strict", False)
    except UnicodeDecodeError:
        return None
    return text[decoded:]


class Restriction:
    """The tokens that `seen` marks, each where it keeps the text valid UTF-8.

    With `joins`, a token must also join the one before it as pieces of words do in train.
    """

    def __init__(self, tokenizer: Tokenizer, seen: Array, joins: WordJoins | None) -> None:
        self._tokenizer, self._joins = tokenizer, joins
        tokens = {i: tokenizer.tokens[i] or b"" for i in np.flatnonzero(seen).tolist()}
        # ASCII is whole characters of one byte each, so only the other tokens need a closer look.
        self._ascii = [i for i, token in tokens.items() if token.isascii()]
        self._not_ascii = {i: token for i, token in tokens.items() if not token.isascii()}
        self._valid: dict[bytes, Array] = {}

    def valid(self, unfinished: bytes) -> Array:
        """The ids, in order, that keep a text valid which ends in these unfinished bytes."""
        if unfinished not in self._valid:
            fit = [
                token_id
                for token_id, token in self._not_ascii.items()
                if unfinished_character(unfinished + token) is not None
            ]
            self._valid[unfinished] = np.sort(fit if unfinished else fit + self._ascii).astype(int)
        return self._valid[unfinished]

    def allowed(self, previous: int, unfinished: bytes) -> Array:
        """The ids, in order, that may follow a token which leaves these bytes unfinished."""
        valid = self.valid(unfinished)
        return valid[self._joins.may_follow(previous)[valid]] if self._joins else valid

    def after(self, unfinished: bytes, token: int) -> bytes:
        """What is left unfinished once a token has been added."""
        return unfinished_character(unfinished + self._tokenizer.bytes_of(token)) or b""


class NoRestriction(Restriction):
    """Every token anywhere: the distribution that is scored, as it is."""

    def __init__(self, tokenizer: Tokenizer) -> None:
        self._every, self._joins = np.arange(tokenizer.size), None

    def valid(self, unfinished: bytes) -> Array:
        return self._every

    def after(self, unfinished: bytes, token: int) -> bytes:
        return b""


@cached(LRUCache(16), lock=Lock(), key=lambda words, seen, joins: (words, seen.tobytes(), joins))
def _shared(tokenizer: Tokenizer, seen: Array, joins: WordJoins | None) -> Restriction:
    """One for all the models that have seen the same tokens."""
    return Restriction(tokenizer, seen, joins)


def restriction_for(model: Model, unseen: bool, joins: WordJoins | None) -> Restriction:
    """What a sample of this model may hold. `unseen` lifts every limit."""
    if unseen:
        return NoRestriction(model.tokenizer)
    return _shared(model.tokenizer, model.seen, joins)
