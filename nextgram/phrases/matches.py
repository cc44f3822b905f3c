"""The longest match in the training text, for many contexts at once.

The suffix array finds every place where a context's last few tokens stand. From there the match
grows to the left, a token at a time, and each token leaves fewer places:

            "on the"    the cat sat on the mat    a dog sat on the rug    rain on the roof
        "sat on the"    the cat sat on the mat    a dog sat on the rug
    "cat sat on the"    the cat sat on the mat

Both a context and a place are given as the position of the token that comes next.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from nextgram.phrases.index import PhraseIndex
from nextgram.storage.arrays import Array


@dataclass(frozen=True)
class Matches:
    """The contexts in `text` whose last `length` tokens stand in `train`, and where they do.

    Contexts that share those tokens form a group, which has one set of places.
    """

    text: Array
    train: Array
    eot: int
    length: int
    contexts: Array  # [contexts] positions in `text`
    context_groups: Array  # [contexts] 0, 1, 2, ...
    places: Array  # [places] positions in `train`
    place_groups: Array  # [places]

    @classmethod
    def find(cls, index: PhraseIndex, text: Array, contexts: Array, length: int) -> Self:
        """Look up the `length` tokens before each of the positions `contexts` in `text`."""
        eot = index.tokenizer.eot
        contexts = contexts[contexts >= length]
        phrases = text[contexts[:, None] + np.arange(-length, 0)]  # [contexts, length]
        # End-of-text may begin a context, but no context reaches into the document before it.
        within_document = (phrases[:, 1:] != eot).all(axis=1)
        distinct, groups = np.unique(phrases[within_document], axis=0, return_inverse=True)
        place_groups, starts = index.find_all(distinct)
        train, places = index.tokens(), starts + length
        followed = places < len(train)  # which the last end-of-text is not
        found = cls(
            text=text,
            train=train,
            eot=eot,
            length=length,
            contexts=contexts[within_document],
            context_groups=groups,
            places=places[followed],
            place_groups=place_groups[followed],
        )
        return found._regrouped(found.context_groups, found.place_groups)

    def _regrouped(self, context_keys: Array, place_keys: Array) -> Self:
        """A group for each key that both a context and a place have. All others drop out."""
        keys, numbers = np.unique(np.append(context_keys, place_keys), return_inverse=True)
        of_contexts, of_places = np.split(numbers, [len(context_keys)])
        shared = np.bincount(of_contexts, minlength=len(keys)) > 0  # [keys]
        shared &= np.bincount(of_places, minlength=len(keys)) > 0
        groups = np.cumsum(shared) - 1  # [keys]
        matched, used = shared[of_contexts], shared[of_places]
        return replace(
            self,
            contexts=self.contexts[matched],
            context_groups=groups[of_contexts[matched]],
            places=self.places[used],
            place_groups=groups[of_places[used]],
        )

    def only(self, wanted: Array) -> Self:
        """The matches of the contexts that `wanted` `[contexts]` marks."""
        chosen = replace(self, contexts=self.contexts[wanted])
        return chosen._regrouped(self.context_groups[wanted], self.place_groups)

    def longer(self) -> Self:
        """The matches that are left with one more token of context."""
        length = self.length + 1
        first_tokens = self.text[self.contexts - self.length]
        growing = self.only((self.contexts >= length) & (first_tokens != self.eot))

        def keys(groups: Array, tokens: Array) -> Array:
            return groups << 32 | tokens.astype(np.int64)

        return replace(growing, length=length)._regrouped(
            keys(growing.context_groups, self.text[growing.contexts - length]),
            keys(growing.place_groups, self.train[growing.places - length]),
        )

    def unanimous(self) -> Array:
        """For each group, whether the same token comes next in all of its places."""
        following = self.train[self.places]
        one_of_each = np.zeros(self.place_groups.max(initial=-1) + 1, following.dtype)  # [groups]
        one_of_each[self.place_groups] = following
        dissenting = following != one_of_each[self.place_groups]
        return np.bincount(self.place_groups, weights=dissenting) == 0


def every_match(index: PhraseIndex, context: Array, shortest: int) -> list[Matches]:
    """The matches of one context `[time]`, of each length from `shortest` up to the longest."""
    found = []
    matches = Matches.find(index, context, np.array([len(context)]), shortest)
    while len(matches.contexts):
        found.append(matches)
        matches = matches.longer()
    return found
