"""Training a network from random weights, on a corpus's windows."""

import copy

import torch
from torch import Tensor

from nextgram.models.neural.loss import SampledLoss, UnknownTokens
from nextgram.models.neural.network_model import NetworkModel
from nextgram.models.neural.params import FromScratchParams
from nextgram.models.neural.step import Learner
from nextgram.models.neural.subwords import SubwordFeatures
from nextgram.models.neural.train import Task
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

    def __init__(
        self,
        model: NetworkModel,
        params: FromScratchParams,
        windows: WindowDataset,
        seeded: Embeddings,
        counts: Array,
        valid: Array,
    ) -> None:
        self.model, self.dataset, self.valid, self.windows = model, windows, valid, len(windows)
        network, ids = model.network, model.ids_of_tokens()
        device = network.bias.device
        of_tokens = torch.tensor(counts[ids], dtype=torch.float32, device=device)
        unknown = UnknownTokens(of_tokens, model.unknown)
        initialise(model, seeded, unknown.frequency)
        if params.spelling:
            texts = [model.tokenizer.label(i) if counts[i] else "" for i in ids.tolist()]
            network.subwords = SubwordFeatures(texts, network.token.shape[1]).to(device)
        loss = SampledLoss(network, unknown, params.negatives)
        self.learner = Learner(network, loss, len(ids), params, params.total_steps(self.windows))

    def batch(self, numbers: Tensor) -> Tensor:
        return self.model.tokens(self.dataset.tokens(numbers).numpy())

    def losses(self) -> tuple[float, float | None]:
        model = copy.copy(self.model)  # as it would be kept, with one plain table of vectors
        model.network = copy.deepcopy(model.network)
        model.network.fold_subwords()
        train_loss = -float(model.log_probs(self.dataset.tokens(0).numpy()).mean())
        if len(self.valid) < 2:
            return train_loss, None
        return train_loss, -float(model.log_probs(self.valid).mean())
