"""From a source to split documents, in two passes.

The split and the duplicates depend on the whole corpus, so the first pass spools the cleaned rows
to disk and keeps a few numbers for each. The second deals them out.
"""

import hashlib
from array import array
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import groupby
from pathlib import Path
from typing import BinaryIO

import numpy as np
import pyarrow as pa

from nextgram.corpus import documents, text
from nextgram.corpus.files import File, format_of, list_files
from nextgram.corpus.params import CleanParams, CorpusParams, SplitParams
from nextgram.corpus.split import Cut, find_cuts
from nextgram.runtime.errors import UserError
from nextgram.runtime.progress import progress
from nextgram.storage import parquet
from nextgram.storage.arrays import Array
from nextgram.storage.disk import content_hash
from nextgram.storage.layout import SPLITS
from nextgram.storage.settings import Settings
from nextgram.storage.stamps import Lineage, Stamp

PART = 1 << 21  # characters
ROW_FACTS = np.dtype([(name, np.int64) for name in ("at", "size", "first", "file", "line")])

Dealt = tuple[str, str, bool, str, int]  # split, text, first, file, line


def _spool(
    files: list[File],
    corpus: CorpusParams,
    params: CleanParams,
    spool: BinaryIO,
    dropped: Counter[str],
) -> Array:
    """Write every row's bytes. Gives the ROW_FACTS of those that are to be kept."""
    facts, digests, at = array("q"), bytearray(), 0
    with progress(None, "Reading", unit="B", unit_scale=True) as bar:
        for number, file in enumerate(files):
            before = at
            for row in documents.read(file, corpus, params, dropped):
                size = spool.write(encoded := row.text.encode())
                facts.extend((at, size, row.first, number, row.line))
                at += size
                bar.update(size)
                if params.dedupe and row.first:
                    digests += hashlib.blake2b(encoded, digest_size=16).digest()
                elif params.dedupe:
                    digests[-16:] = hashlib.blake2b(
                        digests[-16:] + encoded, digest_size=16
                    ).digest()
            dropped["files without text"] += at == before
    rows = np.frombuffer(facts, ROW_FACTS)
    if not params.dedupe:
        return rows
    keep = np.zeros(len(digests) // 16, bool)
    keep[np.unique(np.frombuffer(digests, "V16"), return_index=True)[1]] = True
    dropped["duplicate documents"] += int((~keep).sum())
    return rows[keep[np.cumsum(rows["first"]) - 1]]


def _read(spool: BinaryIO, at: int, size: int) -> str:
    spool.seek(at)
    return spool.read(size).decode()


def _deal(rows: Array, spool: BinaryIO, files: list[File], cuts: list[Cut]) -> Iterator[Dealt]:
    """Each row with its split. A cut inside a document makes two documents of it."""
    cuts = list(cuts)
    batches = (rows[start : start + 4096].tolist() for start in range(0, len(rows), 4096))
    for number, (at, size, first, file, line) in enumerate(row for b in batches for row in b):
        content, done, name = _read(spool, at, size), 0, files[file].name
        while cuts and cuts[0].row == number:
            cut = cuts.pop(0)
            if cut.end > done:
                yield SPLITS[1 - len(cuts)], content[done : cut.end], bool(first), name, line
            line += content.count("\n", done, cut.start)
            done, first = cut.start, True
        yield files[file].split or SPLITS[2 - len(cuts)], content[done:], bool(first), name, line


def _batches(rows: Iterable[Dealt]) -> Iterator[list[Dealt]]:
    batch, size = [], 0
    for row in rows:
        batch.append(row)
        size += len(row[1])
        if size >= PART:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def _lineage(rows: Array, spool: BinaryIO, files: list[File], cuts: list[Cut]) -> Lineage:
    """Fingerprints of the documents, and of where they are split."""
    spool.seek(0)
    documents = hashlib.file_digest(spool, "sha256")  # type: ignore[call-overload]
    for name in ("at", "size", "first"):
        documents.update(rows[name].astype("<i8").data)
    split_of_file = np.array([SPLITS.index(file.split or "train") for file in files], np.uint8)
    split = hashlib.sha256(split_of_file[rows["file"]].tobytes() + repr(cuts).encode())
    return Lineage(text=documents.hexdigest()[:12], split=split.hexdigest()[:12])


def _write(dealt: Iterable[Dealt], folder: Path, lineage: Lineage) -> dict[str, text.SplitSize]:
    splits = dict.fromkeys(SPLITS, text.SplitSize(documents=0, bytes=0, parts=(0, 0)))
    number, document = 0, -1
    for split, rows in groupby(dealt, key=lambda row: row[0]):
        first_part, document_before, size = number, document, 0
        for batch in _batches(rows):
            columns = list(zip(*batch, strict=True))
            numbers = document + np.cumsum(columns[2])
            table = pa.table([numbers, *map(list, columns)], schema=text.SCHEMA)
            parquet.write_table(
                parquet.part(folder, number),
                table,
                Stamp("text", lineage),
                use_dictionary=["split", "file"],
                write_statistics=["document", "split", "first", "line"],
            )
            size += sum(len(content.encode()) for content in columns[1])
            number, document = number + 1, int(numbers[-1])
        splits[split] = text.SplitSize(
            documents=document - document_before, bytes=size, parts=(first_part, number)
        )
    return splits


def clean(
    source: Path,
    corpus: CorpusParams,
    params: CleanParams,
    shares: SplitParams,
    folder: Path,
    scratch: Path,
) -> text.TextSummary:
    """Write the cleaned text into `folder`, which is named for its corpus. Gives its summary."""
    dropped: Counter[str] = Counter()
    files = list_files(source, corpus, dropped)
    own_split = any(file.split for file in files)
    with (scratch / "spool").open("w+b") as spool:
        rows = _spool(files, corpus, params, spool, dropped)
        if not len(rows) or files[rows["file"][0]].split not in (None, "train"):
            raise UserError(
                f"{source} has no text to train on.", "Add some, or choose another source."
            )
        cuts: list[Cut] = []
        if not own_split:
            cuts += find_cuts(
                rows["size"],
                rows["first"],
                lambda row: _read(spool, rows["at"][row], rows["size"][row]),
                shares,
            )
        lineage = _lineage(rows, spool, files, cuts)
        dealt = progress(_deal(rows, spool, files, cuts), "Writing", total=len(rows))
        splits = _write(dealt, folder, lineage)
    settings: Settings = corpus.settings(f"corpora.{folder.name}") | params.settings("clean")
    del settings[f"corpora.{folder.name}.source"]  # a path; the hash stands for its content
    summary = text.TextSummary(
        document=corpus.document,
        lowercase=params.lowercase,
        own_split=own_split,
        tables=any(format_of(file.path, corpus) != "text" for file in files),
        splits=splits,
        dropped=dict(sorted((+dropped).items())),
        settings=settings | shares.settings("split"),
        source_hash=content_hash(Path(corpus.source)),
    )
    parquet.write_summary(folder, text.SCHEMA, Stamp("text summary", lineage), summary)
    return summary
