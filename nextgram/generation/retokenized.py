"""What a sample copies from train, where the model cuts text otherwise than the corpus does."""

from collections.abc import Sequence

import numpy as np

from nextgram.phrases.copying import Copy, copied_spans, shortest_span
from nextgram.phrases.index import PhraseIndex


def copies_in_text(index: PhraseIndex, pieces: Sequence[str], first_new: int) -> list[Copy]:
    """The copied spans of a text, counted in its `pieces`. Those before `first_new` are given."""
    tokenizer, text = index.tokenizer, "".join(pieces)
    ids = tokenizer.encode(" " * tokenizer.style.prefix_space + text)
    # Where each of the corpus's tokens begins and ends. Word tokens leave out the spaces.
    starts, stops, end = [], [], 0
    for piece in tokenizer.pieces(ids):
        found = text.find(piece.strip(), end)
        starts.append(max(found, end))
        end = end if found < 0 else found + len(piece.strip())
        stops.append(end)

    piece_ends = np.cumsum([0, *map(len, pieces)])  # [pieces + 1]
    given = int(np.searchsorted(stops, piece_ends[first_new], "right"))
    (copies,) = copied_spans(index, [ids], given, shortest_span(index))
    return [
        Copy(
            int(piece_ends.searchsorted(starts[start], "right")) - 1,
            int(piece_ends.searchsorted(stops[stop - 1])),
            location,
        )
        for start, stop, location in copies
    ]
