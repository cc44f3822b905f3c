"""A transformer: each token gathers what it needs from the tokens before it, by attention."""

from collections.abc import Iterator

import torch
from torch import Tensor, nn
from torch.nn import functional

from nextgram.models.neural.network import Network
from nextgram.models.neural.params import TransformerParams

Past = tuple[Tensor, Tensor]  # one layer's keys and values, each [batch, heads, time, dim / heads]


class Attention(nn.Module):
    """Causal multi-head attention (Vaswani et al. 2017).

    Each token asks with a query, and is found by its key. The better a query fits a key, the more
    of that token's value goes into the answer. Every head does this on its own slice of the vector.
    """

    slopes: Tensor

    def __init__(self, dim: int, heads: int, recency: bool) -> None:
        super().__init__()
        self.heads = heads
        self.query = nn.Linear(dim, dim, bias=False)
        self.key = nn.Linear(dim, dim, bias=False)
        self.value = nn.Linear(dim, dim, bias=False)
        self.output = nn.Linear(dim, dim)
        # With `recency`, a score falls with distance: steeply in the first head, gently in the last
        # (after Press et al. 2022). A small text cannot teach that near tokens matter most.
        slopes = 2.0 ** -torch.linspace(0, 4, heads) if recency else torch.zeros(heads)
        self.register_buffer("slopes", slopes[:, None, None], persistent=False)

    def forward(self, x: Tensor, past: Past | None = None) -> tuple[Tensor, Past, Tensor]:
        """Gives the answers `[batch, time, dim]`, all keys and values so far, and the weights."""
        queries, keys, values = (
            project(x).unflatten(-1, (self.heads, -1)).transpose(1, 2)
            for project in (self.query, self.key, self.value)
        )
        if past is not None:
            keys, values = torch.cat([past[0], keys], 2), torch.cat([past[1], values], 2)

        places = torch.arange(keys.shape[2], device=x.device)
        distance = places[-x.shape[1] :, None] - places  # [query, key]; below 0 lies the future
        penalty = (self.slopes * distance).masked_fill(distance < 0, torch.inf)

        scores = (queries / queries.shape[-1] ** 0.5) @ keys.transpose(2, 3) - penalty
        weights = scores.softmax(-1)  # [batch, heads, query, key]
        answers = (weights @ values).transpose(1, 2).flatten(2)
        return self.output(answers), (keys, values), weights


class Block(nn.Module):
    """Attention moves information between tokens; the feed-forward layer works on each alone."""

    def __init__(self, dim: int, params: TransformerParams) -> None:
        super().__init__()
        self.before_attention = nn.LayerNorm(dim)
        self.attention = Attention(dim, params.heads, params.recency)
        self.feed_forward = nn.Sequential(
            nn.LayerNorm(dim),
            nn.Linear(dim, params.hidden),
            nn.GELU(),
            nn.Linear(params.hidden, dim),
        )
        self.dropout = nn.Dropout(params.dropout)

    def forward(self, x: Tensor, past: Past | None) -> tuple[Tensor, Past]:
        answers, past, _ = self.attention(self.before_attention(x), past)
        x = x + self.dropout(answers)
        return x + self.dropout(self.feed_forward(x)), past


class Transformer(Network):
    def __init__(self, classes: int, length: int, dim: int, params: TransformerParams) -> None:
        super().__init__(classes, length, dim, params)
        self.length = length
        self.hop = max(1, length // 2)
        self.position = nn.Parameter(torch.zeros(length, dim))
        self.blocks = nn.ModuleList(Block(dim, params) for _ in range(params.layers))
        self.norm = nn.LayerNorm(dim)

    def forward(
        self, classes: Tensor, state: list[Past] | None = None
    ) -> tuple[Tensor, list[Past]]:
        first = state[0][0].shape[2] if state else 0
        x = self.embed(classes) + self.position[first : first + classes.shape[1]]
        x = self.dropout(x) * x.shape[-1] ** 0.5
        pasts = []
        for layer, block in enumerate(self.blocks):
            x, past = block(x, state[layer] if state else None)
            pasts.append(past)
        return self.norm(x), pasts

    # The network has only `length` positions. On a longer text its window jumps ahead by half
    # whenever it is full, so scoring and sampling give each token the very same context.

    def _window_start(self, tokens: int) -> int:
        return max(0, -((self.length - tokens) // self.hop)) * self.hop

    def read(self, sequence: Tensor) -> Iterator[Tensor]:
        padding = self._window_start(len(sequence)) + self.length - len(sequence)
        windows = functional.pad(sequence, (0, padding)).unfold(0, self.length, self.hop)
        left = len(sequence)
        for number, batch in enumerate(windows.split(max(1, 2048 // self.length))):
            hidden, _ = self(batch)
            fresh = hidden[:, -self.hop :].flatten(0, 1)
            if number == 0:
                fresh = torch.cat([hidden[0, : -self.hop], fresh])
            yield fresh[:left]
            left -= len(fresh)

    def advance(self, contexts: Tensor, state: list[Past] | None) -> tuple[Tensor, list[Past]]:
        tokens = contexts.shape[1]
        start = self._window_start(tokens)
        if state is None or start != self._window_start(tokens - 1):
            hidden, state = self(contexts[:, start:])
        else:
            hidden, state = self(contexts[:, -1:], state)
        return hidden[:, -1], state
