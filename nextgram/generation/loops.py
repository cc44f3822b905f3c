"""Keeping a long sample out of loops.

A small model that has written a phrase twice finds it likelier still a third time (Holtzman et al.
2020). So after five words or so that a sample has had before, it may not go on as it did then. This
is n-gram blocking (Paulus et al. 2018), measured in bytes, so that it suits every tokenizer.
"""

from collections import defaultdict, deque

from nextgram.tokens.tokenizer import Tokenizer

LONGEST_REPEAT = 24  # bytes


class RepeatBlocker:
    """Remembers what followed each run of one sample's tokens."""

    def __init__(self, tokenizer: Tokenizer) -> None:
        self._tokenizer = tokenizer
        self._space = tokenizer.unknown is not None  # which a word's token leaves out
        self._run: deque[int] = deque()  # the last tokens, as few as hold LONGEST_REPEAT bytes
        self._bytes = 0
        self._followers: dict[tuple[int, ...], set[int]] = defaultdict(set)

    def _size(self, token: int) -> int:
        return (
            1 if token == self._tokenizer.eot else int(self._tokenizer.lengths[token]) + self._space
        )

    def add(self, token: int) -> None:
        """Note the sample's next token."""
        if self._bytes >= LONGEST_REPEAT:
            self._followers[tuple(self._run)].add(token)
        self._run.append(token)
        self._bytes += self._size(token)
        while self._bytes - self._size(self._run[0]) >= LONGEST_REPEAT:
            self._bytes -= self._size(self._run.popleft())

    def blocked(self) -> list[int]:
        """The tokens that would make the repeat longer. A word that has begun may be finished."""
        followers = self._followers.get(tuple(self._run), set()) - {self._tokenizer.eot}
        if not followers or self._space:
            return list(followers)
        text = b"".join(map(self._tokenizer.bytes_of, self._run))
        if text[-1:].isspace() or len(text.split()) == 1:  # the latter in a script without spaces
            return list(followers)
        if self._tokenizer.pattern is None:  # a byte that is a space only ends the last word
            return []
        return [token for token in followers if self._tokenizer.bytes_of(token).startswith(b" ")]
