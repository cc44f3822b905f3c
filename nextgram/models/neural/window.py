"""Reading a text that is longer than a transformer's context.

The window jumps ahead by half its length whenever it is full. Scoring and sampling share that rule,
so they give each token the very same context.
"""

import math
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from nextgram.models.neural.network import Network

BATCH_TOKENS = 2048  # how many `forward_sequence` takes at once


def hop(length: int) -> int:
    """How far a window of this length jumps."""
    return max(1, length // 2)


def window_start(tokens: int, length: int) -> int:
    """Where the window begins once this many tokens have been read."""
    overflow = max(0, tokens - length)
    return math.ceil(overflow / hop(length)) * hop(length)


class WindowedNetwork(Network):
    """A network that sees `length` tokens at most, and whose state is a KV cache."""

    def forward_sequence(self, sequence: Tensor) -> Iterator[Tensor]:
        length, jump, left = self.length, hop(self.length), len(sequence)
        padding = window_start(left, length) + length - left
        windows = functional.pad(sequence, (0, padding)).unfold(0, length, jump)
        for number, batch in enumerate(windows.split(max(1, BATCH_TOKENS // length))):
            hidden, _ = self(batch)  # [windows, length, dim]
            # Only the end of a window is new, but for the very first, which is new throughout.
            new = hidden[:, -jump:].flatten(0, 1)
            if number == 0:
                new = torch.cat([hidden[0, :-jump], new])
            yield new[:left]
            left -= len(new)

    def decode_step(self, contexts: Tensor, state: Any) -> tuple[Tensor, Any]:
        start = window_start(contexts.shape[1], self.length)
        jumped = start != window_start(contexts.shape[1] - 1, self.length)
        if state is None or jumped:  # every token has a new position, so no cache holds
            hidden, state = self(contexts[:, start:])
        else:
            hidden, state = self(contexts[:, -1:], state)
        return hidden[:, -1], state
