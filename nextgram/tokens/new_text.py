"""Reading text that is no part of a corpus, just as the corpus was read."""

from collections import Counter
from itertools import chain, islice
from pathlib import Path

import numpy as np

from nextgram.corpus import documents
from nextgram.corpus.files import list_files
from nextgram.corpus.params import CleanParams, CorpusParams
from nextgram.runtime.errors import UserError, note
from nextgram.storage.arrays import Array
from nextgram.tokens.tokenizer import Tokenizer


def read_sequence(
    source: Path, corpus: CorpusParams, clean: CleanParams, tokenizer: Tokenizer
) -> tuple[Array, int]:
    """The sequence of the text's documents, and the bytes that bits per byte divides by."""
    # The tokenizer remembers how the corpus was read, even if params.yaml has changed since.
    corpus = corpus.model_copy(update={"document": tokenizer.style.document, "own_split": False})
    clean = clean.model_copy(update={"lowercase": tokenizer.style.lowercase})
    dropped: Counter[str] = Counter()
    rows = chain.from_iterable(
        documents.read(file, corpus, clean, dropped) for file in list_files(source, corpus, dropped)
    )
    stretches, size = [], 0
    while batch := list(islice(rows, 1024)):
        ids, lengths = tokenizer.encode_rows(
            tokenizer.style.spaced((r.text, r.first) for r in batch)
        )
        firsts = np.array([row.first for row in batch])
        stretches.append(np.insert(ids, (np.cumsum(lengths) - lengths)[firsts], tokenizer.eot))
        size += sum(len(row.text.encode()) for row in batch) + int(np.count_nonzero(firsts))
    if not stretches:
        raise UserError(f"{source} has no text to score.", "Choose a file that has some.")
    for what, count in (+dropped).items():
        note(f"Dropped {what}: {count:,}.")
    return np.concatenate([*stretches, [tokenizer.eot]]), size
