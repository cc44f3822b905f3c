"""What all networks share: token vectors in, one score for each class out.

    classes  [batch, time]
    hidden   [batch, time, dim]       what the network makes of the text so far
    logits   [batch, time, classes]   hidden · each class's vector + its bias

A softmax turns the logits into probabilities. A class is a token of the training text, or the
escape class, which stands for all other tokens. The kinds of network differ only in the first step.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from nextgram.models.neural.params import FromScratchParams
from nextgram.models.neural.spelling import Spelling
from nextgram.storage.arrays import Array
from nextgram.tokens.tokenizer import Tokenizer


class Network(nn.Module, ABC):
    """A kind of network is built as `Kind(classes, length, dim, params)`."""

    def __init__(self, classes: int, length: int, dim: int, params: FromScratchParams) -> None:
        super().__init__()
        self.embedding_dropout = params.embedding_dropout
        self.dropout = nn.Dropout(params.dropout)
        self.token = nn.Parameter(torch.zeros(classes, dim))
        # Weight tying (Press and Wolf 2017): one table of vectors both reads and predicts.
        self.untied = None if params.tie else nn.Parameter(torch.randn(classes, dim) / dim**0.5)
        self.bias = nn.Parameter(torch.zeros(classes))
        self.spelling: Spelling | None = None  # only while it trains
        # All 0, unless the kind learns a vector for each place. An RNN knows the order by itself.
        self.position: Tensor = torch.zeros(length, dim)

    @staticmethod
    def class_ids(tokenizer: Tokenizer, counts: Array) -> Array:
        """The id of each class but the escape class, given each id's count in train."""
        return np.flatnonzero(counts)

    def token_vectors(self, classes: Tensor) -> Tensor:
        """The vectors `[..., dim]` of classes `[...]`."""
        vectors = functional.embedding(classes, self.token)
        return vectors if self.spelling is None else vectors + self.spelling(classes)

    def embed(self, classes: Tensor) -> Tensor:
        """The input vectors `[batch, time, dim]`."""
        vectors = self.token_vectors(classes)
        if self.training and self.embedding_dropout:
            # Hide whole tokens, so that the network cannot lean on any one of them.
            kept = functional.dropout(torch.ones_like(vectors[..., :1]), self.embedding_dropout)
            vectors = vectors * kept
        return vectors

    def logits(self, hidden: Tensor) -> Tensor:
        """Every class's score `[..., classes]`: how much its vector is like `hidden`."""
        output = self.token if self.untied is None else self.untied
        return functional.linear(hidden, output, self.bias)

    def output_vectors(self, classes: Tensor) -> Tensor:
        """The vectors that `logits` compares with, for some of the classes."""
        if self.untied is None:
            return self.token_vectors(classes)
        return functional.embedding(classes, self.untied)

    @torch.no_grad()
    def fold_spelling(self) -> None:
        """Add each token's spelling into its own vector, which leaves one plain table."""
        if self.spelling is not None:
            self.token.add_(self.spelling(torch.arange(len(self.token), device=self.token.device)))
            self.spelling = None

    @abstractmethod
    def forward(self, classes: Tensor, state: Any = None) -> tuple[Tensor, Any]:
        """Read `[batch, time]` classes after `state`. Gives `[batch, time, dim]` and a state."""

    @abstractmethod
    def read(self, sequence: Tensor) -> Iterator[Tensor]:
        """The hidden vectors `[time, dim]` of one sequence of any length, a stretch at a time."""

    @abstractmethod
    def advance(self, contexts: Tensor, state: Any) -> tuple[Tensor, Any]:
        """The hidden vector `[batch, dim]` after each context, as `read` would give it.

        `state` is None, or comes from the call for the same contexts less their last class.
        """
