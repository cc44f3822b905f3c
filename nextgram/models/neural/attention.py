"""Causal multi-head self-attention (Vaswani et al. 2017).

Each token makes three vectors of its own: a query (what it looks for), a key (what it can be found
by) and a value (what it hands over). The better a query fits a key, the more of that token's value
goes into the answer:

    answers = softmax(queries @ keys.T / sqrt(head_dim) - penalty) @ values

Causal means that a token looks only at itself and at earlier ones. Multi-head means that this
happens several times side by side, each head on its own slice of the vector.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn


class KVCache(NamedTuple):
    """The keys and values of the tokens so far, each `[batch, heads, time, head_dim]`.

    No later token can change them. Keeping them makes a new token cost one row of attention
    instead of the whole square.
    """

    keys: Tensor
    values: Tensor


class Attended(NamedTuple):
    """What attention gives back."""

    answers: Tensor  # [batch, time, dim]
    cache: KVCache
    weights: Tensor  # [batch, heads, query, key]; each row adds up to 1


class Attention(nn.Module):
    """One layer's heads."""

    slopes: Tensor  # [heads, 1, 1]

    def __init__(self, dim: int, heads: int, recency: bool, bias: bool = False) -> None:
        super().__init__()
        self.heads, self.head_dim = heads, dim // heads
        self.query = nn.Linear(dim, dim, bias=bias)
        self.key = nn.Linear(dim, dim, bias=bias)
        self.value = nn.Linear(dim, dim, bias=bias)
        self.output = nn.Linear(dim, dim)
        # ALiBi (Press et al. 2022): a score falls with distance, by 1 a token in the first head and
        # by 1/16 in the last. A small text cannot teach that near tokens matter most.
        slopes = 2.0 ** -torch.linspace(0, 4, heads) if recency else torch.zeros(heads)
        self.register_buffer("slopes", slopes[:, None, None], persistent=False)

    def _split_heads(self, x: Tensor) -> Tensor:
        """`[batch, time, dim]` as `[batch, heads, time, head_dim]`."""
        return x.unflatten(-1, (self.heads, self.head_dim)).transpose(1, 2)

    def _penalty(self, new: int, total: int) -> Tensor:
        """What to take off the scores `[heads, query, key]` of the last `new` of `total` tokens."""
        places = torch.arange(total, device=self.slopes.device)
        distance = places[-new:, None] - places  # [query, key]
        # The causal mask: an infinite penalty gives each later token a weight of 0.
        return (self.slopes * distance).masked_fill(distance < 0, torch.inf)

    def forward(self, x: Tensor, cache: KVCache | None = None) -> Attended:
        """Attend from the tokens `x` `[batch, time, dim]`, which come after those in `cache`."""
        # 1. Each token makes its query, key and value.
        queries = self._split_heads(self.query(x))  # [batch, heads, query, head_dim]
        keys = self._split_heads(self.key(x))  # [batch, heads, key, head_dim]
        values = self._split_heads(self.value(x))  # [batch, heads, key, head_dim]
        if cache is not None:
            keys = torch.cat([cache.keys, keys], dim=2)
            values = torch.cat([cache.values, values], dim=2)

        # 2. Score each query against each key. A product of long vectors is large by chance
        #    alone, and dividing by the root of their length undoes that.
        scores = (queries / self.head_dim**0.5) @ keys.transpose(2, 3)  # [batch, heads, query, key]
        scores = scores - self._penalty(new=queries.shape[2], total=keys.shape[2])

        # 3. Turn each query's scores into weights, and average the values by them.
        weights = scores.softmax(dim=-1)
        answers = weights @ values  # [batch, heads, query, head_dim]

        # 4. Lay the heads' answers side by side again, and mix them.
        answers = answers.transpose(1, 2).flatten(2)  # [batch, time, dim]
        return Attended(self.output(answers), KVCache(keys, values), weights)
