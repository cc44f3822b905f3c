"""The training loss: cross-entropy, which is the mean of -log p(the token that came next).

    -log p(target) = log(sum of exp(logit) over the vocabulary) - logit of the target

That sum over thousands of tokens is most of a small network's work. A sampled softmax (Bengio and
Senécal 2008; Jean et al. 2015) estimates it from a few. Only training uses it: scores are exact.
"""

from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.func import functional_call
from torch.nn import functional

from nextgram.models.neural.network import Network
from nextgram.models.neural.subwords import SubwordFeatures

UNKNOWN_RATE = 0.5
FLATTENING = 0.75  # the power of a frequency that a token is drawn by, as in word2vec
SHAPES_APART = 64  # the number of tokens that a step scores is a multiple of this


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
        replaced = torch.rand(tokens.shape) < self.rate[tokens]
        return tokens.masked_fill(replaced, self.unknown)


class Candidates(NamedTuple):
    """The tokens that one step scores."""

    tokens: Tensor  # [drawn], in order
    probability: Tensor  # [drawn], that each had of being drawn
    windows: Tensor  # [batch, length + 1], with each token's index among the drawn


class SampledSoftmax:
    """Draws the batch's own tokens and about `negatives` others."""

    def __init__(self, frequency: Tensor, negatives: int | None) -> None:
        # Frequent tokens make up most of the sum, so they are drawn by preference.
        weight = frequency**FLATTENING
        self.probability = torch.ones_like(weight)  # [vocab_size], of being drawn in a step
        if negatives is not None:
            self.probability = (weight / weight.sum() * negatives).clamp(max=1)

    def draw(self, windows: Tensor) -> Candidates:
        """The tokens to score in one step. Those of the `windows` are always among them."""
        probability = self.probability.index_fill(0, windows.flatten(), 1)
        is_drawn = torch.rand_like(probability) < probability  # [vocab_size]
        index = is_drawn.cumsum(0) - 1  # [vocab_size], among the drawn
        tokens = is_drawn.nonzero()[:, 0]
        # torch compiles a matrix product for each new shape, so few shapes are quicker. A filler
        # is infinitely sure to be drawn, and so counts for nothing.
        filler = (0, -len(tokens) % SHAPES_APART)
        of_tokens = functional.pad(probability[tokens], filler, value=torch.inf)
        return Candidates(functional.pad(tokens, filler), of_tokens, index[windows])


class CrossEntropy(torch.autograd.Function):
    """The mean of -log softmax(logits)[target], as torch's `cross_entropy` but in fewer passes.

    The gradient of a token's logit is its probability, less 1 for the target.
    """

    @staticmethod
    def forward(context: Any, logits: Tensor, targets: Tensor) -> Tensor:
        """From logits `[positions, tokens]` and targets `[positions, 1]`."""
        gradient = logits.softmax(dim=-1, dtype=logits.dtype)
        of_targets = gradient.gather(1, targets)  # [positions, 1]
        context.gradient = gradient.scatter_(1, targets, of_targets - 1)
        return -of_targets.float().clamp(min=torch.finfo().tiny).log().mean()

    @staticmethod
    def backward(context: Any, *of_loss: Tensor) -> tuple[Tensor, None]:
        """The gradient of the logits. The targets have none."""
        return context.gradient.mul_(of_loss[0] / len(context.gradient)), None


class SampledLoss(nn.Module):
    """A network's loss on windows of tokens `[batch, length + 1]`.

    With `sparse`, the gradient of a table of embeddings holds only the rows that a step has used.
    """

    def __init__(
        self,
        network: Network,
        unknown: UnknownTokens,
        negatives: int | None,
        subwords: SubwordFeatures | None = None,
        sparse: bool = False,
    ) -> None:
        super().__init__()
        self.network, self.subwords, self.unknown, self.sparse = network, subwords, unknown, sparse
        self.softmax = SampledSoftmax(unknown.frequency, negatives)

    def forward(self, windows: Tensor) -> Tensor:
        """The target at each position is the next token."""
        network = self.network
        # 1. Draw the tokens to score. That is the host's work, so a GPU never waits for it.
        drawn = self.softmax.draw(self.unknown(windows))
        tokens, probability, windows = (x.to(network.bias.device, non_blocking=True) for x in drawn)

        # 2. For this one step, they are the network's whole vocabulary.
        vectors = functional.embedding(tokens, network.token, sparse=self.sparse)  # [drawn, dim]
        if self.subwords is not None:
            vectors = vectors + self.subwords(tokens, self.sparse)
        hidden, _ = functional_call(network, {"token": vectors}, windows[:, :-1])

        # 3. A token that is drawn one time in ten stands for ten. Taking log(0.1) off its logit
        #    counts it ten times in the softmax's sum, which is then right on average.
        if network.untied is not None:
            vectors = functional.embedding(tokens, network.untied, sparse=self.sparse)
        bias = network.bias[tokens] - probability.log()  # [drawn]
        logits = functional.linear(hidden.flatten(0, 1), vectors, bias)  # [batch * length, drawn]
        targets = windows[:, 1:].reshape(-1, 1)
        return CrossEntropy.apply(logits, targets)  # type: ignore[no-untyped-call]

    def tables(self) -> list[Tensor]:
        """The weights that have a row for each token or subword feature."""
        of_subwords = None if self.subwords is None else self.subwords.table
        return [t for t in (self.network.token, self.network.untied, of_subwords) if t is not None]

    @torch.no_grad()
    def token_vectors(self) -> Tensor:
        """Each token's own vector plus its subwords', which make one plain table."""
        own = self.network.token
        if self.subwords is None:
            return own.detach()
        return self.subwords(torch.arange(len(own), device=own.device)).add_(own)
