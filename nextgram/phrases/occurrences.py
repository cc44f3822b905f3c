"""Where a phrase stands in the training text."""

from bisect import bisect_left
from collections.abc import Sequence
from itertools import product

import numpy as np

from nextgram.phrases.index import Location, PhraseIndex
from nextgram.runtime.errors import UserError
from nextgram.storage.arrays import Array
from nextgram.storage.stamps import Record
from nextgram.tokens.tokenized import phrase_forms
from nextgram.tokens.tokenizer import CORPUS_UNKNOWN

AROUND = 8  # tokens shown on each side of a phrase; pages add up to as many to finish a word
# What a keyboard types, and the ways in which books print it.
LOOK_ALIKES = (("'", "’"), ('"', "“", "”"), ("--", "—", "–"), ("...", "…"))


class Occurrence(Location):
    """One occurrence, with the words around it."""

    position: int  # in the training sequence
    text: str
    match: tuple[int, int]  # where in `text` the phrase begins and ends


class Occurrences(Record):
    """How often a phrase occurs, and its first occurrences."""

    count: int
    ids: list[list[int]]  # the forms that were looked for
    places: list[Occurrence]
    spelling: str | None  # if it never occurs: a spelling of it that does


class ContextOccurrence(Occurrence):
    """One occurrence of a context, and the token that follows it there."""

    next_id: int
    next_token: str


class ContextOccurrences(Record):
    """The longest end of a context that train has, and its first occurrences."""

    ids: list[int]  # none if train lacks even the last token
    tokens: list[str]
    count: int
    places: list[ContextOccurrence]
    exact_lines: bool  # or each line is the first of its paragraph or row


def _inside_a_word(pieces: list[str], cut: int) -> bool:
    if not 0 < cut < len(pieces):
        return False
    return not (pieces[cut - 1][-1:].isspace() or pieces[cut][:1].isspace())


def _occurrence(index: PhraseIndex, position: int, length: int, whole_words: bool) -> Occurrence:
    start = max(0, position - 2 * AROUND)
    ids, at = index.tokens()[start : position + length + 2 * AROUND], position - start
    ends = np.flatnonzero(ids == index.tokenizer.eot)  # show nothing of other documents
    first = max(ends[ends < at], default=-1) + 1
    stop = min(ends[ends > at], default=len(ids))
    pieces, at = index.tokenizer.pieces(ids[first:stop].tolist()), at - first
    begin, end = max(0, at - AROUND), at + length + AROUND
    while whole_words and _inside_a_word(pieces, begin):
        begin -= 1
    while whole_words and _inside_a_word(pieces, end):
        end += 1
    before = "".join(pieces[begin:at]).lstrip("\ufffd")  # less half a character
    match = "".join(pieces[at : at + length])
    after = "".join(pieces[at + length : end]).rstrip("\ufffd")
    return Occurrence(
        **index.location(position, length).model_dump(),
        position=position,
        text=before + match + after,
        match=(len(before), len(before) + len(match)),
    )


def other_spellings(phrase: str) -> list[str]:
    """The phrase with other quotes, dashes and dots, and in other letter case."""
    spellings = [phrase]
    for group in LOOK_ALIKES:
        swaps = [(old, new) for old, new in product(group, group) if old in phrase and old != new]
        spellings += [each.replace(old, new) for each in spellings for old, new in swaps]
    spellings += [each.replace('"', "“", 1).replace('"', "”") for each in spellings]
    cases = (str, str.lower, str.capitalize, str.title, str.upper)
    return list(dict.fromkeys(case(each) for case in cases for each in spellings))[1:]


def _spelling_that_occurs(index: PhraseIndex, phrase: str) -> str | None:
    tokenizer = index.tokenizer
    for spelling in other_spellings(phrase):
        if tokenizer.unknown_words(tokenizer.clean(spelling)):
            continue
        if any(index.find(ids, 1)[0] for ids in phrase_forms(tokenizer, spelling)):
            return spelling
    return None


def occurrences(index: PhraseIndex, phrase: str, limit: int) -> Occurrences:
    """Count a phrase of whole tokens, with and without a space before it."""
    tokenizer = index.tokenizer
    forms = phrase_forms(tokenizer, phrase)
    count, found = 0, []
    if unknown := tokenizer.unknown_words(tokenizer.clean(phrase)):
        # Rare words were indexed as the unknown word, so the index cannot deny this one.
        if tokenizer.lacks_rare_words and index.find(tokenizer.encode(CORPUS_UNKNOWN), 1)[0]:
            raise UserError(
                f"{unknown[0]!r} is not in the vocabulary, and the index cannot tell rare words "
                "apart.",
                "To search for them, set vocab.min_count to 1 and vocab.max_size to null.",
            )
    else:
        for ids in forms:
            times, positions = index.find(ids, limit)
            count += times
            found += [(position, len(ids)) for position in positions]
    return Occurrences(
        count=count,
        ids=forms,
        places=[_occurrence(index, *each, whole_words=False) for each in sorted(found)[:limit]],
        spelling=None if count else _spelling_that_occurs(index, phrase),
    )


def context_occurrences(
    index: PhraseIndex, context: Sequence[int] | Array, limit: int
) -> ContextOccurrences:
    """Where the longest end of a context stands. For order n, give its last n - 1 ids."""
    tokenizer, ids = index.tokenizer, np.asarray(context, int)
    document_starts = np.flatnonzero(ids == tokenizer.eot)
    phrase: list[int] = ids[document_starts.max(initial=0) :].tolist()
    # If train has an end of the context, it has each shorter one: so search for the first start.
    start = bisect_left(range(len(phrase)), True, key=lambda at: index.find(phrase[at:], 0)[0] > 0)
    phrase = phrase[start:]
    count, positions = index.find(phrase, limit) if phrase else (0, [])
    if phrase == [tokenizer.eot]:  # the last one begins no document
        count -= 1
    hidden = phrase.count(tokenizer.eot)  # it stands before its document, and is not shown
    listed = []
    for position in positions[:count]:
        after = int(index.tokens()[position + len(phrase)])
        found = _occurrence(index, position + hidden, len(phrase) - hidden, whole_words=True)
        listed.append(
            ContextOccurrence(**dict(found), next_id=after, next_token=tokenizer.label(after))
        )
    tokens = [tokenizer.label(token) for token in phrase]
    return ContextOccurrences(
        ids=phrase, tokens=tokens, count=count, places=listed, exact_lines=index.exact_lines
    )
