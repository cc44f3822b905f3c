"""Tokenizers of whole words. A word that the vocabulary lacks becomes the unknown word."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import repeat

import numpy as np
import pyarrow as pa

from nextgram.storage.arrays import Array, to_numpy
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
    def _ids(self) -> dict[bytes | None, int]:
        return {word: token_id for token_id, word in enumerate(self.tokens[: self.eot])}

    def _look_up(self, words: pa.Array) -> Array:
        """The id of each word. Each distinct one is looked up once."""
        distinct = words.cast(pa.binary()).dictionary_encode()
        ids = map(self._ids.get, distinct.dictionary.to_pylist(), repeat(self.unknown))
        return np.fromiter(ids, np.uint32).take(to_numpy(distinct.indices))

    @cached_property
    def _byte_log_probs(self) -> Array:
        """How the vocabulary's words are spelt: the log share of each byte. A space ends a word."""
        spelt = b" ".join(filter(None, self.tokens[: self.eot]))
        counts = np.bincount(np.frombuffer(spelt, np.uint8), minlength=256) + 1
        return np.log(counts / counts.sum())

    def spelling_log_probs(self, rows: Sequence[str]) -> Array:
        words, row = split_words(rows, self.name)
        lacking = self._look_up(words) == self.unknown
        spelt = [f"{word} ".encode() for word in words.filter(lacking).to_pylist()]
        row_of_byte = row[lacking].repeat([len(word) for word in spelt])
        log_probs = self._byte_log_probs[np.frombuffer(b"".join(spelt), np.uint8)]
        return np.bincount(row_of_byte, log_probs, minlength=len(rows))

    def encode_rows(self, rows: Sequence[str]) -> tuple[Array, Array]:
        words, row = split_words(rows, self.name)
        return self._look_up(words), np.bincount(row, minlength=len(rows))

    def unknown_words(self, text: str) -> list[str]:
        words, _ = split_words([text], self.name)
        lacking = words.filter(self._look_up(words) == self.unknown).unique().to_pylist()
        return [word for word in lacking if word != CORPUS_UNKNOWN]

    def decode_stream(self, ids: Iterable[int]) -> Iterator[str]:
        attached = set(PUNCTUATION) if self.name == "word" else set()
        for position, word in enumerate(map(self.label, ids)):
            yield word if position == 0 or word in attached else f" {word}"
