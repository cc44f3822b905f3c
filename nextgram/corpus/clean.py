"""From a source to split documents, in two passes.

The split and the duplicates depend on the whole corpus, so the first pass spools the cleaned rows
to disk and keeps a few numbers for each. The second deals them out.
"""

import hashlib
from array import array
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import BinaryIO

import numpy as np
import pyarrow as pa

from nextgram.corpus import documents, text
from nextgram.corpus.file import File
from nextgram.corpus.formats import format_of
from nextgram.corpus.listing import list_files
from nextgram.corpus.params import CleanParams, CorpusParams, SplitParams
from nextgram.corpus.split import Cut, find_cuts
from nextgram.corpus.tally import Tally
from nextgram.runtime.errors import UserError
from nextgram.runtime.progress import progress
from nextgram.storage import parquet
from nextgram.storage.arrays import Array
from nextgram.storage.disk import content_hash
from nextgram.storage.layout import SPLITS
from nextgram.storage.settings import Settings
from nextgram.storage.stamps import Lineage, Stamp

PART = 1 << 21  # bytes
SHUFFLE_SEED = 123
# Of each row: its bytes' place in the spool, whether it begins a document, and where it came from.
ROW_FACTS = np.dtype([(name, np.int64) for name in ("at", "size", "first", "file", "line")])


