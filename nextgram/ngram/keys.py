"""Grouping and finding n-grams of any length with 64-bit integers.

Number the distinct contexts of one length. A context one token longer, or an n-gram, is then a pair
(that number, a token), and the pair fits one integer. Sorting those numbers the next length.
"""

import numpy as np

from nextgram.base.arrays import Array


def pack(numbers: Array, tokens: Array, vocabulary: int) -> Array:
    keys = np.multiply(numbers, vocabulary, dtype=np.int64)
    keys += tokens
    return keys


def sort(keys: Array) -> tuple[Array, Array]:
    """The keys in order, and where each came from."""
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


def group(keys: Array) -> tuple[Array, Array]:
    """Number the distinct keys in order. Gives each key's number, and one place for each number."""
    ordered, order = sort(keys)
    starts = run_starts(ordered)
    numbers = np.empty(len(keys), np.int64)
    numbers[order] = np.cumsum(starts) - 1
    return numbers, order.compress(starts)


def find(table: Array, keys: Array) -> tuple[Array, Array]:
    """Which of the keys a sorted table has, and their places in it."""
    if not len(table):
        return np.empty(0, np.int64), np.empty(0, np.int64)
    ordered, order = sort(keys)  # searches in order stay in the processor's cache
    places = table.searchsorted(ordered)
    found = table.take(places, mode="clip") == ordered
    return order.compress(found), places.compress(found)
