"""What a text copies from the training text: runs of at least SPAN tokens within one document."""

from collections.abc import Sequence

import numpy as np

from nextgram.base.arrays import Array
from nextgram.base.artifact import Json
from nextgram.base.progress import progress
from nextgram.base.tasks import threaded
from nextgram.phrases.index import TOKENS, PhraseIndex

SPAN = 8
CANDIDATES = 256  # occurrences of a span's first tokens that are followed to find the longest
BLOCK = 1 << 20


def copied_spans(index: PhraseIndex, ids: Sequence[int], first_new: int) -> list[Json]:
    """The spans of a sample that reach past its prompt, each with a place where it stands."""
    spans: list[Json] = []
    start = max(0, first_new - SPAN + 1)
    while start + SPAN <= len(ids):
        offset, found = next(index.matches(ids[start : start + SPAN]), (0, np.empty(0, int)))
        places, length = np.sort(found[:CANDIDATES]).astype(np.int64) + offset, SPAN
        if len(places):
            # The training text ends with end-of-text, which no sample has, so this stays inside.
            while start + length < len(ids):
                going = places[index.tokens[places + length] == ids[start + length]]
                if not len(going):
                    break
                places, length = going, length + 1
            spans.append({"start": start, "stop": start + length, **index.place(int(places[0]))})
        start += length - SPAN + 1  # the first run of SPAN tokens that is not yet accounted for
    return spans


def _hashes(ids: Array) -> Array:
    """A 64-bit hash of each run of SPAN ids, built up from runs of 1, 2 and 4."""
    hashes = ids.astype(np.uint64)
    for reach in (1, 2, 4):
        hashes += np.uint64(reach)
        mixed = hashes * np.uint64(0x9E3779B97F4A7C15)
        mixed ^= mixed >> np.uint64(29)
        mixed *= np.uint64(0xBF58476D1CE4E5B9)
        hashes = mixed[:-reach] + hashes[reach:]
    return hashes * np.uint64(0x9E3779B97F4A7C15)


def _blocks(length: int) -> list[slice]:
    return [slice(start, start + BLOCK + SPAN - 1) for start in range(0, length - SPAN + 1, BLOCK)]


def copied_shares(index: PhraseIndex, sequences: Sequence[Array]) -> list[float]:
    """The share of each held-out sequence's tokens that lie in copied spans.

    That is too many look-ups for the suffix arrays, so the training text streams past the sorted
    hashes of the held-out runs instead.
    """
    runs = np.empty(sum(max(0, len(ids) - SPAN + 1) for ids in sequences), np.uint64)
    # Most training runs are turned away by a table of the hashes' leading bits, with no search.
    bits = (2 * len(runs) + 1).bit_length()
    possible, shift, done = np.zeros(1 << bits, bool), np.uint64(64 - bits), 0
    for hashes in (_hashes(ids[block]) for ids in sequences for block in _blocks(len(ids))):
        runs[done : done + len(hashes)] = hashes
        possible[(hashes >> shift).view(np.int64)] = True
        done += len(hashes)
    runs.sort()
    in_train = np.zeros(len(runs), bool)

    def mark(block: slice) -> None:
        # A map of its own, so that the pages it read leave memory with it.
        hashes = _hashes(np.load(index.folder / TOKENS, mmap_mode="r")[block])
        hashes = np.sort(hashes.compress(possible[(hashes >> shift).view(np.int64)]))
        places = runs.searchsorted(hashes)
        in_train[places.compress(runs.take(places, mode="clip") == hashes)] = True

    train = _blocks(len(index.tokens)) if len(runs) else []
    for _ in progress(threaded(mark, train), "Looking for leaks", total=len(train)):
        pass

    def share(ids: Array) -> float:
        ends = ids == index.tokenizer.eot

        def hits(block: slice) -> Array:
            hashes = _hashes(ids[block])
            order = np.argsort(hashes)
            found = np.empty(len(hashes), bool)
            found[order] = in_train[runs.searchsorted(hashes[order])]
            for step in range(SPAN):
                found &= ~ends[block][step : step + len(found)]
            return found

        starts = np.concatenate([np.empty(0, bool), *threaded(hits, _blocks(len(ids)))])
        covered = np.zeros(len(ids), bool)
        for step in range(SPAN):
            covered[step : step + len(starts)] |= starts
        return float(covered.sum() / max(1, (~ends).sum()))

    return [share(ids) for ids in sequences]
