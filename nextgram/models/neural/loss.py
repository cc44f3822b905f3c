"""The training loss: cross-entropy, which is the mean of -log p(the token that came next).

    -log p(target) = log(sum of exp(logit) over the vocabulary) - logit of the target

That sum over thousands of tokens is most of a small network's work. A sampled softmax (Bengio and
Senécal 2008; Jean et al. 2015) estimates it from a few. Only training uses it: scores are exact.
"""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from nextgram.models.neural.network import Network

UNKNOWN_RATE = 0.5
FLATTENING = 0.75  # the power of a frequency that a token is drawn by, as in word2vec


class UnknownTokens:
    """Teaches the unknown (out-of-vocabulary) token, of which the training text has no example.

    Tokens that occur once are the most like unseen ones (Good 1953), so in training they are
    replaced by the unknown token half of the time.
    """

    def __init__(self, counts: Tensor, unknown: int | None) -> None:
        self.unknown = unknown
        self.rate = torch.where(counts == 1, UNKNOWN_RATE, 0.0)  # [vocab_size]
        expected = counts
        if unknown is not None:
            expected = counts - self.rate
            expected[unknown] = self.rate.sum().clamp(min=UNKNOWN_RATE)
        self.frequency = expected / expected.sum()  # [vocab_size], once they are replaced

    def __call__(self, tokens: Tensor) -> Tensor:
        """The tokens, with some of the rarest replaced."""
        if self.unknown is None:
            return tokens
        replaced = torch.rand(tokens.shape, device=tokens.device) < self.rate[tokens]
        return tokens.masked_fill(replaced, self.unknown)


class Candidates(NamedTuple):
    """The tokens that one step scores."""

    tokens: Tensor  # [drawn], in order
    probability: Tensor  # [drawn], that each had of being drawn
    targets: Tensor  # [batch * time], each target's index among the drawn


class SampledSoftmax:
    """Draws the batch's own targets and about `negatives` other tokens."""

    def __init__(self, frequency: Tensor, negatives: int | None) -> None:
        # Frequent tokens make up most of the sum, so they are drawn by preference.
        weight = frequency**FLATTENING
        self.probability = torch.ones_like(weight)  # [vocab_size], of being drawn in a step
        if negatives is not None:
            self.probability = (weight / weight.sum() * negatives).clamp(max=1)

    def draw(self, targets: Tensor) -> Candidates:
        """The tokens to score in one step. The `targets` are always among them."""
        probability = self.probability.index_fill(0, targets, 1)
        drawn = (torch.rand_like(probability) < probability).nonzero()[:, 0]
        return Candidates(drawn, probability[drawn], torch.searchsorted(drawn, targets))


def cross_entropy(network: Network, hidden: Tensor, candidates: Candidates) -> Tensor:
    """The mean loss of the targets, predicted from `hidden` `[batch * time, dim]`."""
    # A token that is drawn one time in ten stands for ten. Taking log(0.1) off its logit counts it
    # ten times in the softmax's sum, which is then right on average.
    bias = network.bias[candidates.tokens] - candidates.probability.log()  # [drawn]
    vectors = network.output_vectors(candidates.tokens)  # [drawn, dim]
    logits = functional.linear(hidden, vectors, bias)  # [batch * time, drawn]
    return functional.cross_entropy(logits, candidates.targets)


class SampledLoss:
    """A network's loss on windows of tokens `[batch, length + 1]`."""

    def __init__(self, network: Network, unknown: UnknownTokens, negatives: int | None) -> None:
        self.network, self.unknown = network, unknown
        self.softmax = SampledSoftmax(unknown.frequency, negatives)

    def __call__(self, windows: Tensor) -> Tensor:
        """The target at each position is the next token."""
        windows = self.unknown(windows)
        inputs, targets = windows[:, :-1], windows[:, 1:].contiguous()  # [batch, length]
        candidates = self.softmax.draw(targets.flatten())
        hidden, _ = self.network(inputs)  # [batch, length, dim]
        return cross_entropy(self.network, hidden.flatten(0, 1), candidates)
