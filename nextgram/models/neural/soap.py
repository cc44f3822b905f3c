"""SOAP (Vyas et al. 2024), one-sided: Adam in the axes that suit each matrix of weights.

Adam gives each weight its own step size. That works best when the weights' gradients have nothing
to do with each other, but a layer's inputs rise and fall together, and so do the gradients. SOAP
turns the gradient into axes in which they do not, takes Adam's step there, and turns it back.
"""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

BETAS = (0.9, 0.99)  # how slowly the mean and the mean square of the gradient move
COVARIANCE_DECAY = 0.95
EPSILON = 1e-9
# The axes drift slowly and are dear to find. In the first steps they are renewed more often.
COVARIANCE_EVERY, AXES_EVERY, FIRST_RENEWALS = 4, 40, (1, 2, 4, 8, 16)


class Soap(torch.optim.Optimizer):
    """For matrices `[outputs, inputs]`, with weight decay as AdamW has it.

    With `bfloat16` it turns the gradient with 16-bit products, which is exact enough for a step.
    """

    def __init__(
        self, matrices: Iterable[Tensor], lr: float, weight_decay: float, bfloat16: bool = False
    ) -> None:
        super().__init__(matrices, {"lr": lr, "weight_decay": weight_decay})
        self.dtype = torch.bfloat16 if bfloat16 else torch.float32

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        """Move each matrix against its gradient."""
        for group in self.param_groups:
            for weight in group["params"]:
                state = self.state[weight]
                if not state:
                    state.update(_first_state(weight))
                state["step"] += 1
                _follow_axes(state, weight.grad)
                axes = state["axes"].to(self.dtype)
                turned = weight.grad.to(self.dtype) @ axes
                direction = _adam_direction(state, turned.float()).to(self.dtype) @ axes.T
                weight.mul_(1 - group["lr"] * group["weight_decay"])
                weight.add_(direction, alpha=-group["lr"])


def _first_state(weight: Tensor) -> dict[str, Any]:
    inputs = weight.shape[1]
    return {
        "step": 0,
        "mean": torch.zeros_like(weight),  # of the turned gradient
        "square": torch.zeros_like(weight),
        "covariance": weight.new_zeros(inputs, inputs),
        "axes": torch.eye(inputs, device=weight.device),  # one in each column
    }


def _follow_axes(state: dict[str, Any], gradient: Tensor) -> None:
    """The axes are the eigenvectors of the covariance of the gradient's columns."""
    step, covariance = state["step"], state["covariance"]
    if step <= FIRST_RENEWALS[-1] or step % COVARIANCE_EVERY == 0:
        covariance.addmm_(gradient.T, gradient, beta=COVARIANCE_DECAY)
    if step in FIRST_RENEWALS or step % AXES_EVERY == 0:
        # Doubles keep this sound where a unit is dead. Apple's GPUs have none.
        exact = (covariance.cpu() if covariance.is_mps else covariance).double()
        axes = torch.linalg.eigh(exact.nan_to_num(0, 0, 0)).eigenvectors.to(covariance)
        turn = state["axes"].T @ axes  # [old axes, new axes]
        state["mean"] = state["mean"] @ turn
        state["square"] = state["square"] @ turn.square()
        state["axes"] = axes


def _adam_direction(state: dict[str, Any], gradient: Tensor) -> Tensor:
    """Adam (Kingma and Ba 2015): the gradient's running mean over its running size."""
    mean = state["mean"].lerp_(gradient, 1 - BETAS[0])
    square = state["square"].lerp_(gradient.square(), 1 - BETAS[1])
    # Both began at 0, which makes them too small in the first steps.
    correction = (1 - BETAS[1] ** state["step"]) ** 0.5 / (1 - BETAS[0] ** state["step"])
    return (mean / square.sqrt().add_(EPSILON)).mul_(correction)
