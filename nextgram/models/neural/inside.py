"""Looking inside a transformer while it reads: its heads' vectors, and its residual stream."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from nextgram.models.neural.attention import Attention


class Heads(NamedTuple):
    """What the heads of one layer work with, after any RoPE."""

    queries: Tensor  # [heads, time, head_dim]
    keys: Tensor  # [heads, time, head_dim]
    values: Tensor  # [heads, time, head_dim]
    scale: float  # of the products
    penalty: Tensor  # [heads or 1, query, key]; infinite where a query may not look

    def weights(self) -> Tensor:
        """The attention weights `[heads, query, key]`."""
        products = self.queries @ self.keys.transpose(1, 2)
        return (self.scale * products - self.penalty).softmax(dim=-1)


@contextmanager
def watching(modules: Iterable[nn.Module], hook: Callable[[Any, Any], Any]) -> Iterator[None]:
    """For a while, `hook` gets each module and its arguments before it runs."""
    with ExitStack() as hooks:
        for module in modules:
            hooks.enter_context(module.register_forward_pre_hook(hook))
        yield


@torch.no_grad()
def heads_of(network: nn.Module, tokens: Tensor) -> list[Heads]:
    """Each layer's heads on the tokens `[time]`. A network without attention has none."""
    layers: list[Heads] = []

    def keep(layer: Attention, arguments: Any) -> None:
        queries, keys, values = layer.project(*arguments)
        penalty = layer.penalty(queries, keys)
        layers.append(Heads(queries[0], keys[0], values[0], layer.head_dim**-0.5, penalty))

    with watching((part for part in network.modules() if isinstance(part, Attention)), keep):
        network(tokens[None])
    return layers


@torch.no_grad()
def residual_stream(network: Any, tokens: Tensor) -> Tensor:
    """What goes into each block, and what comes out of the last: `[layers + 1, time, dim]`."""
    stream: list[Tensor] = []
    with watching([*network.blocks, network.norm], lambda _, given: stream.append(given[0])):
        network(tokens[None])
    return torch.cat(stream)
