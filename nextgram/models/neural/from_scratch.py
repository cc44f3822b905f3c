"""Training a network from random weights, on a corpus's windows."""

import math
from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor

from nextgram.models.neural.loss import SampledLoss, UnknownTokens
from nextgram.models.neural.network_model import NetworkModel
from nextgram.models.neural.params import FromScratchParams, TrainParams
from nextgram.models.neural.recording import Recorder
from nextgram.models.neural.subwords import SubwordFeatures
from nextgram.models.neural.task import Task
from nextgram.storage.arrays import Array
from nextgram.tensors.embeddings import Embeddings
from nextgram.tensors.windows import WindowDataset

TOKEN_NORM, POSITION_NORM = 0.5, 0.1  # of the vectors that training starts from


@torch.no_grad()
def initialise(model: NetworkModel, seeded: Embeddings, frequency: Tensor) -> None:
    """Short random vectors, and logits that make the network a unigram model."""
    network = model.network
    root_dim = network.token.shape[1] ** 0.5  # the norm of a seeded vector
    network.token.copy_(seeded.token.weight[model.ids_of_tokens()] * TOKEN_NORM / root_dim)
    if network.position.requires_grad:
        network.position.copy_(seeded.position.weight * POSITION_NORM / root_dim)
    network.start_as_unigram(frequency.log())


class FromScratch(Task):
    """`counts` `[ids]` are those of train, and `valid` is the sequence to validate on."""

    model: NetworkModel
    loss: SampledLoss
    recorder: Recorder

    def __init__(
        self,
        model: NetworkModel,
        params: FromScratchParams,
        shared: TrainParams,
        windows: WindowDataset,
        seeded: Embeddings,
        counts: Array,
        valid: Array,
    ) -> None:
        self.model, self.dataset, self.valid = model, windows, valid
        network, ids = model.network, model.ids_of_tokens()
        self.vocab_size, self.windows = len(ids), len(windows)
        self.overlap = math.ceil(windows.metadata.length / windows.metadata.stride)
        self.first_window = windows.tokens(0).numpy()

        unknown = UnknownTokens(torch.tensor(counts[ids], dtype=torch.float32), model.unknown)
        initialise(model, seeded, unknown.frequency)
        subwords = None
        if params.spelling:
            texts = [model.tokenizer.label(i) if counts[i] else "" for i in ids.tolist()]
            subwords = SubwordFeatures(texts, network.token.shape[1])
        # A GPU updates a whole table in no time, and processes exchange whole tables.
        sparse = params.optimizer == "soap" and (shared.device, shared.processes) == ("cpu", 1)
        self.loss = SampledLoss(network, unknown, params.negatives, subwords, sparse)
        watched = valid if len(valid) > 1 else self.first_window
        self.recorder = Recorder(model, counts, watched, params.total_steps(self.windows))

    def batch(self, numbers: Tensor) -> Tensor:
        return torch.from_numpy(self.model.token_of[self.dataset.tokens(numbers).numpy()])

    def tables(self) -> list[Tensor]:
        return self.loss.tables()

    @contextmanager
    def as_kept(self) -> Iterator[None]:
        table = self.model.network.token
        own, table.data = table.data, self.loss.token_vectors()
        try:
            yield
        finally:
            table.data = own
