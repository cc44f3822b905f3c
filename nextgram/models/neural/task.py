"""What a training run learns from, and how it is judged."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext

import numpy as np
import torch
from torch import Tensor, nn

from nextgram.models.interface import Model
from nextgram.models.neural.recording import Recorder
from nextgram.storage.arrays import Array


class Task(ABC):
    """Training from scratch and fine-tuning are the two kinds."""

    model: Model
    first_window: Array  # ids
    valid: Array  # ids
    loss: nn.Module  # which holds the network, and gives its loss on a batch
    vocab_size: int
    windows: int  # how many there are
    overlap: int  # in how many of them a token stands
    recorder: Recorder | None = None

    @abstractmethod
    def batch(self, numbers: Tensor) -> Tensor:
        """The tokens `[batch, length + 1]` of the windows with these numbers."""

    def losses(self) -> tuple[float, float | None]:
        """The network's exact loss on the first window, and on valid if there is any."""
        train_loss = -float(self.model.log_probs(self.first_window).mean())
        if len(self.valid) < 2:
            return train_loss, None
        return train_loss, -float(self.model.log_probs(self.valid).mean())

    def tables(self) -> list[Tensor]:
        """The weights of which a step uses only some rows."""
        return []

    def as_kept(self) -> AbstractContextManager[None]:
        """For a while, the network is without what only training needs."""
        return nullcontext()


def batches(windows: int, overlap: int, size: int, seed: int, done: int) -> Iterator[Tensor]:
    """Window numbers for each step after the first `done`, shuffled anew for each epoch.

    Every `overlap`-th window together cover the text once. An epoch takes one such set after the
    other, so that no token is read twice before all have been read.
    """
    epoch, skip = divmod(done, math.ceil(windows / size))
    while True:
        random = np.random.default_rng([seed, epoch])
        firsts = random.permutation(min(overlap, windows))
        passes = [random.permutation(np.arange(first, windows, overlap)) for first in firsts]
        order = torch.from_numpy(np.concatenate(passes))
        yield from (order[start : start + size] for start in range(skip * size, windows, size))
        epoch, skip = epoch + 1, 0
