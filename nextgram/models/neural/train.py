"""A training run: steps over the shuffled windows, with a look at the valid split now and then.

The step itself is in step.py. Here are the first weights, the order of the batches, early stopping
(the weights that scored best on valid are kept) and resuming.
"""

import copy
import math
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean, median
from typing import cast

import numpy as np
import torch
from torch import Tensor

from nextgram.models.neural import resume
from nextgram.models.neural.config import LossPoint, best_point
from nextgram.models.neural.loss import Escapes
from nextgram.models.neural.network import Network
from nextgram.models.neural.network_model import NetworkModel, torch_threads
from nextgram.models.neural.params import FromScratchParams, NetworkParams, TrainParams
from nextgram.models.neural.spelling import Spelling
from nextgram.models.neural.step import DivergedError, Learner
from nextgram.runtime.errors import UserError, note
from nextgram.runtime.progress import progress
from nextgram.storage.arrays import Array
from nextgram.tensors.embeddings import Embeddings
from nextgram.tensors.windows import WindowDataset
from nextgram.tokens.tokenizer import Tokenizer

TOKEN_LENGTH, POSITION_LENGTH = 0.5, 0.1  # of the vectors that training starts from
TIMED_STEPS = 8  # after which a run says how long it expects to take


@dataclass(frozen=True)
class TrainingData:
    """What a network learns from."""

    tokenizer: Tokenizer
    windows: WindowDataset
    seeded: Embeddings
    counts: Array  # of each id in train
    valid: Array


def require_device(params: TrainParams) -> torch.device:
    """The device to train on, if it exists."""
    present = {"cpu": lambda: True, "cuda": torch.cuda.is_available, "mps": torch.mps.is_available}
    if not present[params.device]():
        raise UserError(
            f"train.device is {params.device}, but torch {torch.__version__} finds no such device.",
            "Set it to cpu, or install a torch that was built for your accelerator.",
        )
    return torch.device(params.device)


@contextmanager
def repeatable(params: TrainParams) -> Iterator[None]:
    """Make torch repeat itself bit for bit, and leave its settings and its seed as they were."""
    was_deterministic = torch.are_deterministic_algorithms_enabled()
    only_warned = torch.is_deterministic_algorithms_warn_only_enabled()
    os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")  # CUDA repeats itself only so
    torch.use_deterministic_algorithms(True, warn_only=params.device != "cpu")
    torch.utils.deterministic.fill_uninitialized_memory = False  # type: ignore[attr-defined]
    try:
        with torch_threads(params.threads), torch.random.fork_rng([]), torch.enable_grad():
            yield
    finally:
        torch.use_deterministic_algorithms(was_deterministic, warn_only=only_warned)


@torch.no_grad()
def _start_as_unigram(network: Network, seeded: Embeddings, ids: Array, frequency: Tensor) -> None:
    """With short vectors the logits are nearly the biases, and those are the log frequencies."""
    root_dim = network.token.shape[1] ** 0.5  # the length of a seeded vector
    network.token.copy_(seeded.token.weight[ids] * TOKEN_LENGTH / root_dim)
    network.bias.copy_(frequency.log())
    if network.position.requires_grad:
        network.position.copy_(seeded.position.weight * POSITION_LENGTH / root_dim)


def _new_learner(
    model: NetworkModel, data: TrainingData, params: NetworkParams, steps: int
) -> Learner:
    """A learner for a copy of the model's network."""
    network, ids = copy.deepcopy(model.network), model.ids_of_classes()
    device = network.bias.device
    counts = torch.tensor(data.counts[ids], dtype=torch.float32, device=device)
    escapes = Escapes(counts, model.escape)
    if isinstance(params, FromScratchParams):
        _start_as_unigram(network, data.seeded, ids, escapes.frequency)
        if params.spelling:
            tokens = [data.tokenizer.label(i) if data.counts[i] else "" for i in ids.tolist()]
            network.spelling = Spelling(tokens, network.token.shape[1]).to(device)
    return Learner(network, escapes, params, steps)


def batches(windows: int, size: int, seed: int, done: int) -> Iterator[Tensor]:
    """Window numbers for each step after the first `done`, shuffled anew for each epoch."""
    epoch, skip = divmod(done, math.ceil(windows / size))
    while True:
        order = torch.from_numpy(np.random.default_rng([seed, epoch]).permutation(windows))
        yield from (order[start : start + size] for start in range(skip * size, windows, size))
        epoch, skip = epoch + 1, 0


