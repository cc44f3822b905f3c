"""One step of training: predict a batch, measure the surprise, and move the weights to lessen it.

This is stochastic gradient descent, with the four aids that nearly every language model has: an
adaptive optimizer, a learning-rate schedule, gradient clipping, and an average of the weights.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from torch import Tensor, nn
from torch.optim import AdamW, Optimizer
from torch.optim.lr_scheduler import LambdaLR

from nextgram.models.neural import distributed
from nextgram.models.neural.device import has_bfloat16, mixed_precision
from nextgram.models.neural.params import NetworkParams
from nextgram.models.neural.row_rmsprop import RowRMSprop
from nextgram.models.neural.soap import BETAS, Soap

WARM_UP = 0.05  # the share of the steps in which the learning rate rises
LAST_RATE = 0.3  # the share of the learning rate that is left at the end
MAX_GRAD_NORM = 1.0
NOTICEABLE = 0.92  # the average moves once it would keep less than this share of itself


def schedule(step: int, steps: int) -> float:
    """The share of the learning rate in each step, from 1 to `steps`.

    It rises while the optimizer learns how large the gradients are (the warm-up), and then falls
    in a straight line, so that the weights can settle.
    """
    return min(step / (WARM_UP * steps), 1 - (1 - LAST_RATE) * step / steps)


def optimizers(
    network: nn.Module, tables: list[Tensor], params: NetworkParams, bfloat16: bool
) -> list[Optimizer]:
    """AdamW (Loshchilov and Hutter 2019), or SOAP for the layers and RMSprop for the `tables`."""
    learned = [weight for weight in network.parameters() if weight.requires_grad]
    rate, decay = params.learning_rate, params.weight_decay
    chosen: list[Optimizer] = []
    if params.optimizer == "soap":
        layers = [part for part in network.modules() if isinstance(part, nn.Linear | nn.RNNBase)]
        of_layers = {weight for part in layers for weight in part.parameters() if weight.ndim == 2}
        if matrices := [weight for weight in learned if weight in of_layers]:
            chosen.append(Soap(matrices, rate, decay, bfloat16))
        if tables:
            chosen.append(RowRMSprop(tables, rate, decay))
        taken = of_layers | set(tables)
        learned = [weight for weight in learned if weight not in taken]
    groups: list[dict[str, Any]] = [
        {"params": [weight for weight in learned if weight.ndim > 1]},
        {"params": [weight for weight in learned if weight.ndim == 1], "weight_decay": 0},  # biases
    ]
    return [AdamW(groups, rate, BETAS, weight_decay=decay, fused=True), *chosen]


def clip_gradient(network: nn.Module) -> None:
    """Shorten the gradient of all weights together to `MAX_GRAD_NORM`, if it is longer."""
    gradients = []
    for weight in network.parameters():
        if weight.grad is not None and weight.grad.is_sparse:
            weight.grad = weight.grad.coalesce()
            gradients.append(weight.grad.values())
        elif weight.grad is not None:
            gradients.append(weight.grad)
    share = (MAX_GRAD_NORM / nn.utils.get_total_norm(gradients)).clamp(max=1)
    for gradient in gradients:
        gradient.mul_(share)


class MovingAverage:
    """An exponential moving average (EMA) of the weights (after Polyak and Juditsky 1992).

    Each batch pulls the weights its own way. Their average is steadier, and predicts better.
    A slow average takes its update for several steps at once.
    """

    def __init__(self, network: nn.Module, decay: float) -> None:
        self.decay, self.steps, self.kept = decay, 0, 1.0
        self.weights = [weight for weight in network.parameters() if weight.requires_grad and decay]
        self.averages = [weight.detach().clone() for weight in self.weights]

    def update(self) -> None:
        """Follow the weights a little way. Tiny moves are saved up, since each reads them all."""
        self.steps += 1
        self.kept *= min(self.decay, self.steps / (self.steps + 10))  # forgets the start quickly
        if self.kept < NOTICEABLE:
            for average, weight in zip(self.averages, self.weights, strict=True):
                average.lerp_(weight.detach(), 1 - self.kept)
            self.kept = 1.0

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
        return {"steps": self.steps, "kept": self.kept, "averages": self.averages}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Go on from a checkpoint."""
        self.steps, self.kept = state["steps"], state["kept"]
        for average, stored in zip(self.averages, state["averages"], strict=True):
            average.copy_(stored)


class Learner:
    """All that training carries from one step to the next.

    `loss` is a module that holds the network, and gives its loss on a batch of windows.
    """

    def __init__(
        self, loss: nn.Module, tables: list[Tensor], params: NetworkParams, steps: int
    ) -> None:
        self.loss, self.device = loss, next(loss.parameters()).device
        self.bfloat16 = params.mixed_precision and has_bfloat16(self.device)
        self.forward = distributed.synchronised(loss)
        self.average = MovingAverage(loss, params.average)
        self.optimizers = optimizers(loss, tables, params, self.bfloat16)
        self.schedules = [
            LambdaLR(optimizer, lambda done: schedule(done + 1, steps))
            for optimizer in self.optimizers
        ]

    def step(self, windows: Tensor) -> Tensor:
        """Learn from the tokens `[batch, length + 1]`. Gives the loss before it did.

        The loss stays on the device: to read it, the host would have to wait for a GPU.
        """
        # 1. Forward: how surprised is the network by each next token? In mixed precision
        #    (Micikevicius et al. 2018) the products use 16-bit numbers, and the weights keep 32.
        with mixed_precision(self.device, self.bfloat16):
            loss = self.forward(windows)

        # 2. Backward: how does the loss change with each weight? Clipping the gradient's norm
        #    (Pascanu et al. 2013) keeps one unusual batch from undoing what was learned.
        loss.backward()
        clip_gradient(self.loss)

        # 3. Move the weights against the gradient, and set the next step's learning rate.
        for optimizer, rates in zip(self.optimizers, self.schedules, strict=True):
            optimizer.step()
            rates.step()
        self.loss.zero_grad()

        # 4. The average, which is the network that is kept, follows a little way.
        self.average.update()
        return loss.detach()

    def parts(self) -> list[Any]:
        """Everything with a `state_dict` that the next step depends on."""
        return [self.loss, self.average, *self.optimizers, *self.schedules]
