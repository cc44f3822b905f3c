"""Measures of generated text: how varied it is, how much it recites, and its made-up words."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise

import pyarrow as pa
import pyarrow.compute as pc

from nextgram.corpus.text import CleanText
from nextgram.generation.generated_text import Sample
from nextgram.runtime.tasks import threaded
from nextgram.storage.stamps import Record
from nextgram.tokens.letters import WORD
from nextgram.tokens.tokenizer import UNKNOWN

LONGEST_SEARCH = 4000  # characters of a pattern; a much longer one is slow


class Readability(Record):
    """Shares among one model's samples. Each is 0 if nothing was generated."""

    distinct: float  # of the pairs of neighbouring tokens, those that are different
    copied: float  # of the tokens, those in copied spans
    unseen_words: float  # of the words, those that train lacks


def generated_words(sample: Sample) -> list[str]:
    """The words that the model wrote or finished, less one that `max_tokens` may have cut short."""
    prompt_length = len(sample.text) - len("".join(sample.pieces))
    ended = len(sample.tokens) > len(sample.pieces)  # end-of-text adds no piece
    return [
        word[0]
        for word in WORD.finditer(sample.text.replace(UNKNOWN, " " * len(UNKNOWN)))
        if word.end() > prompt_length and (ended or word.end() < len(sample.text))
    ]


def _that_may_hold(texts: pa.ChunkedArray, words: set[str]) -> pa.ChunkedArray:
    """Those of the texts in which a quick search finds one of the words; all, for many words."""
    any_word = "|".join(words)  # which have no character that a pattern treats specially
    if len(any_word) > LONGEST_SEARCH:
        return texts
    pattern = f"(?:^|[^A-Za-z])(?:{any_word})(?:$|[^A-Za-z])"
    return texts.filter(pc.match_substring_regex(texts, pattern))


def _lacking(words: Iterable[str], text: CleanText) -> set[str]:
    """Those of the words that the train split does not have."""
    lacking = set(words)

    def words_in(number: int) -> set[str]:
        """Some of a part's words, among them all that are still lacking."""
        rows = _that_may_hold(text.read_part(number, ["text"])["text"], lacking)
        chunks = _that_may_hold(pc.list_flatten(pc.utf8_split_whitespace(rows)), lacking)
        return set(WORD.findall(" ".join(pc.unique(chunks).to_pylist())))

    for known in threaded(words_in, range(*text.summary.splits["train"].parts)):
        lacking = lacking - known  # a new set, since other threads may be reading the old one
        if not lacking:
            break
    return lacking


def _share(count: int, total: int) -> float:
    return count / total if total else 0.0


def measure(samples: Mapping[str, Sequence[Sample]], text: CleanText) -> dict[str, Readability]:
    """The measures of each model's samples, in one pass over the training text."""
    words = {
        name: [word for each in own for word in generated_words(each)]
        for name, own in samples.items()
    }
    lacking = _lacking((word for own in words.values() for word in own), text)
    measures = {}
    for name, own in samples.items():
        pairs = [pair for each in own for pair in pairwise(each.tokens)]
        copied = [flag for each in own for flag in each.copied]
        unseen = [word for word in words[name] if word in lacking]
        measures[name] = Readability(
            distinct=_share(len(set(pairs)), len(pairs)),
            copied=_share(copied.count(True), len(copied)),
            unseen_words=_share(len(unseen), len(words[name])),
        )
    return measures
