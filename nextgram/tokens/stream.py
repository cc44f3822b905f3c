"""A split as the one sequence of ids that models see:

end-of-text, document, end-of-text, document, ..., end-of-text
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from nextgram.storage import artifact
from nextgram.storage.arrays import Array, to_numpy
from nextgram.storage.artifact import Json
from nextgram.runtime.progress import progress
from nextgram.runtime.tasks import threaded
from nextgram.tokens.tokenizer import Tokenizer

SUMMARY = "_summary.json"


@dataclass(frozen=True)
class Stream:
    folder: Path
    split: str
    tokenizer: Tokenizer

    @cached_property
    def facts(self) -> Json:
        """How many documents, bytes and tokens the split has, and which parts hold them."""
        summary = artifact.read_json(
            self.folder / SUMMARY, "token summary", self.tokenizer.fingerprint
        )
        return dict(summary["splits"][self.split])

    @property
    def length(self) -> int:
        return int(self.facts["tokens"] + self.facts["documents"] + 1)

    @property
    def size(self) -> int:
        """The bytes that bits per byte divides by: the documents', and one for the end of each."""
        return int(self.facts["bytes"] + self.facts["documents"])

    def _read_part(self, number: int) -> tuple[Array, Array, Array]:
        path, columns = artifact.part(self.folder, number), ["document", "tokens"]
        table, _ = artifact.read_table(path, "tokens", self.tokenizer.fingerprint, columns)
        lists = table["tokens"].combine_chunks()
        ids = to_numpy(lists.values).astype(self.tokenizer.dtype)
        return ids, to_numpy(lists.offsets)[:-1], to_numpy(table["document"])

    def parts(self) -> Iterator[tuple[Array, Array]]:
        """The sequence in stretches, each with the places in it where its rows start."""
        previous = -1
        numbers = range(*self.facts["parts"])
        read = progress(
            threaded(self._read_part, numbers), self.split, total=len(numbers), leave=False
        )
        for ids, starts, documents in read:
            firsts = np.diff(documents, prepend=previous) != 0
            previous = documents[-1]
            yield np.insert(ids, starts[firsts], self.tokenizer.eot), starts + np.cumsum(firsts)
        yield np.array([self.tokenizer.eot], self.tokenizer.dtype), np.empty(0, np.int64)

    def __iter__(self) -> Iterator[Array]:
        return (ids for ids, _ in self.parts())

    def read(self, limit: int | None = None) -> Array:
        """The whole sequence, or its first `limit` ids."""
        whole, done = np.empty(min(self.length, limit or self.length), self.tokenizer.dtype), 0
        for ids in self:
            whole[done : done + len(ids)] = ids[: len(whole) - done]
            if (done := done + len(ids)) >= len(whole):
                break
        return whole
