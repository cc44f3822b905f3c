"""Looking inside a pretrained transformer, whatever its architecture calls its parts."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from torch.overrides import TorchFunctionMode

from nextgram.models.neural.inside import Heads, watching


class HeadsSeen(TorchFunctionMode):
    """Inside it, what each layer hands to torch's fused attention is kept in `layers`."""

    def __init__(self) -> None:
        super().__init__()
        self.layers: list[Heads] = []

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        if func is functional.scaled_dot_product_attention:
            self._keep(*args, **kwargs)
        return func(*args, **kwargs)

    def _keep(
        self,
        query: Tensor,
        key: Tensor,
        value: Tensor,
        attn_mask: Tensor | None = None,
        scale: float | None = None,
        **_: Any,
    ) -> None:
        _batch, heads, time, head_dim = query.shape
        # Several heads may share their keys and values (grouped-query attention).
        keys, values = (x[0].repeat_interleave(heads // x.shape[1], dim=0) for x in (key, value))
        mask = torch.ones(1, time, time).tril().bool() if attn_mask is None else attn_mask[0]
        penalty = torch.where(mask, 0, torch.inf) if mask.dtype == torch.bool else -mask
        penalty = penalty.masked_fill(penalty > 1e30, torch.inf)
        self.layers.append(Heads(query[0], keys, values, scale or head_dim**-0.5, penalty))


def layer_logits(network: Any, inputs: Tensor, last: int) -> Tensor | None:
    """The logits `[layers + 1, last, ids]` of each layer's residual stream on `inputs` `[1, time]`.

    The streams are slipped in before the network's last norm, so that all its own steps follow.
    """
    norms = [part for part in network.modules() if "norm" in type(part).__name__.lower()]
    calls: list[tuple[Any, Tensor]] = []
    with watching(norms, lambda norm, given: calls.append((norm, given[0]))):
        output = network.base_model(input_ids=inputs, output_hidden_states=True, use_cache=False)
    states = output.get("hidden_states")  # of which the last has been through that norm
    if not calls or not states or calls[-1][1].shape != states[0].shape:
        return None
    last_norm, before_it = calls[-1]
    stream = torch.cat([*states[:-1], before_it])[:, -last:]  # [layers + 1, last, dim]
    with watching([last_norm], lambda *_: (stream.flatten(0, 1)[:, None],)):
        logits = network(input_ids=inputs[:, :1], use_cache=False).logits
    return logits.view(*stream.shape[:2], -1)
