"""Building the phrase index: the training tokens, and a suffix array for each stretch of them."""

from functools import partial
from pathlib import Path

import numpy as np

from nextgram.base import artifact
from nextgram.base.arrays import to_arrow, write_npy_header
from nextgram.base.tasks import Runner
from nextgram.corpus import text
from nextgram.phrases import index
from nextgram.tokens.stream import Stream

STRETCH = 1 << 22  # tokens


def _sort_suffixes(folder: Path, stretch: int, number: int) -> None:
    from pydivsufsort import divsufsort

    tokens = np.load(folder / index.TOKENS, mmap_mode="r")[
        number * stretch : (number + 1) * stretch
    ]
    # divsufsort sorts bytes. Big-endian bytes sort as their ids do, and leading zeros can go.
    width = max(1, (int(tokens.max()).bit_length() + 7) // 8)
    digits = tokens.astype(">u4").view(np.uint8).reshape(-1, 4)[:, -width:]
    starts, inside = np.divmod(divsufsort(digits.flatten()), width)
    suffixes = starts[inside == 0]
    with index.suffixes_path(folder, number).open("wb") as file:
        write_npy_header(file, suffixes.dtype, len(suffixes))
        file.write(suffixes.data)


def build_index(train: Stream, text_folder: Path, folder: Path, run: Runner) -> None:
    fingerprint, length = train.tokenizer.fingerprint, train.length
    folder.mkdir(parents=True, exist_ok=True)
    sources = text.read_split(text_folder, "train", ["document", "file", "line"])
    done = 0
    part_starts: list[int] = []
    with (folder / index.TOKENS).open("wb") as file:
        write_npy_header(file, np.dtype(train.tokenizer.dtype), length)
        for ids, row_starts in train.parts():
            file.write(ids.data)
            if len(row_starts):
                places = next(sources).append_column("position", to_arrow(done + row_starts))
                path = artifact.part(folder / index.PLACES, len(part_starts))
                artifact.write_table(path, places, artifact.stamp("places", fingerprint))
                part_starts.append(done + int(row_starts[0]))
            done += len(ids)
    stretches = range(-(-length // STRETCH))
    run(partial(_sort_suffixes, folder.resolve(), STRETCH), stretches, "Indexing")
    summary = artifact.stamp(
        "index", fingerprint, tokens=length, stretch=STRETCH, places=part_starts
    )
    artifact.write_json(folder / index.SUMMARY, summary)
