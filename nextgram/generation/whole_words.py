"""Keeping a sample's words whole: the pieces of a word join only as they do in the training text.

A subword tokenizer spells a rare word in pieces: "Thwing" is " Th" and "wing". A short text does
not teach a model which pieces belong together, so it writes "Thwingwing" or "had't". Train says
which do: it shows which piece follows which inside a word, which ones begin a word, and which end
one. This is constrained decoding, with the text's own spelling as the constraint.
"""

import re
from functools import lru_cache

import numpy as np

from nextgram.phrases.index import PhraseIndex
from nextgram.storage.arrays import Array
from nextgram.tokens.tokenizer import Tokenizer

SHORT_TEXT = 1_000_000  # tokens; from a longer text, a model learns to spell
# The share of a text's tokens that begin with a space, if they are mostly words and their pieces.
# A list of names, in which new words are the point, and scripts without spaces stay below it.
SPACED = 0.25
JOINS_ON = re.compile(r"['’]?[^\W\d_]")  # a token that would go on with the word before it


class WordJoins:
    """How a training sequence builds words of its tokens."""

    def __init__(self, tokenizer: Tokenizer, train: Array) -> None:
        self._tokenizer = tokenizer
        ids = np.unique(train)
        texts = [self._text(token) for token in ids.tolist()]
        self._joins_on, ends_in_letter = np.zeros((2, tokenizer.size), bool)
        self._joins_on[ids] = [JOINS_ON.match(text) is not None for text in texts]
        ends_in_letter[ids] = [text[-1].isalpha() for text in texts]

        before, after = train[:-1], train[1:]  # each pair of neighbours
        in_word, joined = ends_in_letter[before], self._joins_on[after]
        self._before, self._after = before[in_word & joined], after[in_word & joined]
        self._word_starts = np.unique(after[~in_word & joined])
        self._never_last = np.zeros(tokenizer.size, bool)  # pieces that no word ends with
        self._never_last[self._before] = True
        self._never_last[before[in_word & ~joined]] = False

    def _text(self, token: int) -> str:
        return self._tokenizer.bytes_of(token).decode(errors="replace")

    def may_follow(self, previous: int) -> Array:
        """For each id, whether it may come after the token `previous`."""
        fits = ~self._joins_on  # a space or a mark ends the word ...
        if self._never_last[previous]:
            fits[:] = False  # ... unless it has to go on
        if self._text(previous)[-1].isalpha():
            fits[self._after[self._before == previous]] = True
        else:
            fits[self._word_starts] = True
        return fits


@lru_cache(maxsize=2)
def word_joins(index: PhraseIndex) -> WordJoins | None:
    """The joins in a corpus's train split. None unless it is a short text of spaced words."""
    train, tokenizer = index.tokens(), index.tokenizer
    if tokenizer.pattern is None or len(train) > SHORT_TEXT:  # only subwords have a pattern
        return None
    ids, counts = np.unique(train, return_counts=True)
    spaced = [tokenizer.bytes_of(token).startswith(b" ") for token in ids.tolist()]
    if counts[spaced].sum() < SPACED * len(train):
        return None
    return WordJoins(tokenizer, train)
