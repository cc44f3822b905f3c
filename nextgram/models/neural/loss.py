"""The training loss: cross-entropy, which is the mean of -log p(the token that came next).

    -log p(target) = log(sum of exp(logit) over all classes) - logit of the target

That sum over thousands of classes is most of a small network's work. A sampled softmax (Bengio and
Senécal 2008; Jean et al. 2015) estimates it from a few. Only training uses it: scores are exact.
"""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from nextgram.models.neural.network import Network

ESCAPE_RATE = 0.5
FLATTENING = 0.75  # the power of a frequency that a class is drawn by, as in word2vec


class Escapes:
    """Teaches the escape class, for which the training text has no example.

    Tokens that occur once are the most like unseen ones (Good 1953), so in training they are
    replaced by the escape class half of the time.
    """

    def __init__(self, counts: Tensor, escape: int | None) -> None:
        self.escape = escape
        self.rate = torch.where(counts == 1, ESCAPE_RATE, 0.0)  # [classes]
        expected = counts
        if escape is not None:
            expected = counts - self.rate
            expected[escape] = self.rate.sum().clamp(min=ESCAPE_RATE)
        self.frequency = expected / expected.sum()  # [classes], once they are replaced

    def __call__(self, classes: Tensor) -> Tensor:
        """The classes, with some of the rarest replaced."""
        if self.escape is None:
            return classes
        replaced = torch.rand(classes.shape, device=classes.device) < self.rate[classes]
        return classes.masked_fill(replaced, self.escape)


class Candidates(NamedTuple):
    """The classes that one step scores."""

    classes: Tensor  # [drawn], in order
    chance: Tensor  # [drawn], that each had of being drawn
    targets: Tensor  # [tokens], each target's place among the drawn


class SampledSoftmax:
    """Draws the batch's own targets and about `negatives` other classes."""

    def __init__(self, frequency: Tensor, negatives: int | None) -> None:
        # Frequent classes make up most of the sum, so they are drawn by preference.
        weight = frequency**FLATTENING
        self.chance = torch.ones_like(weight)  # [classes], of being drawn in a step
        if negatives is not None:
            self.chance = (weight / weight.sum() * negatives).clamp(max=1)

    def draw(self, targets: Tensor) -> Candidates:
        """The classes to score in one step. The `targets` `[tokens]` are always among them."""
        chance = self.chance.index_fill(0, targets, 1)
        drawn = (torch.rand_like(chance) < chance).nonzero()[:, 0]
        return Candidates(drawn, chance[drawn], torch.searchsorted(drawn, targets))


def cross_entropy(network: Network, hidden: Tensor, candidates: Candidates) -> Tensor:
    """The mean loss of the targets, predicted from `hidden` `[tokens, dim]`."""
    # A class that is drawn one time in ten stands for ten. Taking log(chance) off its logit counts
    # it ten times in the softmax's sum, which is then right on average.
    bias = network.bias[candidates.classes] - candidates.chance.log()  # [drawn]
    vectors = network.output_vectors(candidates.classes)  # [drawn, dim]
    logits = functional.linear(hidden, vectors, bias)  # [tokens, drawn]
    return functional.cross_entropy(logits, candidates.targets)
