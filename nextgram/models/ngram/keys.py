"""Grouping and finding n-grams of any length with 64-bit integers.

Number the distinct contexts of one length. A context one token longer, or an n-gram, is then a pair
(that number, a token), and the pair fits one integer. Sorting those numbers the next length.
"""

import numpy as np

from nextgram.storage.arrays import Array


def pack(numbers: Array, tokens: Array, vocabulary: int) -> Array:
    keys = np.multiply(numbers, vocabulary, dtype=np.int64)
    keys += tokens
    return keys


def sort(keys: Array) -> tuple[Array, Array]:
    """The keys in order, and where each came from. Equal keys keep their order."""
    bits = len(keys).bit_length()
    if int(keys.max(initial=0)).bit_length() + bits > 63:
        order = np.argsort(keys, kind="stable")
        return keys[order], order
    # Sorting values is several times as fast as argsort, so carry each place in spare bits.
    tagged = np.left_shift(keys, bits, dtype=np.int64)
    tagged |= np.arange(len(keys))
    tagged.sort()
    order = tagged & ((1 << bits) - 1)
    tagged >>= bits
    return tagged, order


def run_starts(ordered: Array) -> Array:
    """True at the first of each run of equal values."""
    starts = np.ones(len(ordered), bool)
    np.not_equal(ordered[1:], ordered[:-1], out=starts[1:])
    return starts


def number_runs(starts: Array) -> Array:
    """For each place, the number of the run that it lies in."""
    numbers = starts.astype(np.int32)
    numbers[:1] = 0
    return numbers.cumsum(out=numbers)


def find(table: Array, keys: Array) -> Array:
    """Each key's place in a sorted table, or -1. Keys nearly in order are found fastest."""
    if not len(table):
        return np.full(len(keys), -1)
    places = table.searchsorted(keys)
    np.putmask(places, table.take(places, mode="clip") != keys, -1)
    return places
