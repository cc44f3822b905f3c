"""Grouping and finding n-grams of any length with 64-bit integers.

Number the distinct contexts of one length. A context one token longer, or an n-gram, is then a pair
(that number, a token), and the pair fits one integer, its key. Sorting those keys numbers the next
length. So NumPy sorts and searches plain integers, where a textbook would hash tuples.
"""

from bisect import bisect_left
from typing import NamedTuple

import numpy as np

from nextgram.storage.arrays import Array

KEY_BITS = 63  # of an int64 that is not negative
MISSING = -1  # the place of a key that a table lacks
WORTH_HASHING = 3  # a table may be this many times as long as the keys that are looked up in it
SPARE_BITS = 2  # which make 4 to 8 slots for each key


class Sorted(NamedTuple):
    """Keys in rising order."""

    keys: Array
    origins: Array  # the place that each key had before


def pack(numbers: Array, tokens: Array, vocabulary: int) -> Array:
    """A key for each pair. Keys sort by number and then token."""
    keys = np.multiply(numbers, vocabulary, dtype=np.int64)
    keys += tokens
    return keys


def sort(keys: Array) -> Sorted:
    """Sort stably: equal keys keep their order."""
    place_bits = len(keys).bit_length()
    if int(keys.max(initial=0)).bit_length() + place_bits > KEY_BITS:
        origins = np.argsort(keys, kind="stable")
        return Sorted(keys[origins], origins)
    # Sorting values is several times as fast as argsort, so carry each place in spare low bits.
    tagged = np.left_shift(keys, place_bits, dtype=np.int64)
    tagged |= np.arange(len(keys))
    tagged.sort()
    origins = tagged & ((1 << place_bits) - 1)
    tagged >>= place_bits
    return Sorted(tagged, origins)


def run_starts(ordered: Array) -> Array:
    """True at the first of each run of equal values: 4 4 7 9 9 gives T F T T F."""
    starts = np.ones(len(ordered), bool)
    np.not_equal(ordered[1:], ordered[:-1], out=starts[1:])
    return starts


def number_runs(starts: Array) -> Array:
    """For each place, the number of the run that it lies in: T F T T F gives 0 0 1 2 2."""
    numbers = starts.astype(np.int32)
    numbers[:1] = 0
    return numbers.cumsum(out=numbers)


def find_one(table: Array, key: int) -> int:
    """A key's place in a sorted table, or MISSING."""
    place = bisect_left(table.data, key)
    return place if place < len(table) and table.item(place) == key else MISSING


def find(table: Array, keys: Array) -> Array:
    """Each key's place in a sorted table, or MISSING. Keys nearly in order are found fastest."""
    if not len(table):
        return np.full(len(keys), MISSING)
    if len(keys) * WORTH_HASHING < len(table):
        return _by_bisection(table, keys)
    return _by_hashing(table, keys)


def _by_bisection(table: Array, keys: Array) -> Array:
    places = table.searchsorted(keys)
    np.putmask(places, table.take(places, mode="clip") != keys, MISSING)
    return places


def _by_hashing(table: Array, keys: Array) -> Array:
    """A hash table finds a key in one step where bisection takes twenty, but must be built first.

    Each slot holds one place. The few keys whose slot another has taken are left to bisection.
    """
    bits = len(table).bit_length() + SPARE_BITS
    slots = np.full(1 << bits, MISSING, np.int32)
    slots[_hash(table, bits)] = np.arange(len(table), dtype=np.int32)
    places = slots.take(_hash(keys, bits)).astype(np.intp)
    collided = np.flatnonzero((table.take(places) != keys) & (places != MISSING))
    places[collided] = _by_bisection(table, keys.take(collided))
    return places


def _hash(keys: Array, bits: int) -> Array:
    """Fibonacci hashing (Knuth): the top bits of the key times 2 ** 64 over the golden ratio."""
    hashes = keys.view(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    hashes >>= np.uint64(64 - bits)
    return hashes.view(np.int64)
