"""One step of training: predict a batch, measure the surprise, and move the weights to lessen it.

This is stochastic gradient descent, with the four aids that nearly every language model has: an
adaptive optimizer, a learning-rate schedule, gradient clipping, and an average of the weights.
"""

import math
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim import AdamW, Optimizer
from torch.optim.lr_scheduler import LambdaLR
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn

from nextgram.models.neural.loss import Escapes, SampledSoftmax, cross_entropy
from nextgram.models.neural.network import Network
from nextgram.models.neural.params import NetworkParams
from nextgram.models.neural.soap import BETAS, Soap

WARM_UP = 0.05  # the share of the steps in which the learning rate rises
LAST_RATE = 0.3  # the share of the learning rate that is left at the end
LONGEST_GRADIENT = 1.0


class DivergedError(ArithmeticError):
    """The steps were so long that the network now does far worse than guessing."""


def schedule(step: int, steps: int) -> float:
    """The share of the learning rate in each step, from 1 to `steps`.

    It rises while the optimizer learns how large the gradients are (the warm-up), and then falls
    in a straight line, so that the weights can settle.
    """
    return min(step / (WARM_UP * steps), 1 - (1 - LAST_RATE) * step / steps)


def optimizers(network: Network, params: NetworkParams) -> list[Optimizer]:
    """AdamW (Loshchilov and Hutter 2019), and if asked for, SOAP for the layers' matrices."""
    learned = [weight for weight in network.parameters() if weight.requires_grad]
    for_soap: set[Tensor] = set()
    if params.optimizer == "soap":  # a table of embeddings has no inputs to turn
        layers = [part for part in network.modules() if isinstance(part, nn.Linear | nn.RNNBase)]
        for_soap = {weight for part in layers for weight in part.parameters() if weight.ndim == 2}
    groups: list[dict[str, Any]] = [
        {"params": [weight for weight in learned if weight.ndim > 1 and weight not in for_soap]},
        {"params": [weight for weight in learned if weight.ndim == 1], "weight_decay": 0},  # biases
    ]
    rate, decay = params.learning_rate, params.weight_decay
    adam = AdamW(groups, rate, BETAS, weight_decay=decay, fused=True)
    if not for_soap:
        return [adam]
    return [adam, Soap([weight for weight in learned if weight in for_soap], rate, decay)]


def moving_average(network: Network, decay: float) -> AveragedModel:
    """An exponential moving average (EMA) of the weights (after Polyak and Juditsky 1992).

    Each batch pulls the weights its own way. Their average is steadier, and predicts better.
    """

    def follow(averages: Any, weights: Any, steps: Tensor | int) -> None:
        young = int(steps) / (int(steps) + 10)  # forgets the random start quickly
        get_ema_multi_avg_fn(min(decay, young))(averages, weights, steps)

    average = AveragedModel(network, multi_avg_fn=follow)
    average.update_parameters(network)  # the first update only copies
    return average.eval()


def has_bfloat16(device: torch.device) -> bool:
    """Whether this is a processor with instructions for bfloat16. Without them it is far slower."""
    features = torch.cpu.get_capabilities()
    return device.type == "cpu" and bool(features.get("avx512_bf16") or features.get("amx_bf16"))


class Learner:
    """A network, and all that its training carries from one step to the next."""

    def __init__(self, network: Network, escapes: Escapes, params: NetworkParams, steps: int):
        self.network, self.escapes = network.train(), escapes
        self.softmax = SampledSoftmax(escapes.frequency, params.negatives)
        self.hopeless = 3 * math.log(len(network.bias)) + 10  # guessing costs log(classes)
        self.bfloat16 = params.mixed_precision and has_bfloat16(network.bias.device)
        self.average = moving_average(network, params.average)
        self.optimizers = optimizers(network, params)
        self.schedules = [
            LambdaLR(optimizer, lambda done: schedule(done + 1, steps))
            for optimizer in self.optimizers
        ]

    def step(self, windows: Tensor) -> float:
        """Learn from the classes `[batch, length + 1]`. Gives the loss before it did."""
        # 1. The target at each place is the next token.
        windows = self.escapes(windows)
        inputs, targets = windows[:, :-1], windows[:, 1:].contiguous()  # [batch, length]
        candidates = self.softmax.draw(targets.flatten())

        # 2. Forward: how surprised is the network by the targets? In mixed precision (Micikevicius
        #    et al. 2018) the matrix products use 16-bit numbers, and the weights keep their 32.
        with torch.autocast("cpu", torch.bfloat16, enabled=self.bfloat16):
            hidden, _ = self.network(inputs)  # [batch, length, dim]
            loss = cross_entropy(self.network, hidden.flatten(0, 1), candidates)

        # 3. Backward: how does the loss change with each weight? Clipping the gradient's length
        #    (Pascanu et al. 2013) keeps one odd batch from undoing what was learned.
        self.network.zero_grad()
        loss.backward()
        length = nn.utils.clip_grad_norm_(self.network.parameters(), LONGEST_GRADIENT)
        if not (loss < self.hopeless and length.isfinite()):  # NaN fails both
            raise DivergedError(loss.item())

        # 4. Move the weights against the gradient, and set the next step's learning rate.
        for optimizer, rates in zip(self.optimizers, self.schedules, strict=True):
            optimizer.step()
            rates.step()

        # 5. The average, which is the network that is kept, follows a little way.
        self.average.update_parameters(self.network)
        return loss.item()

    def parts(self) -> list[Any]:
        """Everything with a `state_dict` that the next step depends on."""
        return [self.network, self.average, *self.optimizers, *self.schedules]
