"""A transformer: each token gathers what it needs from the tokens before it, by attention.

    x = token[id] + position[place]
    for each block:
        x = x + attention(norm(x))       moves information between tokens
        x = x + feed_forward(norm(x))    works on each token alone
    hidden = norm(x)

Every layer adds to x, the residual stream, so the gradient has a straight path to the first one.
This is the decoder-only, pre-norm layout of GPT-2 (Radford et al. 2019).
"""

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from nextgram.models.neural.attention import Attention, KVCache
from nextgram.models.neural.network import Network
from nextgram.models.neural.params import TransformerParams

ACTIVATIONS: dict[str, Callable[[], nn.Module]] = {
    "relu": nn.ReLU,
    "gelu": nn.GELU,
    "gelu_tanh": partial(nn.GELU, approximate="tanh"),
}
READ_TOKENS = 2048  # how many `read` takes at once


class TokenShift(nn.Module):
    """Blends each token's vector with that of the token before (as in RWKV, Peng et al. 2023).

    The last token is the best clue to the next, and this way no head has to learn to fetch it.
    """

    def __init__(self, dim: int) -> None:
        super().__init__()
        self.share = nn.Parameter(torch.linspace(0, 0.8, dim))  # of the token before, by entry

    def forward(self, x: Tensor, previous: Tensor | None) -> Tensor:
        """`previous` `[batch, 1, dim]` is the vector before the first of `x`, if there is one."""
        first = torch.zeros_like(x[:, :1]) if previous is None else previous
        shifted = torch.cat([first, x[:, :-1]], dim=1)  # [batch, time, dim]
        return x + self.share * (shifted - x)


class BlockCache(NamedTuple):
    """What a block keeps of the tokens so far. Empty, it means that there are none."""

    kv: KVCache | None = None
    attention_input: Tensor | None = None  # the last token's, for the token shift
    feed_forward_input: Tensor | None = None


class Block(nn.Module):
    """One layer of attention, and one feed-forward layer."""

    def __init__(self, dim: int, params: TransformerParams, attention_bias: bool) -> None:
        super().__init__()
        self.before_attention = nn.LayerNorm(dim)
        self.attention = Attention(dim, params.heads, params.recency, attention_bias)
        self.feed_forward = nn.Sequential(
            nn.LayerNorm(dim),
            nn.Linear(dim, params.hidden),
            ACTIVATIONS[params.activation](),
            nn.Linear(params.hidden, dim),
        )
        self.attention_shift = TokenShift(dim) if params.token_shift else None
        self.feed_forward_shift = TokenShift(dim) if params.token_shift else None
        self.dropout = nn.Dropout(params.dropout)

    def forward(self, x: Tensor, cache: BlockCache) -> tuple[Tensor, BlockCache]:
        """Add to the residual stream `[batch, time, dim]`."""
        seen = self.attention_shift(x, cache.attention_input) if self.attention_shift else x
        attended = self.attention(self.before_attention(seen), cache.kv)
        y = x + self.dropout(attended.answers)

        seen = (
            self.feed_forward_shift(y, cache.feed_forward_input) if self.feed_forward_shift else y
        )
        z = y + self.dropout(self.feed_forward(seen))
        return z, BlockCache(attended.cache, x[:, -1:], y[:, -1:])


class Transformer(Network):
    """Its state is a cache for each block."""

    attention_bias = False  # whether queries, keys and values have one

    def __init__(self, classes: int, length: int, dim: int, params: TransformerParams) -> None:
        super().__init__(classes, length, dim, params)
        self.length = length
        self.hop = max(1, length // 2)
        self.input_scale: float = dim**0.5  # from vectors about 1 long to entries of about 1
        self.position = nn.Parameter(torch.zeros(length, dim))
        self.blocks = nn.ModuleList(
            Block(dim, params, self.attention_bias) for _ in range(params.layers)
        )
        self.norm = nn.LayerNorm(dim)

    def forward(
        self, classes: Tensor, state: list[BlockCache] | None = None
    ) -> tuple[Tensor, list[BlockCache]]:
        caches = state or [BlockCache()] * len(self.blocks)
        cached = caches[0].kv.keys.shape[2] if caches[0].kv else 0
        x = self.embed(classes) + self.position[cached : cached + classes.shape[1]]
        x = self.dropout(x) * self.input_scale  # [batch, time, dim]
        new_caches = []
        for block, cache in zip(self.blocks, caches, strict=True):
            x, new_cache = block(x, cache)
            new_caches.append(new_cache)
        return self.norm(x), new_caches

    # The network has only `length` positions. On a longer text its window jumps ahead by half
    # whenever it is full, so scoring and sampling give each token the very same context.

    def _window_start(self, tokens: int) -> int:
        """Where the window begins once this many tokens have been read."""
        overflow = max(0, tokens - self.length)
        return math.ceil(overflow / self.hop) * self.hop

    def read(self, sequence: Tensor) -> Iterator[Tensor]:
        padding = self._window_start(len(sequence)) + self.length - len(sequence)
        windows = functional.pad(sequence, (0, padding)).unfold(0, self.length, self.hop)
        left = len(sequence)
        for number, batch in enumerate(windows.split(max(1, READ_TOKENS // self.length))):
            hidden, _ = self(batch)  # [windows, length, dim]
            # Only the end of a window is new, but for the very first, which is new throughout.
            new = hidden[:, -self.hop :].flatten(0, 1)
            if number == 0:
                new = torch.cat([hidden[0, : -self.hop], new])
            yield new[:left]
            left -= len(new)

    def advance(
        self, contexts: Tensor, state: list[BlockCache] | None
    ) -> tuple[Tensor, list[BlockCache]]:
        tokens = contexts.shape[1]
        start = self._window_start(tokens)
        jumped = start != self._window_start(tokens - 1)
        if state is None or jumped:  # every token has a new position, so no cache holds
            hidden, state = self(contexts[:, start:])
        else:
            hidden, state = self(contexts[:, -1:], state)
        return hidden[:, -1], state
