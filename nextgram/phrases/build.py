"""Building the phrase index: the training tokens, and a suffix array for each chunk of them."""

import math
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa

from nextgram.corpus.text import CleanText
from nextgram.phrases import index
from nextgram.runtime.tasks import Runner
from nextgram.storage import parquet
from nextgram.storage.arrays import Array, map_npy, to_arrow, to_numpy, write_npy_header
from nextgram.storage.stamps import Stamp, write_json
from nextgram.tokens.stream import Stream
from nextgram.tokens.tokenizer import Tokenizer

CHUNK = 1 << 22  # tokens


def _sort_suffixes(folder: Path, chunk: int, number: int) -> None:
    from pydivsufsort import divsufsort

    tokens = map_npy(folder / index.TOKENS)[number * chunk : (number + 1) * chunk]
    # divsufsort sorts bytes. Big-endian bytes sort as their ids do, and leading zeros can go.
    width = max(1, (int(tokens.max()).bit_length() + 7) // 8)
    digits = tokens.astype(">u4").view(np.uint8).reshape(-1, 4)[:, -width:]
    starts, inside = np.divmod(divsufsort(digits.flatten()), width)
    suffixes = starts[inside == 0]
    with index.suffixes_path(folder, number).open("wb") as file:
        write_npy_header(file, suffixes.dtype, len(suffixes))
        file.write(suffixes.data)


def _each_line(rows: pa.Table, positions: Array, tokenizer: Tokenizer) -> tuple[pa.Table, Array]:
    """A location for every line. Words keep no line ends, so those cannot be counted later."""
    import pyarrow.compute as pc

    lines = pc.split_pattern(rows["text"].combine_chunks(), "\n")
    row = to_numpy(pc.list_parent_indices(lines))
    first = to_numpy(lines.offsets)[row]
    _, lengths = tokenizer.encode_rows(lines.flatten().to_pylist())
    before = np.cumsum(lengths) - lengths
    numbers = to_numpy(rows["line"])[row] + np.arange(len(row)) - first
    locations = rows.select(["document", "file"]).take(row).append_column("line", to_arrow(numbers))
    return locations, positions[row] + before - before[first]


def build_index(train: Stream, text_folder: Path, folder: Path, run: Runner) -> None:
    """Write the index of the train split into `folder`."""
    lineage, length = train.tokenizer.lineage, train.length
    text = CleanText(text_folder, lineage)
    folder.mkdir(parents=True, exist_ok=True)
    # A line end inside a table's cell says nothing about the lines of the file.
    style = train.tokenizer.style
    lines = (style.document == "file" or not style.join_lines) and not text.summary.tables
    by_line = lines and train.tokenizer.unknown is not None
    columns = ["document", "file", "line", "text"] if by_line else ["document", "file", "line"]
    sources = text.read_split("train", columns)
    done = 0
    part_starts: list[int] = []
    with (folder / index.TOKENS).open("wb") as file:
        write_npy_header(file, np.dtype(train.tokenizer.dtype), length)
        for ids, row_starts in train.parts():
            file.write(ids.data)
            if len(row_starts):
                locations, positions = next(sources), done + row_starts
                if by_line:
                    locations, positions = _each_line(locations, positions, train.tokenizer)
                locations = locations.append_column("position", to_arrow(positions))
                path = parquet.part(folder / index.PLACES, len(part_starts))
                parquet.write_table(path, locations, Stamp("places", lineage))
                part_starts.append(done + int(row_starts[0]))
            done += len(ids)
    chunks = range(math.ceil(length / CHUNK))
    run(partial(_sort_suffixes, folder.resolve(), CHUNK), chunks, "Indexing")
    summary = index.IndexSummary(tokens=length, stretch=CHUNK, places=part_starts, lines=lines)
    write_json(folder / index.SUMMARY, Stamp("index", lineage).header(summary))
