"""What every language model offers, so that one sampler and one evaluator serve them all.

Sequences and contexts begin with end-of-text, which as a context means "a document begins".
Probabilities are natural logarithms, over every id of the tokenizer.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from nextgram.runtime.errors import UserError
from nextgram.storage.arrays import Array
from nextgram.storage.settings import Settings
from nextgram.tokens.tokenizer import Tokenizer

Ids = Sequence[int] | Array


class Model(ABC):
    """A probability for every next token, after any tokens."""

    tokenizer: Tokenizer
    seen: Array  # for each id, whether the model's training text has it
    settings: Settings  # the params that built it
    summary: str  # the main ones, in a few words

    @abstractmethod
    def _log_probs(self, sequence: Array) -> Array:
        """`log_probs`, for an array of sound ids."""

    @abstractmethod
    def predict(self, contexts: Array, state: Any = None) -> tuple[Array, Any]:
        """Next-token log probabilities `[batch, ids]` for contexts `[batch, time]`, and a state.

        Passing the state back, with the contexts longer by one token, saves work and changes
        nothing. A model that knows no way on from a context gives -inf for every id.
        """

    def log_probs(self, sequence: Ids) -> Array:
        """The log probability of each id after the first, given all before it."""
        remedy = "Give one sequence of ids, such as model.tokenizer.context(text)."
        return self._log_probs(self._checked(sequence, remedy))

    def next_token(self, contexts: Sequence[Ids] | Array) -> Array:
        """Next-token probabilities `[batch, ids]`, for contexts of any lengths."""
        remedy = "Give a list of contexts, such as [model.tokenizer.context(text)]."
        if isinstance(contexts, str) or not isinstance(contexts, Iterable):
            raise UserError(f"{contexts!r:.60} is not a list of contexts.", remedy)
        rows = [self.predict(self._checked(context, remedy)[None])[0][0] for context in contexts]
        return np.exp(np.array(rows, np.float64))

    def _checked(self, sequence: Ids, remedy: str) -> Array:
        try:
            ids = np.asarray(sequence)
        except ValueError:  # lists of unequal lengths
            ids = np.empty(0)
        if ids.ndim != 1 or not len(ids) or not np.issubdtype(ids.dtype, np.integer):
            raise UserError(f"{sequence!r:.60} is not a sequence of ids.", remedy)
        if ids.min() < 0 or ids.max() >= self.tokenizer.size:
            raise UserError(
                f"The ids run from {ids.min()} to {ids.max()}, and {self.tokenizer.name} has 0 to "
                f"{self.tokenizer.size - 1}.",
                remedy,
            )
        return ids

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {self.summary}; {self.tokenizer.name} tokens>"
