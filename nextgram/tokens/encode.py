"""Tokenizing a corpus: one task for each part of its text."""

from functools import lru_cache, partial
from pathlib import Path

import numpy as np
import pyarrow as pa

from nextgram.corpus.text import CleanText
from nextgram.runtime.tasks import Runner
from nextgram.storage import parquet
from nextgram.storage.arrays import to_arrow
from nextgram.storage.stamps import Lineage, Stamp
from nextgram.tokens.loading import load_tokenizer, read_lineage
from nextgram.tokens.stream import SCHEMA, TokenCount, TokenSummary
from nextgram.tokens.tokenizer import Style, Tokenizer


def spaced(rows: pa.Table, style: Style) -> list[str]:
    """The texts to encode, for rows of the cleaned text."""
    return style.spaced(zip(rows["text"].to_pylist(), rows["first"].to_pylist(), strict=True))


@lru_cache(maxsize=1)
def _tokenizer(path: Path, lineage: Lineage) -> Tokenizer:
    """Loaded once in each process. The lineage tells a file that was built anew."""
    return load_tokenizer(path)


def _encode_part(
    text: CleanText, tokenizer_path: Path, lineage: Lineage, folder: Path, number: int
) -> int:
    tokenizer = _tokenizer(tokenizer_path, lineage)
    rows = text.read_part(number, ["document", "split", "text", "first"])
    ids, lengths = tokenizer.encode_rows(spaced(rows, tokenizer.style))
    offsets = np.concatenate([[0], np.cumsum(lengths)]).astype(np.int32)
    tokens = pa.ListArray.from_arrays(to_arrow(offsets), to_arrow(ids.view(np.int32)))
    parquet.write_table(
        parquet.part(folder, number),
        rows.select(["document", "split"]).append_column("tokens", tokens),
        Stamp("tokens", lineage),
        use_dictionary=["split"],
        write_statistics=["document", "split"],
        column_encoding={"tokens.list.element": "BYTE_STREAM_SPLIT"},
    )
    return len(ids)


def encode_corpus(text_folder: Path, tokenizer_path: Path, folder: Path, run: Runner) -> int:
    """Write the token table, and return how many tokens it holds."""
    lineage = read_lineage(tokenizer_path)
    text = CleanText(text_folder.resolve(), lineage)
    sizes = text.summary.splits
    parts = range(max(size.parts[1] for size in sizes.values()))
    task = partial(_encode_part, text, tokenizer_path.resolve(), lineage, folder.resolve())
    counts = run(task, parts, "Tokenizing")
    splits = {
        split: TokenCount(**size.model_dump(), tokens=sum(counts[slice(*size.parts)]))
        for split, size in sizes.items()
    }
    stamp = Stamp("token summary", lineage)
    parquet.write_summary(folder, SCHEMA, stamp, TokenSummary(splits=splits))
    return sum(counts)
