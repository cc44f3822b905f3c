"""What all networks share: token vectors in, a score for each token of the vocabulary out.

    tokens   [batch, time]
    hidden   [batch, time, dim]          what the network makes of the text so far
    logits   [batch, time, vocab_size]   hidden · each token's vector + its bias

A softmax turns the logits into probabilities. The kinds of network differ only in the first step.
A network's vocabulary is the tokens of its training text, and one unknown token for all others.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from nextgram.models.neural.device import linear
from nextgram.models.neural.dropout import Dropout
from nextgram.models.neural.params import FromScratchParams


class Network(nn.Module, ABC):
    """A kind of network is built as `Kind(vocab_size, length, dim, params)`."""

    def __init__(self, vocab_size: int, length: int, dim: int, params: FromScratchParams) -> None:
        super().__init__()
        self.embedding_dropout = params.embedding_dropout
        self.dropout = Dropout(params.dropout)
        self.token = nn.Parameter(torch.zeros(vocab_size, dim))
        # Weight tying (Press and Wolf 2017): one table of vectors both reads and predicts.
        self.untied = None if params.tie else nn.Parameter(torch.randn(vocab_size, dim) / dim**0.5)
        self.bias = nn.Parameter(torch.zeros(vocab_size))
        # All 0, unless the kind learns a vector for each position.
        self.position: Tensor = torch.zeros(length, dim)

    @property
    def length(self) -> int:
        """The context length, up to which `forward` gives what `forward_sequence` does."""
        return len(self.position)

    def start_as_unigram(self, log_frequency: Tensor) -> None:
        """With short vectors the logits are nearly the biases. Make those the log frequencies."""
        self.bias.copy_(log_frequency)

    def embed(self, tokens: Tensor) -> Tensor:
        """The input vectors `[batch, time, dim]`."""
        vectors = functional.embedding(tokens, self.token)
        if self.training and self.embedding_dropout:
            # Hide whole tokens, so that the network cannot lean on any one of them.
            kept = functional.dropout(torch.ones_like(vectors[..., :1]), self.embedding_dropout)
            vectors = vectors * kept
        return vectors

    @property
    def output_vectors(self) -> Tensor:
        """The vectors `[vocab_size, dim]` that predict."""
        return self.token if self.untied is None else self.untied

    def logits(self, hidden: Tensor) -> Tensor:
        """Every token's score `[..., vocab_size]`: how much its vector is like `hidden`."""
        return linear(hidden, self.output_vectors, self.bias)

    @abstractmethod
    def forward(self, tokens: Tensor, state: Any = None) -> tuple[Tensor, Any]:
        """Read `[batch, time]` tokens after `state`. Gives `[batch, time, dim]` and a state."""

    @abstractmethod
    def forward_sequence(self, sequence: Tensor) -> Iterator[Tensor]:
        """The hidden vectors `[time, dim]` of one sequence of any length, a chunk at a time."""

    @abstractmethod
    def decode_step(self, contexts: Tensor, state: Any) -> tuple[Tensor, Any]:
        """The hidden vector `[batch, dim]` after each context, as `forward_sequence` gives it.

        `state` is None, or comes from the call for the same contexts less their last token.
        """
