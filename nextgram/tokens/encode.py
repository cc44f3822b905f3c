"""Tokenizing a corpus: one task for each part of its text."""

import threading
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa

from nextgram.storage import artifact
from nextgram.storage.arrays import to_arrow
from nextgram.runtime.tasks import Runner
from nextgram.corpus import text
from nextgram.tokens.stream import SUMMARY
from nextgram.tokens.tokenizer import Style, Tokenizer, load_tokenizer


def spaced(rows: pa.Table, style: Style) -> list[str]:
    return style.spaced(zip(rows["text"].to_pylist(), rows["first"].to_pylist(), strict=True))


_thread = threading.local()


def _tokenizer(path: Path, fingerprint: str) -> Tokenizer:
    """One for each thread: threads that share one wait for its regular expression."""
    if getattr(_thread, "fingerprint", None) != fingerprint:
        _thread.tokenizer, _thread.fingerprint = load_tokenizer(path), fingerprint
    return _thread.tokenizer


def _encode_part(tokenizer_path: Path, fingerprint: str, folder: Path, source: Path) -> int:
    tokenizer = _tokenizer(tokenizer_path, fingerprint)
    rows = text.read_part(source, ["document", "split", "text", "first"])
    ids, lengths = tokenizer.encode_rows(spaced(rows, tokenizer.style))
    offsets = np.concatenate([[0], np.cumsum(lengths)]).astype(np.int32)
    tokens = pa.ListArray.from_arrays(to_arrow(offsets), to_arrow(ids.view(np.int32)))
    artifact.write_table(
        folder / source.name,
        rows.select(["document", "split"]).append_column("tokens", tokens),
        artifact.stamp("tokens", fingerprint),
        use_dictionary=["split"],
        write_statistics=["document", "split"],
        column_encoding={"tokens.list.element": "BYTE_STREAM_SPLIT"},
    )
    return len(ids)


def encode_corpus(text_folder: Path, tokenizer_path: Path, folder: Path, run: Runner) -> int:
    """Write the token table, and return how many tokens it holds."""
    fingerprint = artifact.fingerprint_of(tokenizer_path)
    task = partial(_encode_part, tokenizer_path.resolve(), fingerprint, folder.resolve())
    counts = run(task, artifact.parts(text_folder.resolve()), "Tokenizing")
    splits = {
        split: {**facts, "tokens": sum(counts[slice(*facts["parts"])])}
        for split, facts in text.summary(text_folder)["splits"].items()
    }
    artifact.write_json(
        folder / SUMMARY, artifact.stamp("token summary", fingerprint, splits=splits)
    )
    return sum(counts)
