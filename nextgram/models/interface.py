"""What every language model offers, so that one sampler and one evaluator serve them all.

Sequences and contexts begin with end-of-text, which as a context means "a document begins".
Probabilities are natural logarithms, over every id of the tokenizer.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from nextgram.storage.arrays import Array
from nextgram.tokens.tokenizer import Tokenizer


class Model(ABC):
    tokenizer: Tokenizer

    @abstractmethod
    def log_probs(self, sequence: Array) -> Array:
        """The log probability of each id after the first, given all before it."""

    @abstractmethod
    def predict(self, contexts: Array, state: Any = None) -> tuple[Array, Any]:
        """Next-token log probabilities `[batch, ids]` for contexts `[batch, time]`, and a state.

        Passing the state back, with the contexts longer by one token, saves work and changes
        nothing. A model that knows no way on from a context gives -inf for every id.
        """

    def log_probs_reusing(self, sequence: Array, known: Mapping["Model", Array]) -> Array:
        """`log_probs`, for a model that is made of others whose scores may be `known` already."""
        return self.log_probs(sequence)

    def next_token(self, contexts: Sequence[Sequence[int] | Array]) -> Array:
        """Next-token probabilities `[batch, ids]`, for contexts of any lengths."""
        rows = [self.predict(np.asarray(context)[None])[0][0] for context in contexts]
        return np.exp(np.array(rows, np.float64))
