"""Kernels that turn UTF-8 into the ids of its words, with no Python string for any of them.

They give what `words.py` gives, for those who score millions of words or one sentence at a time.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from nextgram.runtime import kernels
from nextgram.runtime.kernels import prefetch, scratch
from nextgram.storage.arrays import Array

LETTER, SPACE, MARK, DASH, END = range(5)  # kinds of byte: a mark, or two dashes, is a word alone
SHORT = 7  # bytes of a word that its key holds
EMPTY = -1
SPACE_BYTE = ord(" ")
BLOCK = 64  # words whose slots are fetched together


class WordTable(NamedTuple):
    """A hash table of words, with linear probing."""

    slots: Array  # [slots, 2] a word's key and its id, or EMPTY
    text: Array  # the bytes of all words in turn
    starts: Array  # [words + 1] of each in those


def extend(key: int, digest: int, byte: int) -> tuple[int, int]:
    """A word's last SHORT bytes as a number, and a hash of all, once it is a byte longer."""
    return (key & 0xFFFFFFFFFFFF) << 8 | byte, (digest + byte) * 0x2C9277B5 & 0xFFFFFFFF


def home_slot(table: WordTable, digest: int) -> int:
    """Where the search for a word begins."""
    return digest * len(table.slots) >> 32


def find_slot(table: WordTable, text: Any, start: int, stop: int, key: int, slot: int) -> int:
    """The slot that has the word `text[start:stop]`, or else the first empty one."""
    key |= min(stop - start, SHORT + 1) << 8 * SHORT
    while table.slots[slot, 1] != EMPTY:
        if table.slots[slot, 0] == key:
            if stop - start <= SHORT:
                break
            word = table.slots[slot, 1]
            theirs, same = table.starts[word], 0
            if table.starts[word + 1] - theirs == stop - start:
                while start + same < stop and table.text[theirs + same] == text[start + same]:
                    same += 1
            if start + same == stop:
                break
        slot = slot + 1 if slot + 1 < len(table.slots) else 0
    return slot


def find_words(table: WordTable, text: Any, work: Any, count: int) -> None:
    """Look up words whose start, stop, key and hash are in `work` `[4, count]`.

    The last becomes the word's id, or EMPTY. As in `trie.find`, each step is taken for all words.
    """
    starts, stops, keys, found = work[0], work[1], work[2], work[3]
    for word in range(count):
        found[word] = home_slot(table, found[word])
        prefetch(table.slots, found[word])
    for word in range(count):
        is_long = stops[word] - starts[word] > SHORT
        prefetch(table.text, table.starts[max(0, table.slots[found[word], 1]) * is_long])
    for word in range(count):
        slot = find_slot(table, text, starts[word], stops[word], keys[word], found[word])
        found[word] = table.slots[slot, 1]


def fill(table: WordTable) -> None:
    """Put every word into its slot."""
    for word in range(len(table.starts) - 1):
        start, stop, key, digest = table.starts[word], table.starts[word + 1], 0, 0
        for at in range(start, stop):
            key, digest = extend(key, digest, table.text[at])
        slot = find_slot(table, table.text, start, stop, key, home_slot(table, digest))
        table.slots[slot, 0] = key | min(stop - start, SHORT + 1) << 8 * SHORT
        table.slots[slot, 1] = word


def word_table(words: Sequence[bytes], fast: bool) -> WordTable:
    """The table of some distinct words, whose ids are their positions."""
    starts = np.zeros(len(words) + 1, np.int64)
    np.cumsum(np.fromiter(map(len, words), np.int64, len(words)), out=starts[1:])
    slots = np.full((2 * len(words) + 1, 2), EMPTY, np.int64)
    table = WordTable(slots, np.frombuffer(b"".join(words), np.uint8), starts)
    kernels.call(fill, table, fast=fast)
    return table


def encode(
    table: WordTable, kinds: Any, text: Any, ids: Any, byte_log_probs: Any, spelling: Any
) -> int:
    """Fill `ids`, and give their number, for documents between bytes of the kind END.

    Each END is end-of-text. Unless `spelling` `[documents]` is empty, it gets the sum of
    `byte_log_probs` over each document's unknown words, with a space after each.
    """
    eot, work = len(table.starts) - 1, scratch(6, BLOCK)
    starts, stops, keys, found = work[0], work[1], work[2], work[3]
    numbers, documents = work[4], work[5]
    at, count, document = 0, 0, -1
    while at < len(text):
        words = 0
        while at < len(text) and words < BLOCK:
            kind, start, key, digest = kinds[text[at]], at, 0, 0
            if kind in (SPACE, END):
                ids[count] = eot
                at, count, document = at + 1, count + (kind == END), document + (kind == END)
                continue
            if kind == MARK or (kind == DASH and text[at + 1] == text[at]):
                for _ in range(1 if kind == MARK else 2):
                    key, digest = extend(key, digest, text[at])
                    at += 1
            else:
                while kind == LETTER or (kind == DASH and text[at + 1] != text[at]):
                    key, digest = extend(key, digest, text[at])
                    at += 1
                    kind = kinds[text[at]]
            starts[words], stops[words], keys[words], numbers[words] = start, at, key, count
            found[words], documents[words] = digest, document
            words, count = words + 1, count + 1

        find_words(table, text, work, words)
        for word in range(words):
            ids[numbers[word]] = eot + 1 if found[word] == EMPTY else found[word]
            if documents[word] < len(spelling) and found[word] == EMPTY:
                log_prob = spelling[documents[word]]
                for letter in range(starts[word], stops[word]):
                    log_prob += byte_log_probs[text[letter]]
                spelling[documents[word]] = log_prob + byte_log_probs[SPACE_BYTE]
    return count
