"""Byte-pair encoding, one merge at a time.

A tokenizer lists its tokens in the order in which they were learned. To cut a word, begin with its
bytes, and keep joining the two neighbours that make the earliest token. Stopping at the k-th token
gives the tokenizer as it was after k merges.
"""

from collections.abc import Iterable
from itertools import pairwise

import numpy as np
import regex

from nextgram.runtime.errors import UserError
from nextgram.storage.arrays import Array
from nextgram.storage.stamps import Record
from nextgram.tokens.byte_pairs import BytePairTokenizer
from nextgram.tokens.tokenized import TokenList, token_list
from nextgram.tokens.tokenizer import Tokenizer

BYTES = 256  # tokens that there are before any merge
LISTED = 6  # of the latest merges


class Merge(Record):
    """Two tokens that became one."""

    number: int  # from 1
    left: str
    right: str
    token: str
    count: int | None  # how often the pair was joined in the training text, if that is known


class MergedText(TokenList):
    """A text as the tokenizer cut it after some `merges`."""

    merges: int
    total: int  # merges of the whole tokenizer
    latest: list[Merge]  # the last first
    changes: list[int]  # the merges that change this text


class Merges:
    """A tokenizer's merges. With the training `texts`, it also counts the uses of each."""

    def __init__(self, tokenizer: Tokenizer, texts: Iterable[list[str]] | None = None) -> None:
        if not isinstance(tokenizer, BytePairTokenizer):
            raise UserError(
                f"The tokenizer {tokenizer.name} has no merges to show.",
                "Choose bpe, gpt2 or cl100k_base.",
            )
        self.tokenizer = tokenizer
        learned = tokenizer.tokens[: tokenizer.eot]
        self.ids = {token: number for number, token in enumerate(learned) if token}
        self.total = len(self.ids) - BYTES
        self.counts = None if texts is None else self._count(texts)

    def cut(self, word: bytes, merges: int) -> list[int]:
        """The ids of a word after this many merges."""
        pieces = [bytes([byte]) for byte in word]
        while len(pieces) > 1:
            joined = [self.ids.get(left + right, np.inf) for left, right in pairwise(pieces)]
            if min(joined) >= BYTES + merges:
                break
            at = joined.index(min(joined))
            pieces[at : at + 2] = [pieces[at] + pieces[at + 1]]
        return [self.ids[piece] for piece in pieces]

    def parts(self, token: int) -> list[int]:
        """The two tokens that a merged one was made of."""
        return self.cut(self.tokenizer.bytes_of(token), token - BYTES)

    def _count(self, texts: Iterable[list[str]]) -> Array:
        """A pair was joined wherever its token stands in the end, alone or inside a longer one."""
        counts = np.zeros(self.tokenizer.size, np.int64)
        for rows in texts:
            counts += np.bincount(self.tokenizer.encode_rows(rows)[0], minlength=len(counts))
        for token in reversed(range(BYTES, len(self.ids))):
            for part in self.parts(token) if counts[token] else ():
                counts[part] += counts[token]
        return counts

    def _merge(self, number: int) -> Merge:
        token, tokenizer = BYTES + number - 1, self.tokenizer
        left, *right = self.parts(token)
        return Merge(
            number=number,
            left=tokenizer.label(left),
            right="".join(map(tokenizer.label, right)),
            token=tokenizer.label(token),
            count=None if self.counts is None else int(self.counts[token]),
        )

    def _used_for(self, token: int) -> set[int]:
        """The numbers of all merges that build a token."""
        if token < BYTES:
            return set()
        return {token - BYTES + 1}.union(*map(self._used_for, self.parts(token)))

    def after(self, text: str, merges: int | None = None) -> MergedText:
        """A text after this many merges, by default all."""
        tokenizer = self.tokenizer
        merges = self.total if merges is None else min(merges, self.total)
        whole = tokenizer.context(text)[1:].tolist()
        assert tokenizer.pattern is not None  # no merge joins what it splits
        words = regex.findall(tokenizer.pattern, tokenizer.decode(whole))
        ids = [token for word in words for token in self.cut(word.encode(), merges)]
        return MergedText(
            **token_list(tokenizer, ids).model_dump(),
            merges=merges,
            total=self.total,
            latest=[self._merge(number) for number in range(merges, max(0, merges - LISTED), -1)],
            changes=sorted(set().union(*map(self._used_for, set(whole)))),
        )
