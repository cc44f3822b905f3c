"""Reading text that is no part of a corpus, just as the corpus was read."""

from itertools import islice
from typing import NamedTuple

import numpy as np

from nextgram.corpus import documents
from nextgram.corpus.params import CleanParams
from nextgram.corpus.source import Source
from nextgram.runtime.errors import UserError
from nextgram.storage.arrays import Array
from nextgram.tokens.tokenizer import Tokenizer, scored_size


class NewText(NamedTuple):
    """A whole text, ready for a model."""

    sequence: Array  # end-of-text, document, end-of-text, ..., document, end-of-text
    size: int  # the bytes that bits per byte divides by
    spelling: float  # the log probability of the letters of unknown words, if asked for


def read_sequence(
    source: Source, clean: CleanParams, tokenizer: Tokenizer, spelling: bool = False
) -> NewText:
    """All of a source's documents as one sequence."""
    # The tokenizer remembers how the corpus was read, even if params.yaml has changed since.
    style = tokenizer.style
    cutting = {"document": style.document, "join_lines": style.join_lines}
    reading = source.reading.model_copy(update=cutting)
    clean = clean.model_copy(update={"lowercase": style.lowercase})
    rows = (row for _, row in documents.read_all(source.files, reading, clean, source.tally))
    stretches, size, spelt = [], 0, 0.0
    while batch := list(islice(rows, 1024)):
        texts = style.spaced((row.text, row.first) for row in batch)
        ids, lengths = tokenizer.encode_rows(texts)
        firsts = np.array([row.first for row in batch])
        stretches.append(np.insert(ids, (np.cumsum(lengths) - lengths)[firsts], tokenizer.eot))
        size += scored_size(sum(len(row.text.encode()) for row in batch), int(firsts.sum()))
        if spelling:
            spelt += float(tokenizer.spelling_log_probs(texts).sum())
    if not stretches:
        raise UserError(f"{source.shown} has no text to score.", "Choose a file that has some.")
    return NewText(np.concatenate([*stretches, [tokenizer.eot]]), size, spelt)
