"""Reading text that is no part of a corpus, just as the corpus was read."""

import os
import shutil
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np

from nextgram.corpus import documents
from nextgram.corpus.file import File
from nextgram.corpus.formats import FORMATS
from nextgram.corpus.listing import list_files
from nextgram.corpus.params import CleanParams, CorpusParams
from nextgram.corpus.survey import apparent_format
from nextgram.corpus.tally import Tally
from nextgram.runtime.errors import UserError, note
from nextgram.runtime.machine import SCRATCH
from nextgram.storage.arrays import Array
from nextgram.storage.settings import Settings
from nextgram.tokens.tokenizer import Tokenizer, scored_size


def reading_settings(source: Path, corpus: CorpusParams, options: Settings) -> CorpusParams:
    """The corpus's settings with the user's `options`, less those that suit its own files alone."""
    settings = corpus.model_dump() | {"include": None, "own_split": False}
    # That the corpus was a web page under another ending does not make this file one.
    known_by_content = corpus.format in FORMATS and FORMATS[corpus.format].opening
    if known_by_content and source.is_file():
        settings["format"] = apparent_format(
            File(source, source.name, str(source)), corpus.encoding
        )
    return CorpusParams.parse(settings | options, "the text")


def _rows(
    source: Path, corpus: CorpusParams, clean: CleanParams, root: Path
) -> Iterator[documents.Row]:
    tally = Tally()
    scratch = root / SCRATCH / f"score-{os.getpid()}"  # made only if there is an archive to unpack
    try:
        files = list_files(source, corpus, scratch, tally)
        yield from (row for _, row in documents.read_all(files, corpus, clean, tally))
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
    for sentence in tally.sentences():
        note(sentence)


def read_sequence(
    source: Path, corpus: CorpusParams, clean: CleanParams, tokenizer: Tokenizer, root: Path
) -> tuple[Array, int]:
    """The sequence of the text's documents, and the bytes that bits per byte divides by."""
    # The tokenizer remembers how the corpus was read, even if params.yaml has changed since.
    style = tokenizer.style
    corpus = corpus.model_copy(update={"document": style.document, "join_lines": style.join_lines})
    rows = _rows(source, corpus, clean.model_copy(update={"lowercase": style.lowercase}), root)
    stretches, size = [], 0
    while batch := list(islice(rows, 1024)):
        ids, lengths = tokenizer.encode_rows(style.spaced((r.text, r.first) for r in batch))
        firsts = np.array([row.first for row in batch])
        stretches.append(np.insert(ids, (np.cumsum(lengths) - lengths)[firsts], tokenizer.eot))
        size += scored_size(sum(len(row.text.encode()) for row in batch), int(firsts.sum()))
    if not stretches:
        raise UserError(f"{source} has no text to score.", "Choose a file that has some.")
    return np.concatenate([*stretches, [tokenizer.eot]]), size
