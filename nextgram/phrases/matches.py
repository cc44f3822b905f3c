"""The longest match in the training text, for many contexts at once.

The suffix array finds every occurrence of a context's last few tokens. From there the match
grows to the left, a token at a time, and each token leaves fewer occurrences:

            "on the"    the cat sat on the mat    a dog sat on the rug    rain on the roof
        "sat on the"    the cat sat on the mat    a dog sat on the rug
    "cat sat on the"    the cat sat on the mat

Both a context and an occurrence are given as the position of the token that comes next.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from nextgram.phrases.index import PhraseIndex
from nextgram.storage.arrays import Array


@dataclass(frozen=True)
class Matches:
    """The contexts in `text` whose last `length` tokens stand in `train`, and where they do.

    Contexts that share those tokens form a group, which has one set of occurrences.
    """

    text: Array
    train: Array
    eot: int
    length: int
    contexts: Array  # [contexts] positions in `text`
    context_groups: Array  # [contexts] 0, 1, 2, ...
    occurrences: Array  # [occurrences] positions in `train`
    occurrence_groups: Array  # [occurrences]

    @classmethod
    def find(cls, index: PhraseIndex, text: Array, contexts: Array, length: int) -> Self:
        """Look up the `length` tokens before each of the positions `contexts` in `text`."""
        eot = index.tokenizer.eot
        contexts = contexts[contexts >= length]
        phrases = text[contexts[:, None] + np.arange(-length, 0)]  # [contexts, length]
        # End-of-text may begin a context, but no context reaches into the document before it.
        within_document = (phrases[:, 1:] != eot).all(axis=1)
        distinct, groups = np.unique(phrases[within_document], axis=0, return_inverse=True)
        occurrence_groups, starts = index.find_all(distinct)
        train, occurrences = index.tokens(), starts + length
        followed = occurrences < len(train)  # which the last end-of-text is not
        found = cls(
            text=text,
            train=train,
            eot=eot,
            length=length,
            contexts=contexts[within_document],
            context_groups=groups,
            occurrences=occurrences[followed],
            occurrence_groups=occurrence_groups[followed],
        )
        return found._regrouped(found.context_groups, found.occurrence_groups)

    def _regrouped(self, context_keys: Array, occurrence_keys: Array) -> Self:
        """A group for each key that both a context and an occurrence have. All others drop out."""
        keys, numbers = np.unique(np.append(context_keys, occurrence_keys), return_inverse=True)
        of_contexts, of_occurrences = np.split(numbers, [len(context_keys)])
        shared = np.bincount(of_contexts, minlength=len(keys)) > 0  # [keys]
        shared &= np.bincount(of_occurrences, minlength=len(keys)) > 0
        groups = np.cumsum(shared) - 1  # [keys]
        matched, used = shared[of_contexts], shared[of_occurrences]
        return replace(
            self,
            contexts=self.contexts[matched],
            context_groups=groups[of_contexts[matched]],
            occurrences=self.occurrences[used],
            occurrence_groups=groups[of_occurrences[used]],
        )

    def only(self, wanted: Array) -> Self:
        """The matches of the contexts that `wanted` `[contexts]` marks."""
        chosen = replace(self, contexts=self.contexts[wanted])
        return chosen._regrouped(self.context_groups[wanted], self.occurrence_groups)

    def longer(self) -> Self:
        """The matches that are left with one more token of context."""
        length = self.length + 1
        first_tokens = self.text[self.contexts - self.length]
        growing = self.only((self.contexts >= length) & (first_tokens != self.eot))

        def keys(groups: Array, tokens: Array) -> Array:
            return groups << 32 | tokens.astype(np.int64)

        return replace(growing, length=length)._regrouped(
            keys(growing.context_groups, self.text[growing.contexts - length]),
            keys(growing.occurrence_groups, self.train[growing.occurrences - length]),
        )

    def unanimous(self) -> Array:
        """For each group, whether the same token comes next in all of its occurrences."""
        following = self.train[self.occurrences]
        groups = self.occurrence_groups.max(initial=-1) + 1
        one_of_each = np.zeros(groups, following.dtype)  # [groups]
        one_of_each[self.occurrence_groups] = following
        dissenting = following != one_of_each[self.occurrence_groups]
        return np.bincount(self.occurrence_groups, weights=dissenting) == 0


def every_match(index: PhraseIndex, context: Array, shortest: int) -> list[Matches]:
    """The matches of one context `[time]`, of each length from `shortest` up to the longest."""
    found = []
    matches = Matches.find(index, context, np.array([len(context)]), shortest)
    while len(matches.contexts):
        found.append(matches)
        matches = matches.longer()
    return found
