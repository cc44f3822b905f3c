"""A training run: steps over the shuffled windows, with a look at the valid split now and then.

The step itself is in step.py. Here are the order of the batches, early stopping (the weights that
scored best on valid are kept) and resuming. Training from scratch and fine-tuning share them.
"""

import math
import os
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import fmean, median

import numpy as np
import torch
from torch import Tensor, nn

from nextgram.models.neural import resume
from nextgram.models.neural.config import LossPoint, best_point
from nextgram.models.neural.model import torch_threads
from nextgram.models.neural.params import NetworkParams, TrainParams
from nextgram.models.neural.step import DivergedError, Learner
from nextgram.runtime.errors import UserError, note
from nextgram.runtime.progress import progress

TIMED_STEPS = 8  # after which a run says how long it expects to take


class Task(ABC):
    """What a run learns from, and how it is judged."""

    learner: Learner
    windows: int  # how many there are

    @abstractmethod
    def batch(self, numbers: Tensor) -> Tensor:
        """The tokens `[batch, length + 1]` of the windows with these numbers."""

    @abstractmethod
    def losses(self) -> tuple[float, float | None]:
        """The network's exact loss on the first window, and on valid if there is any."""


def require_device(params: TrainParams) -> torch.device:
    """The device to train on, if it exists."""
    present = {"cpu": lambda: True, "cuda": torch.cuda.is_available, "mps": torch.mps.is_available}
    if not present[params.device]():
        raise UserError(
            f"train.device is {params.device}, but torch {torch.__version__} finds no such device.",
            "Set it to cpu, or install a torch that was built for your accelerator.",
        )
    try:  # a card is available even if this build of torch has no kernels for it
        (torch.ones(1, device=params.device) + 1).item()
    except RuntimeError as error:
        raise UserError(
            f"train.device is {params.device}, but torch {torch.__version__} cannot run on it "
            f"({str(error).splitlines()[0]}).",
            "Set it to cpu, or install a torch that was built for this card.",
        ) from None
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


def batches(windows: int, size: int, seed: int, done: int) -> Iterator[Tensor]:
    """Window numbers for each step after the first `done`, shuffled anew for each epoch."""
    epoch, skip = divmod(done, math.ceil(windows / size))
    while True:
        order = torch.from_numpy(np.random.default_rng([seed, epoch]).permutation(windows))
        yield from (order[start : start + size] for start in range(skip * size, windows, size))
        epoch, skip = epoch + 1, 0


def _validate(task: Task) -> float | None:
    """The loss on valid, if there is any."""
    task.learner.network.eval()
    train_loss, valid_loss = task.losses()
    task.learner.network.train()
    # A step's loss is that of the weights before it, so the last step could diverge unnoticed.
    if not train_loss < task.learner.divergence_threshold:
        raise DivergedError(train_loss)
    # Weights that overflow a norm give a hidden vector of 0, and so a loss that looks harmless.
    if not nn.utils.get_total_norm(task.learner.network.parameters()).isfinite():
        raise DivergedError(math.inf)
    return valid_loss


def _keep(learner: Learner, best: dict[str, Tensor]) -> None:
    """Copy the weights that training changes, one at a time, so that few are held twice."""
    for key, weight in learner.network.named_parameters():
        if weight.requires_grad:
            best[key] = weight.detach().clone()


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
    name: str, task: Task, params: NetworkParams, shared: TrainParams, checkpoint: Path | None
) -> list[LossPoint]:
    """Give the network the weights that score best on valid (the last, without valid)."""
    learner, steps = task.learner, task.learner.steps
    learner.network.train()
    stops = {math.ceil(steps * k / params.validations) for k in range(1, params.validations + 1)}

    curve, best = _restore(learner, checkpoint) if checkpoint else ([], {})
    done = curve[-1].step if curve else 0
    if done:
        note(f"Resuming the {name} from step {done}.")

    losses, seconds = [], []
    order = batches(task.windows, params.batch_size, shared.seed, done)
    try:
        with progress(None, name, initial=done, total=steps, unit="step") as bar:
            for step in range(done + 1, steps + 1):
                began = time.perf_counter()
                # A step's randomness follows from its number, so a resumed run repeats it.
                torch.manual_seed(np.random.SeedSequence([shared.seed, step]).generate_state(1)[0])
                losses.append(learner.step(task.batch(next(order))))
                seconds.append(time.perf_counter() - began)
                if len(seconds) == TIMED_STEPS:
                    _note_duration(name, median(seconds) * (steps - done))
                bar.set_postfix(loss=f"{losses[-1]:.2f}", refresh=False)
                bar.update()

                if step in stops:
                    with learner.average.applied():
                        valid_loss = _validate(task)
                        curve.append(
                            LossPoint(step=step, train_loss=fmean(losses), valid_loss=valid_loss)
                        )
                        if best_point(curve).step == step:
                            _keep(learner, best)
                    losses = []
                    if checkpoint and step < steps:
                        _save(learner, curve, best, checkpoint)
    except DivergedError as loss:
        if checkpoint:
            resume.clear(checkpoint)
        raise UserError(
            f"The {name}'s loss diverged to {loss.args[0]:.3g} at step {step}.",
            f"Lower {name}.learning_rate, which is {params.learning_rate:g}.",
        ) from None
    learner.network.cpu().eval().load_state_dict(best, strict=False)
    return curve
