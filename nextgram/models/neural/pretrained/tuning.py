"""Fine-tuning: a few more steps of training, on the corpus, from the published weights."""

import hashlib
import math
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from nextgram.corpus.text import CleanText
from nextgram.models.neural import auto
from nextgram.models.neural.config import LossPoint, NetworkConfig
from nextgram.models.neural.params import NetworkParams, PretrainedParams
from nextgram.models.neural.pretrained.loading import open_published
from nextgram.models.neural.pretrained.model import PretrainedModel
from nextgram.models.neural.pretrained.network import tunable
from nextgram.models.neural.pretrained.text import ENOUGH, encode_sample, encode_split
from nextgram.models.neural.task import Task
from nextgram.models.neural.train import Scratch, train
from nextgram.runtime import machine
from nextgram.storage.arrays import Array
from nextgram.tensors.params import TextSize
from nextgram.tokens.tokenizer import Tokenizer

SAMPLED = 8_000_000  # characters of train that are read, unless the steps need more


class WholeSoftmaxLoss(nn.Module):
    """A pretrained network's loss on windows of ids `[batch, length + 1]`."""

    def __init__(self, model: PretrainedModel) -> None:
        super().__init__()
        self.model, self.network = model, model.network

    def forward(self, windows: Tensor) -> Tensor:
        """The target at each position is the next token."""
        model, ids = self.model, windows.numpy()
        logits = self.network(input_ids=model.inputs(ids[:, :-1]), use_cache=False).logits
        targets = torch.from_numpy(model.predicted_as[ids[:, 1:]]).to(logits.device)
        return functional.cross_entropy(logits.flatten(0, 1), targets.flatten())


class FineTuning(Task):
    """`windows` is `[windows, length + 1]`, and `valid` the sequence to validate on."""

    def __init__(self, model: PretrainedModel, windows: Array, stride: int, valid: Array) -> None:
        self.model, self.ids, self.valid = model, windows, valid
        self.vocab_size, self.windows = model.tokenizer.size, len(windows)
        self.first_window = windows[0]
        self.overlap = math.ceil((windows.shape[1] - 1) / stride)
        for weight in tunable(model.network):
            weight.requires_grad_()
        self.loss = WholeSoftmaxLoss(model)

    def batch(self, numbers: Tensor) -> Tensor:
        return torch.from_numpy(self.ids[numbers.numpy()])


def adapt(
    name: str,
    given: PretrainedParams,
    config: NetworkConfig,
    stride: int,
    text: CleanText,
    corpus: Tokenizer,
    checkpoint: Path | None,
) -> tuple[PretrainedModel, NetworkParams, list[LossPoint], str]:
    """The model for this corpus, its settings, its loss curve, and what that curve was taken on."""
    model, pinned = open_published(name, given, config.length, corpus, machine.workspace())
    tokenizer = model.tokenizer
    wanted = ENOUGH * given.steps * given.batch_size * config.length
    sequence = encode_sample(tokenizer, text, max(SAMPLED, wanted))
    model.counts = np.bincount(sequence[1:], minlength=tokenizer.size)
    in_train = np.flatnonzero(model.counts).tolist()
    model.read_documents_as_lines(not any(b"\n" in tokenizer.bytes_of(i) for i in in_train))

    length = min(config.length, model.length, len(sequence) - 1)
    windows = np.lib.stride_tricks.sliding_window_view(sequence, length + 1)[::stride]
    work = auto.Workload(TextSize.of(model.counts), len(windows), length, config.dim)
    chosen = auto.choose(pinned, work, config.train.effort)
    if not given.steps:
        return model, chosen, [], ""

    if checkpoint:  # other published files must never resume it
        files = hashlib.sha256(repr(model.files.hashes).encode()).hexdigest()[:16]
        checkpoint = checkpoint.with_suffix(f".{files}.pt")
    valid, _ = encode_split(tokenizer, text, "valid", auto.validated_tokens(config.scored_tokens))
    task = FineTuning(model, windows, stride, valid)
    curve = train(name, task, chosen, config.train, Scratch(checkpoint)).curve
    return model, chosen, curve, f"{len(valid) - 1:,} of its own tokens of valid"
