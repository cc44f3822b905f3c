"""A training run: steps over the shuffled windows, with a look at the valid split now and then.

The step itself is in step.py. Here are early stopping (the weights that scored best on valid are
kept) and resuming. One process or many, from scratch or fine-tuning, all run this loop.
"""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from statistics import fmean

import numpy as np
import torch
from torch import Tensor, nn

from nextgram.models.neural import distributed, resume
from nextgram.models.neural.config import LossPoint, best_point
from nextgram.models.neural.device import repeatable, require_device
from nextgram.models.neural.params import NetworkParams, TrainParams
from nextgram.models.neural.recording import Frame
from nextgram.models.neural.step import Learner
from nextgram.models.neural.task import Task, batches
from nextgram.models.neural.timeline import write_timeline
from nextgram.runtime.errors import UserError, note
from nextgram.runtime.progress import progress

CHECK_EVERY = 10  # steps, after which the losses are read from the device
TIMED_SECONDS = 3  # of steps, after which a run says how long it expects to take
VALIDATING = 1.1  # how much longer than its steps a whole run takes


@dataclass(frozen=True)
class Scratch:
    """Files that a run keeps up to date while it trains."""

    checkpoint: Path | None = None  # from which a run that was killed goes on
    timeline: Path | None = None  # which the explorer follows


@dataclass
class History:
    """What a run has to show so far."""

    curve: list[LossPoint] = field(default_factory=list)
    frames: list[Frame] = field(default_factory=list)
    best: dict[str, Tensor] = field(default_factory=dict)  # the weights at the curve's best point


