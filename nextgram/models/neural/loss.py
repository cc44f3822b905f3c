"""The training loss: how surprised the network is by each next token."""

import torch
from torch import Tensor
from torch.nn import functional

from nextgram.models.neural.network import Network

ESCAPE_RATE = 0.5


class Loss:
    """Cross-entropy over a sample of the classes.

    Scoring every class at every position is most of a small network's work. So a step scores the
    batch's own targets and about `negatives` other classes, frequent ones by preference. Each
    stands in for those left out, which keeps the softmax's sum right on average.
    """

    def __init__(self, counts: Tensor, escape: int | None, negatives: int | None) -> None:
        # No training token is unseen, so the escape class would never be learned. Tokens that
        # occur once are the most like unseen ones, and they play that part half of the time.
        self.escape = escape
        self.escape_rate = (counts == 1) * ESCAPE_RATE * (escape is not None)
        expected = counts - self.escape_rate
        if escape is not None:
            expected[escape] = self.escape_rate.sum().clamp(min=ESCAPE_RATE)
        self.frequency = expected / expected.sum()
        weight = self.frequency**0.75
        self.chance = (weight / weight.sum() * (negatives or torch.inf)).clamp(max=1)

    def __call__(self, network: Network, inputs: Tensor, targets: Tensor) -> Tensor:
        if self.escape is not None:
            tokens = torch.cat([inputs[:, :1], targets], 1)
            escapes = torch.rand(tokens.shape, device=tokens.device) < self.escape_rate[tokens]
            tokens = tokens.masked_fill(escapes, self.escape)
            inputs, targets = tokens[:, :-1], tokens[:, 1:]
        targets = targets.flatten().contiguous()

        chance = self.chance.index_fill(0, targets, 1)
        drawn = torch.rand_like(chance) < chance
        among = drawn.nonzero()[:, 0]
        hidden, _ = network(inputs)
        logits = network.logits(hidden.flatten(0, 1), among, -chance[among].log())
        return functional.cross_entropy(logits, torch.searchsorted(among, targets))
