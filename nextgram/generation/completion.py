"""The likeliest whole words after a text, as a phone's keyboard offers them.

Under a subword tokenizer a word is a path of tokens, and one more that ends it: " cat" is only the
word "cat" if no "alogue" follows. A best-first search follows the likeliest paths, and adds up
those that give the same word. It stops when no open path could change the list.
"""

import codecs
from collections import defaultdict
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

import numpy as np
import regex

from nextgram.generation.sampler import likeliest
from nextgram.models.interface import Model
from nextgram.storage.arrays import Array
from nextgram.tokens.letters import LETTER
from nextgram.tokens.tokenizer import Tokenizer
from nextgram.tokens.words import PUNCTUATION

RUN = rf"(?:{LETTER.pattern}|\p{{N}})+"
WORD = rf"{RUN}(?:['’]{RUN})*+"
LAST_WORD = regex.compile(rf"(?r) ?(?:(?:{RUN}['’])*{RUN}['’]?)?\Z")
OPEN = regex.compile(rf"\s*({WORD}['’]?)?")  # a text that may still become any longer word
GOES_ON = regex.compile(rf"['’]?{RUN}")
CLOSED = regex.compile(rf"\s*({WORD})")

BATCH = 32  # paths that a model reads at once
MOST_ROUNDS = 150  # of one batch each
NEGLIGIBLE = 1e-3  # of a word's probability: paths that could add less are not followed


class Path(NamedTuple):
    """Some tokens after the context."""

    probability: float
    ids: tuple[int, ...]
    text: bytes


def _characters(text: bytes) -> str:
    """The text without a last character that is still unfinished."""
    return codecs.utf_8_decode(text, "replace", False)[0]


@lru_cache(maxsize=4)
def _word_enders(tokenizer: Tokenizer) -> Array:
    """For each id, whether it surely ends the word before it."""
    openings = (_characters(token or b".")[:2] for token in tokenizer.tokens)
    ends = np.array(
        [not OPEN.fullmatch(f"a{text}") and not GOES_ON.match(text) for text in openings]
    )
    ends[tokenizer.eot] = True
    return ends


def _among_tokens(model: Model, prefix: str, limit: int) -> dict[str, float]:
    """Under a word tokenizer, each token is a whole word."""
    tokenizer = model.tokenizer
    marks = PUNCTUATION if tokenizer.name == "word" else ""
    typed = regex.search(rf"(?r)[^\s{marks}]*\Z", prefix)[0]  # type: ignore[index]
    (probabilities,) = model.next_token([tokenizer.context(prefix.removesuffix(typed))])
    if typed:
        start = typed.encode()
        probabilities[: tokenizer.eot] *= [
            (token or b"").startswith(start) for token in tokenizer.tokens[: tokenizer.eot]
        ]
        probabilities /= probabilities[: tokenizer.eot].sum() or 1

    found: dict[str, float] = {}
    for token in np.argsort(-probabilities[: tokenizer.eot], kind="stable").tolist():
        if len(found) == limit or not probabilities[token]:
            break
        if regex.search(RUN, word := tokenizer.label(token)):  # which a comma is not
            found[word] = float(probabilities[token])
    return found


class _Search:
    """The paths from a context that begin with the characters `typed`."""

    def __init__(self, model: Model, context: Array, typed: bytes, limit: int) -> None:
        self.model, self.context, self.typed, self.limit = model, context, typed, limit
        self.words: dict[str, float] = defaultdict(float)
        self.open = [Path(1.0, (), b"")]
        self.of_typed = 0.0 if typed else 1.0  # the probability that the text begins so

    def best(self) -> dict[str, float]:
        """The likeliest words so far."""
        return dict(sorted(self.words.items(), key=lambda each: (-each[1], each[0]))[: self.limit])

    def _matters(self, path: Path, best: dict[str, float]) -> bool:
        """Whether a path may lead to another word for the list, or add to one that is in it."""
        if len(best) < self.limit or path.probability > min(best.values()):
            return True
        so_far = _characters(path.text).lstrip().rstrip("'’")
        return any(
            word.startswith(so_far) and path.probability > NEGLIGIBLE * probability
            for word, probability in best.items()
        )

    def _close(self, text: str, probability: float) -> None:
        word = CLOSED.match(text)
        if word and word.end() >= len(_characters(self.typed)):
            self.words[word[1]] += probability

    def _extend(self, path: Path, log_probs: Array) -> None:
        """Credit the word that may end here, and open a path for each likely token that goes on."""
        tokenizer, text = self.model.tokenizer, _characters(path.text)
        if rest := self.typed[len(path.text) :]:
            tokens = [token or b"\xff" for token in tokenizer.tokens]
            covers = np.array([token.startswith(rest) for token in tokens])
            goes_on = covers | np.array([rest.startswith(token) for token in tokens])
            self.of_typed += path.probability * float(np.exp(log_probs[covers]).sum())
        elif text.strip() and text.encode() == path.text:
            ends = _word_enders(tokenizer)
            self._close(text, path.probability * float(np.exp(log_probs[ends]).sum()))
            goes_on = ~ends
        else:
            goes_on = np.ones(tokenizer.size, bool)
        goes_on[tokenizer.eot] = False

        for token in likeliest(np.where(goes_on, log_probs, -np.inf), 40 + 4 * self.limit):
            probability = path.probability * float(np.exp(log_probs[token]))
            longer = Path(probability, (*path.ids, token), path.text + tokenizer.bytes_of(token))
            if OPEN.fullmatch(text := _characters(longer.text)):
                self.open.append(longer)
            else:
                self._close(text, probability)

    def run(self) -> dict[str, float]:
        """The likeliest words, each with its probability given what was typed."""
        for _ in range(MOST_ROUNDS):
            best = self.best()
            self.open.sort(reverse=True)
            mattering = (path for path in self.open if self._matters(path, best))
            if not (chosen := list(islice(mattering, BATCH))):
                break
            taken = {path.ids for path in chosen}
            self.open = [path for path in self.open if path.ids not in taken][: BATCH * MOST_ROUNDS]
            for length in {len(path.ids) for path in chosen}:
                paths = [path for path in chosen if len(path.ids) == length]
                log_probs, _ = self.model.predict(
                    np.array([[*self.context, *p.ids] for p in paths])
                )
                for path, own in zip(paths, log_probs, strict=True):
                    self._extend(path, own)
        return {
            word: probability / self.of_typed
            for word, probability in self.best().items()
            if probability
        }


def complete(model: Model, prefix: str, limit: int) -> dict[str, float]:
    """The likeliest words and their probabilities: the next one, or the one that is being typed."""
    tokenizer = model.tokenizer
    prefix = tokenizer.clean(prefix)
    if tokenizer.unknown is not None:
        return _among_tokens(model, prefix, limit)
    typed = LAST_WORD.search(prefix)[0]  # type: ignore[index]
    before = prefix.removesuffix(typed)
    if typed and not before and tokenizer.style.prefix_space:
        typed = f" {typed}"
    return _Search(model, tokenizer.context(before), typed.encode(), limit).run()
