"""Dropout (Srivastava et al. 2014): zero a random share of the numbers, and scale up the rest.

A network that cannot count on any one number learns less of its text by heart.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

LEVELS = 256  # of a random byte


def dropout(x: Tensor, share: float) -> Tensor:
    """As torch's, which on a CPU would take a sixth of a step. One draw here gives eight bytes."""
    if x.device.type != "cpu" or x.numel() % 8 or not share:
        return functional.dropout(x, share)
    draws = torch.empty(x.numel() // 8, dtype=torch.int64).random_(-(2**63), None)
    dropped = min(round(share * LEVELS), LEVELS - 1)
    kept = draws.view(torch.uint8).view(x.shape).to(x.dtype).ge_(dropped)  # 1 or 0
    return x * kept.mul_(LEVELS / (LEVELS - dropped))


class Dropout(nn.Dropout):
    """Outside training it changes nothing."""

    def forward(self, input: Tensor) -> Tensor:
        """`[...]` to `[...]`."""
        return dropout(input, self.p) if self.training else input
