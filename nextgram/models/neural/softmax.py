"""The exact log probability of each target, which takes a sum over the whole vocabulary.

    log p(target) = logit of the target - log(sum of exp(logit) over the vocabulary)

That sum is most of the work of scoring. It is taken tile by tile, so that the logits
`[positions, vocab_size]` never leave the processor's cache.
"""

import torch
from torch import Tensor

from nextgram.models.neural.device import linear

POSITIONS, CPU_TILE, GPU_TILE = 512, 1024, 1 << 16  # a tile is [POSITIONS, that many tokens]


def target_log_probs(hidden: Tensor, vectors: Tensor, bias: Tensor, targets: Tensor) -> Tensor:
    """`hidden` is `[positions, dim]`, `vectors` `[vocab_size, dim]`, `targets` `[positions]`."""
    tile = CPU_TILE if hidden.is_cpu else GPU_TILE
    tiles = list(zip(vectors.split(tile), bias.split(tile), strict=True))
    hidden, log_sums = hidden.float(), []
    with torch.autocast("cuda", enabled=False):  # or the probabilities would not add up to 1
        for some in hidden.split(POSITIONS):
            of_tiles = [_log_sum_exp(linear(some, *each)) for each in tiles]  # each [positions]
            log_sums.append(torch.stack(of_tiles, dim=1).logsumexp(dim=1))
    own = (hidden * vectors[targets]).sum(dim=1) + bias[targets]
    return (own - torch.cat(log_sums)).clamp(max=0)


def _log_sum_exp(logits: Tensor) -> Tensor:
    """As torch's `logsumexp` over each row, but in the logits' own memory."""
    largest = logits.amax(dim=1, keepdim=True)
    return logits.sub_(largest).exp_().sum(dim=1).log_() + largest[:, 0]
