"""Training a network on the windows by gradient descent."""

import copy
import math
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from nextgram.models.neural import resume
from nextgram.models.neural.language_model import NetworkModel
from nextgram.models.neural.loss import Loss
from nextgram.models.neural.network import Network
from nextgram.models.neural.params import NetworkParams, TrainParams
from nextgram.runtime.errors import UserError, note
from nextgram.runtime.progress import progress
from nextgram.storage.arrays import Array
from nextgram.tensors.embeddings import Embeddings
from nextgram.tensors.windows import Windows
from nextgram.tokens.tokenizer import Tokenizer

VALID_TOKENS = 20_000  # how much of the valid split is scored during training
WARM_UP = 0.05  # the share of the steps in which the learning rate rises
LAST_RATE = 0.3  # the share of the learning rate that is left at the end
TOKEN_LENGTH, POSITION_LENGTH = 0.5, 0.1  # of the vectors that training starts from

Curve = list[tuple[int, float, float | None]]  # step, train loss, valid loss


@dataclass(frozen=True)
class Material:
    """What a network learns from."""

    tokenizer: Tokenizer
    windows: Windows
    start: Embeddings
    counts: Array  # of each id in train
    valid: Array


def set_up(params: TrainParams) -> torch.device:
    present = {"cpu": lambda: True, "cuda": torch.cuda.is_available, "mps": torch.mps.is_available}
    if not present[params.device]():
        raise UserError(
            f"train.device is {params.device}, but torch {torch.__version__} finds no such device "
            "here. Set it to cpu, or install a torch that was built for your accelerator."
        )
    os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")  # CUDA repeats itself only so
    torch.use_deterministic_algorithms(True, warn_only=params.device != "cpu")
    torch.utils.deterministic.fill_uninitialized_memory = False  # type: ignore[attr-defined]
    torch.set_num_threads(params.threads)
    return torch.device(params.device)


def _start(
    material: Material, params: NetworkParams, device: torch.device
) -> tuple[NetworkModel, Loss]:
    """A network that begins as the unigram model, with the checkpoint's vectors made short."""
    token, position = material.start.token.weight, material.start.position.weight
    (length, dim), seen = position.shape, np.flatnonzero(material.counts)
    model = NetworkModel(material.tokenizer, seen, length, dim, params)
    network = model.network.to(device)
    rows = np.append(seen, np.argmin(material.counts))[: len(network.bias)]  # escape: any unseen id
    counts = torch.tensor(material.counts[rows], dtype=torch.float32, device=device)
    loss = Loss(counts, model.escape, params.negatives)
    with torch.no_grad():
        network.token.copy_(token[rows] * TOKEN_LENGTH / dim**0.5)
        network.bias.copy_(loss.frequency.log())
        if network.position.requires_grad:
            network.position.copy_(position * POSITION_LENGTH / dim**0.5)
    return model, loss


def _batches(windows: int, size: int, seed: int, done: int) -> Iterator[Tensor]:
    """Window numbers for each step after the first `done`, shuffled anew for each epoch."""
    epoch, skip = divmod(done, math.ceil(windows / size))
    while True:
        order = torch.from_numpy(np.random.default_rng([seed, epoch]).permutation(windows))
        yield from (order[start : start + size] for start in range(skip * size, windows, size))
        epoch, skip = epoch + 1, 0


def _optimizer(network: Network, params: NetworkParams) -> torch.optim.Optimizer:
    matrices = [weight for weight in network.parameters() if weight.ndim > 1]
    biases = [weight for weight in network.parameters() if weight.ndim == 1]
    groups: list[dict[str, Any]] = [{"params": matrices}, {"params": biases, "weight_decay": 0}]
    return torch.optim.AdamW(
        groups, betas=(0.9, 0.99), weight_decay=params.weight_decay, fused=True
    )


def train(
    name: str, material: Material, params: NetworkParams, shared: TrainParams, checkpoint: Path
) -> tuple[NetworkModel, Curve]:
    """Return the weights that scored best on valid (the last, without valid) and the loss curve."""
    device = set_up(shared)
    torch.manual_seed(shared.seed)
    model, loss_of = _start(material, params, device)
    # `learner` takes the steps. The model is its running average, which is steadier and better.
    learner = copy.deepcopy(model.network).train()
    optimizer = _optimizer(learner, params)
    epoch = math.ceil(len(material.windows) / params.batch_size)
    steps = min(budget for budget in (params.steps, epoch * (params.epochs or 0)) if budget)
    stops = {math.ceil(steps * (k + 1) / params.validations) for k in range(params.validations)}
    hopeless = 3 * math.log(len(learner.bias)) + 10  # far worse than guessing

    curve: Curve = []
    best = model.network.state_dict()
    if state := resume.load(checkpoint):
        learner.load_state_dict(state["learner"])
        model.network.load_state_dict(state["average"])
        optimizer.load_state_dict(state["optimizer"])
        curve, best = state["curve"], state["best"]
        note(f"Resuming the {name} from step {curve[-1][0]}.")
    done = curve[-1][0] if curve else 0

    losses: list[float] = []
    batches = _batches(len(material.windows), params.batch_size, shared.seed, done)
    bar = progress(range(done + 1, steps + 1), name, initial=done, total=steps, unit="step")
    for step, batch in zip(bar, batches, strict=False):
        # A step's randomness follows from its number, so a resumed run repeats it.
        torch.manual_seed(int(np.random.SeedSequence([shared.seed, step]).generate_state(1)[0]))
        pace = min(step / (WARM_UP * steps), 1 - (1 - LAST_RATE) * step / steps)
        for group in optimizer.param_groups:
            group["lr"] = params.learning_rate * pace

        inputs, targets = (model.classes(ids.numpy()) for ids in material.windows[batch])
        loss = loss_of(learner, inputs, targets)
        losses.append(loss.item())
        if not losses[-1] < hopeless:
            bar.close()
            resume.clear(checkpoint)
            raise UserError(
                f"The {name}'s loss diverged to {losses[-1]:.3g} at step {step}. "
                f"Lower {name}.learning_rate, which is {params.learning_rate:g}."
            )
        optimizer.zero_grad()
        torch.autograd.backward(loss)
        torch.nn.utils.clip_grad_norm_(learner.parameters(), 1.0)
        optimizer.step()
        with torch.no_grad():
            for average, weight in zip(
                model.network.parameters(), learner.parameters(), strict=True
            ):
                average.lerp_(weight, 1 - min(params.average, step / (step + 10)))
        bar.set_postfix(loss=f"{losses[-1]:.2f}", refresh=False)

        if step in stops:
            scores = model.log_probs(material.valid)
            valid = -float(scores.mean()) if len(scores) else None
            if valid is None or all(earlier is None or valid < earlier for *_, earlier in curve):
                best = copy.deepcopy(model.network.state_dict())
            curve.append((step, sum(losses) / len(losses), valid))
            losses = []
            resume.save(
                checkpoint,
                {
                    "learner": learner.state_dict(),
                    "average": model.network.state_dict(),
                    "optimizer": optimizer.state_dict(),
                    "best": best,
                    "curve": curve,
                },
            )
    bar.close()
    model.network.load_state_dict(best)
    return model, curve
