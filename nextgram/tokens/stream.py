"""A split as the one sequence of ids that models see:

end-of-text, document, end-of-text, document, ..., end-of-text
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pyarrow as pa

from nextgram.corpus.text import SplitSize
from nextgram.runtime.progress import progress
from nextgram.runtime.tasks import threaded
from nextgram.storage import parquet
from nextgram.storage.arrays import Array, to_numpy
from nextgram.storage.stamps import Record, Stamp
from nextgram.tokens.tokenizer import Tokenizer, scored_size

SCHEMA = pa.schema({"document": pa.int64(), "split": pa.string(), "tokens": pa.list_(pa.int32())})


class TokenCount(SplitSize):
    """A split's size, with its tokens. End-of-text is not counted among them."""

    tokens: int


class TokenSummary(Record):
    """What the token table holds."""

    splits: dict[str, TokenCount]


@dataclass(frozen=True)
class Stream:
    """One split of the token table in `folder`."""

    folder: Path
    split: str
    tokenizer: Tokenizer

    @cached_property
    def count(self) -> TokenCount:
        """How many documents, bytes and tokens the split has, and which parts hold them."""
        stamp = Stamp("token summary", self.tokenizer.lineage)
        return parquet.read_summary(self.folder, stamp, TokenSummary).splits[self.split]

    @property
    def length(self) -> int:
        """How many ids the sequence has, every end-of-text included."""
        return self.count.tokens + self.count.documents + 1

    @property
    def size(self) -> int:
        """The bytes that bits per byte divides by."""
        return scored_size(self.count.bytes, self.count.documents)

    def _read_part(self, number: int) -> tuple[Array, Array, Array]:
        path, columns = parquet.part(self.folder, number), ["document", "tokens"]
        table = parquet.read_table(path, Stamp("tokens", self.tokenizer.lineage), columns)
        lists = table["tokens"].combine_chunks()
        ids = to_numpy(lists.values).astype(self.tokenizer.dtype)
        return ids, to_numpy(lists.offsets)[:-1], to_numpy(table["document"])

    def parts(self) -> Iterator[tuple[Array, Array]]:
        """The sequence in chunks, each with the offsets in it where its rows start."""
        previous = -1
        numbers = range(*self.count.parts)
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
