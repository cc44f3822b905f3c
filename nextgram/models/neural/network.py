"""What the two networks share: token vectors in, one score for each class out.

A class is a token of the training text, or the escape class, which stands for all other tokens.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from nextgram.models.neural.params import NetworkParams
from nextgram.runtime.progress import progress


class Network(nn.Module, ABC):
    position: Tensor  # [length, dim]

    def __init__(self, classes: int, length: int, dim: int, params: NetworkParams) -> None:
        super().__init__()
        self.embedding_dropout = params.embedding_dropout
        self.dropout = nn.Dropout(params.dropout)
        self.token = nn.Parameter(torch.zeros(classes, dim))
        self.untied = None if params.tie else nn.Parameter(torch.randn(classes, dim) / dim**0.5)
        self.bias = nn.Parameter(torch.zeros(classes))

    def embed(self, classes: Tensor) -> Tensor:
        vectors = functional.embedding(classes, self.token)
        if self.training and self.embedding_dropout:
            # Hide whole tokens, so that the network cannot lean on any one of them.
            kept = functional.dropout(torch.ones_like(vectors[..., :1]), self.embedding_dropout)
            vectors = vectors * kept
        return vectors

    def logits(
        self, hidden: Tensor, among: Tensor | slice = slice(None), extra: Tensor | float = 0
    ) -> Tensor:
        """Score classes by their likeness to `hidden`. Tied, one matrix both reads and predicts."""
        output = self.token if self.untied is None else self.untied
        return functional.linear(hidden, output[among], self.bias[among] + extra)

    @abstractmethod
    def forward(self, classes: Tensor, state: Any = None) -> tuple[Tensor, Any]:
        """Read `[batch, time]` classes after `state`. Gives `[batch, time, dim]` and a state."""

    @abstractmethod
    def read(self, sequence: Tensor) -> Iterator[Tensor]:
        """The vector after each class of one sequence of any length, a stretch at a time."""

    @abstractmethod
    def advance(self, contexts: Tensor, state: Any) -> tuple[Tensor, Any]:
        """The vector after each context's last class, as `read` would give it.

        `state` is None, or comes from the call for the same contexts less their last class.
        """

    def log_probs(self, sequence: Tensor) -> Tensor:
        """The log probability of each class after the first, given those before it."""
        scores, done = [self.bias[:0]], 1
        bar = progress(None, "Scoring", total=len(sequence) - 1, unit="token", leave=False)
        for stretch in self.read(sequence[:-1]) if len(sequence) > 1 else ():
            for hidden in stretch.split(256):  # [256, classes] logits stay small
                targets = sequence[done : done + len(hidden), None]
                scores.append(self.logits(hidden).log_softmax(-1).gather(1, targets)[:, 0])
                done += len(hidden)
                bar.update(len(hidden))
        bar.close()
        return torch.cat(scores)