def _validate(model: NetworkModel, learner: Learner, data: TrainingData) -> float | None:
    """Give the model the averaged weights. Its loss on valid, if there is any."""
    model.network = copy.deepcopy(cast(Network, learner.average.module))
    model.network.fold_spelling()
    # A step's loss is that of the weights before it, so the last step could diverge unnoticed.
    train_loss = -float(model.log_probs(data.windows.tokens(0).numpy()).mean())
    if not train_loss < learner.hopeless:
        raise DivergedError(train_loss)
    return -float(model.log_probs(data.valid).mean()) if len(data.valid) > 1 else None


def _note_duration(name: str, seconds: float) -> None:
    about = f"{seconds / 60:.0f} minutes" if seconds > 100 else f"{max(1, seconds):.0f} s"
    note(f"At this pace, training the {name} takes about {about}.")


def _restore(learner: Learner, path: Path) -> tuple[list[LossPoint], dict[str, Tensor]]:
    """Put the learner where a killed run left it. Gives that run's curve and best weights."""
    checkpoint = resume.load(path)
    if checkpoint is None:
        return [], {}
    for part, state in zip(learner.parts(), checkpoint["learner"], strict=True):
        part.load_state_dict(state)
    return [LossPoint(**point) for point in checkpoint["curve"]], checkpoint["best"]


def _save(learner: Learner, curve: list[LossPoint], best: dict[str, Tensor], path: Path) -> None:
    states = [part.state_dict() for part in learner.parts()]
    points = [point.model_dump() for point in curve]
    resume.save(path, resume.Checkpoint(learner=states, best=best, curve=points))


def train(
    name: str,
    data: TrainingData,
    params: NetworkParams,
    shared: TrainParams,
    checkpoint: Path | None,
) -> tuple[NetworkModel, list[LossPoint]]:
    """The weights that scored best on valid (the last, without valid), and the loss curve."""
    device = require_device(shared)
    torch.manual_seed(shared.seed)
    length, dim = data.seeded.position.weight.shape
    model = NetworkModel.new(data.tokenizer, data.counts, length, dim, params)
    steps = params.total_steps(len(data.windows))
    if not steps:
        return model, []
    model.network.to(device)
    learner = _new_learner(model, data, params, steps)
    stops = {math.ceil(steps * k / params.validations) for k in range(1, params.validations + 1)}

    curve, best = _restore(learner, checkpoint) if checkpoint else ([], {})
    done = curve[-1].step if curve else 0
    if done:
        note(f"Resuming the {name} from step {done}.")

    losses, seconds = [], []
    order = batches(len(data.windows), params.batch_size, shared.seed, done)
    try:
        with progress(None, name, initial=done, total=steps, unit="step") as bar:
            for step in range(done + 1, steps + 1):
                began = time.perf_counter()
                # A step's randomness follows from its number, so a resumed run repeats it.
                torch.manual_seed(np.random.SeedSequence([shared.seed, step]).generate_state(1)[0])
                losses.append(learner.step(model.classes(data.windows.tokens(next(order)).numpy())))
                seconds.append(time.perf_counter() - began)
                if len(seconds) == TIMED_STEPS:
                    _note_duration(name, median(seconds) * (steps - done))
                bar.set_postfix(loss=f"{losses[-1]:.2f}", refresh=False)
                bar.update()

                if step in stops:
                    valid_loss = _validate(model, learner, data)
                    curve.append(
                        LossPoint(step=step, train_loss=fmean(losses), valid_loss=valid_loss)
                    )
                    losses = []
                    if best_point(curve).step == step:
                        best = model.network.state_dict()
                    if checkpoint and step < steps:
                        _save(learner, curve, best, checkpoint)
    except DivergedError as loss:
        if checkpoint:
            resume.clear(checkpoint)
        raise UserError(
            f"The {name}'s loss diverged to {loss.args[0]:.3g} at step {step}.",
            f"Lower {name}.learning_rate, which is {params.learning_rate:g}.",
        ) from None
    model.network.cpu().load_state_dict(best)
    return model, curve
