"""One step of training: predict a batch, measure the surprise, and move the weights to lessen it.

This is stochastic gradient descent, with the four aids that nearly every language model has: an
adaptive optimizer, a learning-rate schedule, gradient clipping, and an average of the weights.
"""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim import AdamW, Optimizer
from torch.optim.lr_scheduler import LambdaLR

from nextgram.models.neural.params import NetworkParams
from nextgram.models.neural.soap import BETAS, Soap

WARM_UP = 0.05  # the share of the steps in which the learning rate rises
LAST_RATE = 0.3  # the share of the learning rate that is left at the end
MAX_GRAD_NORM = 1.0


class DivergedError(ArithmeticError):
    """The steps were so long that the network now does far worse than guessing."""


def schedule(step: int, steps: int) -> float:
    """The share of the learning rate in each step, from 1 to `steps`.

    It rises while the optimizer learns how large the gradients are (the warm-up), and then falls
    in a straight line, so that the weights can settle.
    """
    return min(step / (WARM_UP * steps), 1 - (1 - LAST_RATE) * step / steps)


def optimizers(network: nn.Module, params: NetworkParams) -> list[Optimizer]:
    """AdamW (Loshchilov and Hutter 2019), and if asked for, SOAP for the layers' matrices."""
    learned = [weight for weight in network.parameters() if weight.requires_grad]
    for_soap: set[Tensor] = set()
    if params.optimizer == "soap":  # a table of embeddings has no inputs to turn
        layers = [part for part in network.modules() if isinstance(part, nn.Linear | nn.RNNBase)]
        for_soap = {weight for part in layers for weight in part.parameters() if weight.ndim == 2}
        for_soap &= set(learned)
    groups: list[dict[str, Any]] = [
        {"params": [weight for weight in learned if weight.ndim > 1 and weight not in for_soap]},
        {"params": [weight for weight in learned if weight.ndim == 1], "weight_decay": 0},  # biases
    ]
    rate, decay = params.learning_rate, params.weight_decay
    adam = AdamW(groups, rate, BETAS, weight_decay=decay, fused=True)
    if not for_soap:
        return [adam]
    return [adam, Soap([weight for weight in learned if weight in for_soap], rate, decay)]


class MovingAverage:
    """An exponential moving average (EMA) of the weights (after Polyak and Juditsky 1992).

    Each batch pulls the weights its own way. Their average is steadier, and predicts better.
    """

    def __init__(self, network: nn.Module, decay: float) -> None:
        self.decay, self.steps = decay, 0
        self.weights = [weight for weight in network.parameters() if weight.requires_grad and decay]
        self.averages = [weight.detach().clone() for weight in self.weights]

    def update(self) -> None:
        """Follow the weights a little way."""
        self.steps += 1
        decay = min(self.decay, self.steps / (self.steps + 10))  # forgets the start quickly
        for average, weight in zip(self.averages, self.weights, strict=True):
            average.lerp_(weight.detach(), 1 - decay)

    @contextmanager
    def applied(self) -> Iterator[None]:
        """For a while, the network has the averaged weights."""
        own = [weight.data for weight in self.weights]
        for weight, average in zip(self.weights, self.averages, strict=True):
            weight.data = average
        try:
            yield
        finally:
            for weight, data in zip(self.weights, own, strict=True):
                weight.data = data

    def state_dict(self) -> dict[str, Any]:
        """What a checkpoint keeps of it."""
        return {"steps": self.steps, "averages": self.averages}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Go on from a checkpoint."""
        self.steps = state["steps"]
        for average, stored in zip(self.averages, state["averages"], strict=True):
            average.copy_(stored)


def has_bfloat16(device: torch.device) -> bool:
    """Whether torch will use instructions for bfloat16. Without them it is far slower, or fails."""
    features = torch.cpu.get_capabilities()
    in_processor = features.get("avx512_bf16") or features.get("amx_bf16")
    if device.type != "cpu" or not in_processor or not torch.backends.mkldnn.is_available():
        return False
    return bool(torch.ops.mkldnn._is_mkldnn_bf16_supported())  # which heeds ONEDNN_MAX_CPU_ISA


class Learner:
    """A network, and all that its training carries from one step to the next."""

    def __init__(
        self,
        network: nn.Module,
        loss: Callable[[Tensor], Tensor],
        vocab_size: int,
        params: NetworkParams,
        steps: int,
    ) -> None:
        self.network, self.loss, self.steps = network, loss, steps
        self.divergence_threshold = 3 * math.log(vocab_size) + 10  # guessing costs log(vocab_size)
        self.bfloat16 = params.mixed_precision and has_bfloat16(next(network.parameters()).device)
        self.average = MovingAverage(network, params.average)
        self.optimizers = optimizers(network, params)
        self.schedules = [
            LambdaLR(optimizer, lambda done: schedule(done + 1, steps))
            for optimizer in self.optimizers
        ]

    def step(self, windows: Tensor) -> float:
        """Learn from the tokens `[batch, length + 1]`. Gives the loss before it did."""
        # 1. Forward: how surprised is the network by each next token? In mixed precision
        #    (Micikevicius et al. 2018) the products use 16-bit numbers, and the weights keep 32.
        with torch.autocast("cpu", torch.bfloat16, enabled=self.bfloat16):
            loss = self.loss(windows)

        # 2. Backward: how does the loss change with each weight? Clipping the gradient's norm
        #    (Pascanu et al. 2013) keeps one unusual batch from undoing what was learned.
        loss.backward()
        norm = nn.utils.clip_grad_norm_(self.network.parameters(), MAX_GRAD_NORM)
        if not (loss < self.divergence_threshold and norm.isfinite()):  # NaN fails both
            raise DivergedError(loss.item())

        # 3. Move the weights against the gradient, and set the next step's learning rate.
        for optimizer, rates in zip(self.optimizers, self.schedules, strict=True):
            optimizer.step()
            rates.step()
        self.network.zero_grad()

        # 4. The average, which is the network that is kept, follows a little way.
        self.average.update()
        return loss.item()

    def parts(self) -> list[Any]:
        """Everything with a `state_dict` that the next step depends on."""
        return [self.network, self.average, *self.optimizers, *self.schedules]
