"""Tokenizers of whole words. A word that the vocabulary lacks becomes the unknown word."""

from collections.abc import Iterable, Sequence
from functools import cached_property

import numpy as np
import pyarrow as pa

from nextgram.storage.arrays import Array
from nextgram.tokens.tokenizer import CORPUS_UNKNOWN, Tokenizer

PUNCTUATION = ",.:;?_!\"()'"


def split_words(rows: Sequence[str] | pa.Array, name: str) -> tuple[pa.Array, Array]:
    """The words of all rows, and the row that each comes from."""
    import pyarrow.compute as pc

    texts = pa.array(rows, pa.string())
    if name == "word":
        texts = pc.replace_substring_regex(texts, f"([{PUNCTUATION}]|--)", r" \1 ")
    lists = pc.utf8_split_whitespace(texts)
    words = lists.flatten()
    real = pc.not_equal(words, "")
    return words.filter(real), pc.list_parent_indices(lists).filter(real).to_numpy()


class WordTokenizer(Tokenizer):
    """The sorted words of the training text, then end-of-text, then the unknown word."""

    @property
    def unknown(self) -> int:
        return self.eot + 1

    @cached_property
    def _words(self) -> pa.Array:
        return pa.array(self.tokens[: self.eot], pa.binary()).cast(pa.string())

    def _look_up(self, words: pa.Array) -> Array:
        import pyarrow.compute as pc

        return np.asarray(pc.index_in(words, self._words).fill_null(self.unknown), np.uint32)

    def encode_rows(self, rows: Sequence[str]) -> tuple[Array, Array]:
        words, row = split_words(rows, self.name)
        return self._look_up(words), np.bincount(row, minlength=len(rows))

    def unknown_words(self, text: str) -> list[str]:
        words, _ = split_words([text], self.name)
        lacking = words.filter(self._look_up(words) == self.unknown).unique().to_pylist()
        return [word for word in lacking if word != CORPUS_UNKNOWN]

    def spell(self, ids: Iterable[int]) -> list[str]:
        tight = set(PUNCTUATION) if self.name == "word" else set()
        words = enumerate(map(self.label, ids))
        return [word if place == 0 or word in tight else f" {word}" for place, word in words]
