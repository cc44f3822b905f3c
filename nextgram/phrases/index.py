"""Finding any sequence of tokens in the training text.

A suffix array lists the text's positions in the order of what follows them. All occurrences of a
phrase are then neighbours in that list, and two binary searches find them.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path

import numpy as np

from nextgram.base import artifact
from nextgram.base.arrays import Array, to_numpy
from nextgram.base.artifact import Json
from nextgram.tokens.tokenizer import Tokenizer

SUMMARY, TOKENS, PLACES = "_summary.json", "tokens.npy", "places"


def suffixes_path(folder: Path, number: int) -> Path:
    return folder / f"suffixes-{number:05}.npy"


def _map(path: Path, length: int) -> Array:
    with artifact.reading(path):
        return np.asarray(np.load(path, mmap_mode="r")).reshape(length)


class PhraseIndex:
    def __init__(self, folder: Path, tokenizer: Tokenizer) -> None:
        self.folder, self.tokenizer = folder, tokenizer
        self.facts = artifact.read_json(folder / SUMMARY, "index", tokenizer.fingerprint)
        self.tokens = _map(folder / TOKENS, self.facts["tokens"])

    @cached_property
    def _stretches(self) -> list[tuple[int, Array, Array]]:
        """Where each stretch starts, its tokens and its suffix array."""
        size = self.facts["stretch"]
        cuts = [
            (start, self.tokens[start : start + size]) for start in range(0, len(self.tokens), size)
        ]
        return [
            (start, tokens, _map(suffixes_path(self.folder, start // size), len(tokens)))
            for start, tokens in cuts
        ]

    def matches(self, phrase: Sequence[int]) -> Iterator[tuple[int, Array]]:
        """All occurrences, in groups of an offset and the positions to add it to."""
        wanted, length = list(phrase), len(phrase)
        for start, tokens, suffixes in self._stretches:

            def following(position: int, tokens: Array = tokens) -> list[int]:
                return tokens[position : position + length].tolist()

            low = bisect_left(suffixes, wanted, key=following)
            if low < len(suffixes) and following(suffixes[low]) == wanted:
                yield start, suffixes[low : bisect_right(suffixes, wanted, low, key=following)]

            # A suffix array stops at its stretch's end. Look directly for what runs across it.
            end = start + len(tokens)
            across = np.arange(
                max(start, end - length + 1), min(end, len(self.tokens) - length + 1)
            )
            for step, token in enumerate(wanted):
                if not len(across := across[self.tokens[across + step] == token]):
                    break
            else:
                yield 0, across

    def find(self, phrase: Sequence[int], limit: int) -> tuple[int, list[int]]:
        """How often the phrase occurs, and its first `limit` positions."""
        count = 0
        first: list[int] = []
        for offset, positions in self.matches(phrase):
            count += len(positions)
            if len(first) < limit:
                first += [offset + p for p in np.sort(positions)[: limit - len(first)].tolist()]
        return count, first

    def place(self, position: int) -> Json:
        """The document, file and line that a position came from."""
        path = artifact.part(self.folder / PLACES, bisect_right(self.facts["places"], position) - 1)
        rows, _ = artifact.read_table(path, "places", self.tokenizer.fingerprint)
        number = to_numpy(rows["position"]).searchsorted(position, "right") - 1
        row: Json = rows.slice(number, 1).to_pylist()[0]
        before = self.tokens[row.pop("position") : position]
        ids, times = np.unique(before, return_counts=True)
        row["line"] += int(times @ np.array([self.tokenizer.bytes_of(i).count(b"\n") for i in ids]))
        return row
