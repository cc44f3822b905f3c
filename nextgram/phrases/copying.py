"""What a text copies from the training text: runs of at least SPAN tokens within one document."""

from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from nextgram.storage.arrays import Array
from nextgram.storage.artifact import Json
from nextgram.runtime.progress import progress
from nextgram.runtime.tasks import threaded
from nextgram.phrases.index import PhraseIndex

SPAN = 8
AHEAD = 32  # tokens by which the place that matches longest is chosen
BLOCK = 1 << 20


def copied_spans(
    index: PhraseIndex, samples: Sequence[list[int]], first_new: int
) -> list[list[Json]]:
    """Each sample's spans that reach past its prompt, with a place where each stands."""
    skipped, gap = max(0, first_new - SPAN + 1), -2  # the gap matches nothing
    joined = np.concatenate([[*ids[skipped:], gap] for ids in samples])
    phrases = sliding_window_view(np.append(joined, [gap] * (AHEAD - 1)), AHEAD)
    batches = np.array_split(phrases, -(-len(phrases) // 20_000))
    positions = np.concatenate([index.longest(batch, SPAN) for batch in batches])

    found: list[list[Json]] = []
    for ids in samples:
        size = len(ids[skipped:]) + 1
        own, positions = positions[:size], positions[size:]
        found.append([])
        covered = 0
        for start in (np.flatnonzero(own >= 0) + skipped).tolist():
            if start + SPAN > covered:
                position = int(own[start - skipped])
                text = index.tokens()[position : position + len(ids) - start]
                covered = start + int(
                    np.logical_and.accumulate(text == ids[start:][: len(text)]).sum()
                )
                found[-1].append({"start": start, "stop": covered, **index.place(position)})
    return found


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
        hashes = _hashes(index.tokens()[block])
        hashes = np.sort(hashes.compress(possible[(hashes >> shift).view(np.int64)]))
        places = runs.searchsorted(hashes)
        in_train[places.compress(runs.take(places, mode="clip") == hashes)] = True

    train = _blocks(index.facts["tokens"]) if len(runs) else []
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