def _spool(
    found: Iterable[tuple[int, documents.Row]], spool: BinaryIO, dedupe: bool, tally: Tally
) -> Array:
    """Write every row's bytes. Gives the ROW_FACTS of those that are to be kept."""
    facts, digests, at = array("q"), bytearray(), 0
    with progress(None, "Reading", unit="B", unit_scale=True) as bar:
        shown = 0
        for file, (content, first, line) in found:
            size = spool.write(encoded := content.encode())
            facts.extend((at, size, first, file, line))
            at += size
            if at - shown > PART:
                bar.update(at - shown)
                shown = at
            if dedupe and first:
                digests += hashlib.blake2b(encoded, digest_size=16).digest()
            elif dedupe:
                digests[-16:] = hashlib.blake2b(digests[-16:] + encoded, digest_size=16).digest()
        bar.update(at - shown)
    rows = np.frombuffer(facts, ROW_FACTS)
    if not dedupe:
        return rows
    keep = np.zeros(len(digests) // 16, bool)
    keep[np.unique(np.frombuffer(digests, "V16"), return_index=True)[1]] = True
    tally.drop("duplicate documents", count=int(np.count_nonzero(~keep)))
    return rows[keep[_document_of(rows)]]


def _document_of(rows: Array) -> Array:
    return np.cumsum(rows["first"]) - 1


def _shuffled(rows: Array) -> Array:
    """The documents in a random order. RandomState draws the same in every version of NumPy."""
    document = _document_of(rows)
    new_place = np.random.RandomState(SHUFFLE_SEED).permutation(document[-1] + 1)
    return rows[np.argsort(new_place[document], kind="stable")]


def _read(spool: BinaryIO, rows: Array) -> bytes:
    """The bytes of these rows. Those that follow each other in the spool are read at once."""
    starts, ends = rows["at"], rows["at"] + rows["size"]
    jumps = np.flatnonzero(starts[1:] != ends[:-1])
    run_starts, run_ends = starts[np.append(0, jumps + 1)], ends[np.append(jumps, -1)]
    runs = []
    for start, end in zip(run_starts.tolist(), run_ends.tolist(), strict=True):
        spool.seek(start)
        runs.append(spool.read(end - start))
    return b"".join(runs)


def _cut(rows: Array, spool: BinaryIO, cut: Cut) -> tuple[Array, Array]:
    """The rows before a cut and those after it. A cut inside a document makes two of it."""
    if not cut.end:
        return rows[: cut.row], rows[cut.row :]
    before, after = rows[: cut.row + 1], rows[cut.row :].copy()
    content = _read(spool, after[:1]).decode()
    passed = len(content[: cut.start].encode())
    before["size"][-1] = len(content[: cut.end].encode())
    after["at"][0] += passed
    after["size"][0] -= passed
    after["line"][0] += content.count("\n", 0, cut.start)
    return before, after if after["size"][0] else after[1:]


def _deal(rows: Array, spool: BinaryIO, files: list[File], cuts: list[Cut]) -> list[Array]:
    """The rows of train, valid and test."""
    if not cuts:
        return np.split(rows, np.searchsorted(_split_of_row(rows, files), [1, 2]))
    rest, test = _cut(rows, spool, cuts[1])
    train, valid = _cut(rest, spool, cuts[0])
    valid["first"][:1] = test["first"][:1] = True
    return [train, valid, test]


def _split_of_row(rows: Array, files: list[File]) -> Array:
    """For each row, the number of the split that its file names. Train's if it names none."""
    return np.array([SPLITS.index(file.split or "train") for file in files], np.uint8)[rows["file"]]


def _parts(rows: Array) -> Iterator[Array]:
    ends, start = np.cumsum(rows["size"]), 0
    while start < len(rows):
        stop = int(np.searchsorted(ends, ends[start] - rows["size"][start] + PART)) + 1
        yield rows[start:stop]
        start = stop


def _lineage(rows: Array, spool: BinaryIO, files: list[File], cuts: list[Cut]) -> Lineage:
    """Fingerprints of the documents, and of where they are split."""
    spool.seek(0)
    content = hashlib.file_digest(spool, "sha256")  # type: ignore[call-overload]
    for name in ("at", "size", "first"):
        content.update(rows[name].astype("<i8").data)
    split = hashlib.sha256(_split_of_row(rows, files).tobytes() + repr(cuts).encode())
    return Lineage(text=content.hexdigest()[:12], split=split.hexdigest()[:12])


def _table(rows: Array, spool: BinaryIO, names: pa.Array, split: str, document: int) -> pa.Table:
    """These rows as they are stored. `document` is the number of the next one to begin."""
    offsets = np.append(0, np.cumsum(rows["size"])).astype(np.int32)
    texts = pa.StringArray.from_buffers(
        len(rows), pa.py_buffer(offsets), pa.py_buffer(_read(spool, rows))
    )
    columns = {
        "document": document + _document_of(rows),
        "split": pa.repeat(split, len(rows)),
        "text": texts,
        "first": rows["first"] == 1,
        "file": names.take(rows["file"]),
        "line": rows["line"],
    }
    return pa.table(columns, schema=text.SCHEMA)


def _write(
    dealt: list[Array], spool: BinaryIO, files: list[File], folder: Path, lineage: Lineage
) -> dict[str, text.SplitSize]:
    names = pa.array([file.name for file in files], pa.string())
    splits = dict.fromkeys(SPLITS, text.SplitSize(documents=0, bytes=0, parts=(0, 0)))
    number = document = 0
    with progress(None, "Writing", total=sum(map(len, dealt))) as bar:
        for split, rows in zip(SPLITS, dealt, strict=True):
            first_part, first_document = number, document
            for part in _parts(rows):
                parquet.write_table(
                    parquet.part(folder, number),
                    _table(part, spool, names, split, document),
                    Stamp("text", lineage),
                    use_dictionary=["split", "file"],
                    write_statistics=["document", "split", "first", "line"],
                )
                number, document = number + 1, document + int(part["first"].sum())
                bar.update(len(part))
            if len(rows):
                splits[split] = text.SplitSize(
                    documents=document - first_document,
                    bytes=int(rows["size"].sum()),
                    parts=(first_part, number),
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
    tally = Tally()
    files = list_files(source, corpus, scratch, tally)
    own_split = any(each.split for each in files)
    with (scratch / "spool").open("wb") as file:
        rows = _spool(documents.read_all(files, corpus, params, tally), file, params.dedupe, tally)
    # Without a buffer, since a shuffled split reads a few bytes here and there.
    with (scratch / "spool").open("rb", buffering=0) as spool:
        if not len(rows) or files[rows["file"][0]].split not in (None, "train"):
            raise UserError(
                " ".join([f"{source} has no text to train on.", *tally.sentences()]),
                "Add some, or choose another source.",
            )
        cuts: list[Cut] = []
        if not own_split:
            rows = _shuffled(rows) if corpus.shuffle else rows
            cuts += find_cuts(
                rows["size"],
                rows["first"],
                lambda row: _read(spool, rows[row : row + 1]).decode(),
                shares,
                whole=corpus.shuffle,
            )
        lineage = _lineage(rows, spool, files, cuts)
        splits = _write(_deal(rows, spool, files, cuts), spool, files, folder, lineage)
    settings: Settings = corpus.settings(f"corpora.{folder.name}") | params.settings("clean")
    del settings[f"corpora.{folder.name}.source"]  # a path; the hash stands for its content
    summary = text.TextSummary(
        document=corpus.document,
        join_lines=corpus.join_lines,
        lowercase=params.lowercase,
        own_split=own_split,
        tables=any(format_of(each.name, corpus.format) != "text" for each in files),
        splits=splits,
        dropped=dict(sorted((+tally.dropped).items())),
        mended=dict(sorted(tally.mended.items())),
        places=tally.places,
        settings=settings | shares.settings("split"),
        source_hash=content_hash(Path(corpus.source)),
    )
    parquet.write_summary(folder, text.SCHEMA, Stamp("text summary", lineage), summary)
    return summary