class Training:
    """One process's part in a run."""

    def __init__(
        self, name: str, task: Task, params: NetworkParams, shared: TrainParams, scratch: Scratch
    ) -> None:
        self.name, self.task, self.params, self.seed = name, task, params, shared.seed
        self.scratch = scratch if distributed.rank() == 0 else Scratch()
        self.steps, self.history = params.total_steps(task.windows), History()
        distributed.take_own_gpu(shared)
        task.loss.to(require_device(shared)).train()
        self.learner = Learner(task.loss, task.tables(), params, self.steps)

    def _require_sound(self, loss: float, step: int) -> None:
        """End a run whose steps were so long that the network does far worse than guessing."""
        if not loss < 3 * math.log(self.task.vocab_size) + 10:  # NaN fails too
            if self.scratch.checkpoint:
                resume.clear(self.scratch.checkpoint)
            raise UserError(
                f"The {self.name}'s loss diverged to {loss:.3g} by step {step}.",
                f"Lower {self.name}.learning_rate, which is {self.params.learning_rate:g}.",
            )

    @contextmanager
    def _evaluating(self) -> Iterator[None]:
        """For a while, the network has the averaged weights, and no dropout."""
        self.task.loss.eval()
        with self.learner.average.applied():
            yield
        self.task.loss.train()

    def _record(self, step: int) -> None:
        """Add a frame to the timeline, if one is due."""
        recorder, frames = self.task.recorder, self.history.frames
        if recorder and step in recorder.steps:
            with self._evaluating(), self.task.as_kept():
                frames.append(recorder.frame())
            if path := self.scratch.timeline:
                write_timeline(path, recorder.model.tokenizer.lineage, recorder.timeline(frames))

    def _validate(self, step: int, train_loss: float) -> None:
        """Add a point to the curve, and keep the weights if they are the best so far."""
        curve, weights = self.history.curve, dict(self.task.loss.named_parameters())
        with self._evaluating():
            with self.task.as_kept():
                first_loss, valid_loss = self.task.losses()
            # A step's loss is that of the weights before it, so the last could diverge unnoticed.
            # And weights that overflow a norm give a hidden vector of 0, whose loss looks harmless.
            is_finite = nn.utils.get_total_norm(weights.values()).isfinite()
            self._require_sound(first_loss if is_finite else math.inf, step)

            valid_loss = distributed.from_first(valid_loss)  # so that all decide alike
            curve.append(LossPoint(step=step, train_loss=train_loss, valid_loss=valid_loss))
            if best_point(curve).step == step:
                for key, weight in weights.items():  # one at a time, so that few are held twice
                    if weight.requires_grad:
                        self.history.best[key] = weight.detach().to("cpu", copy=True)

    def _save(self, path: Path) -> None:
        checkpoint = resume.Checkpoint(
            learner=[part.state_dict() for part in self.learner.parts()],
            best=self.history.best,
            curve=[point.model_dump() for point in self.history.curve],
            frames=[tuple(frame) for frame in self.history.frames],
        )
        resume.save(path, checkpoint)

    def _restore(self) -> int:
        """Go back to where a killed run was. Gives the number of steps that it had done."""
        path = self.scratch.checkpoint
        checkpoint = distributed.from_first(resume.load(path) if path else None)
        if checkpoint is None:
            self._record(0)
            return 0
        for part, state in zip(self.learner.parts(), checkpoint["learner"], strict=True):
            part.load_state_dict(state)
        curve = [LossPoint(**point) for point in checkpoint["curve"]]
        frames = [Frame(*frame) for frame in checkpoint["frames"]]
        self.history = History(curve, frames, checkpoint["best"])
        note(f"Resuming the {self.name} from step {curve[-1].step}.")
        return curve[-1].step

    def run(self) -> History:
        """Take all steps that are left."""
        task, steps, validations = self.task, self.steps, self.params.validations
        stops = {math.ceil(steps * k / validations) for k in range(1, validations + 1)}
        done = self._restore()
        order = batches(task.windows, task.overlap, self.params.batch_size, self.seed, done)
        pace = _Pace(self.name, steps - done)
        unread: list[Tensor] = []
        losses: list[float] = []
        with progress(None, self.name, initial=done, total=steps, unit="step") as bar:
            for step in range(done + 1, steps + 1):
                # A step's randomness follows from its number, so a resumed run repeats it.
                seeds = np.random.SeedSequence([self.seed, step, distributed.rank()])
                torch.manual_seed(seeds.generate_state(1)[0])
                with pace.timing():
                    unread.append(self.learner.step(task.batch(distributed.share(next(order)))))
                    if step % CHECK_EVERY == 0 or step in stops:
                        checked = distributed.mean(torch.stack(unread))  # [steps]
                        self._require_sound(checked.max().item(), step)
                        losses, unread = losses + checked.tolist(), []
                        bar.set_postfix(loss=f"{losses[-1]:.2f}", refresh=False)
                bar.update()

                self._record(step)
                if step in stops:
                    self._validate(step, fmean(losses))
                    losses = []
                    if self.scratch.checkpoint and step < steps:
                        self._save(self.scratch.checkpoint)
        return self.history


class _Pace:
    """Says once how long some steps will take."""

    def __init__(self, name: str, steps: int) -> None:
        self.name, self.steps, self.said = name, steps, False
        self.seconds: list[float] = []

    @contextmanager
    def timing(self) -> Iterator[None]:
        """Around one step."""
        began = time.perf_counter()
        yield
        if self.said:
            return
        self.seconds.append(time.perf_counter() - began)
        later = self.seconds[len(self.seconds) // 2 :]  # the first steps are the slowest
        long_enough = sum(self.seconds) > TIMED_SECONDS and len(self.seconds) % CHECK_EVERY == 0
        if long_enough and len(self.seconds) < self.steps:
            total, self.said = VALIDATING * fmean(later) * self.steps, True
            about = f"{total / 60:.0f} minutes" if total > 150 else f"{total:.0f} s"
            note(f"At this pace, training the {self.name} takes about {about}.")


def _run(
    name: str, task: Task, params: NetworkParams, shared: TrainParams, scratch: Scratch
) -> History:
    with repeatable(distributed.threads(shared.threads), shared.device):
        return Training(name, task, params, shared, scratch).run()


def train(
    name: str, task: Task, params: NetworkParams, shared: TrainParams, scratch: Scratch
) -> History:
    """Give the network the weights that score best on valid (the last, without valid)."""
    run = partial(_run, name, task, params, shared, scratch)
    history = run() if shared.processes == 1 else distributed.launch(run, shared)
    task.loss.cpu().eval().load_state_dict(history.best, strict=False)
    return history
