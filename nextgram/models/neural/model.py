"""What every neural model offers beyond probabilities, whether it was trained here or elsewhere."""

from abc import abstractmethod

import torch
from torch import nn

from nextgram.corpus.text import CleanText
from nextgram.models.interface import Model
from nextgram.models.neural.config import (
    LossPoint,
    NetworkConfig,
    TokenScores,
    write_config,
    write_curve,
)
from nextgram.models.neural.inside import Heads
from nextgram.models.neural.timeline import TIMELINE, Timeline, write_timeline
from nextgram.storage.arrays import Array
from nextgram.storage.folder import ModelFolder
from nextgram.storage.stamps import Lineage, Stamp
from nextgram.storage.tensor_files import write_arrays
from nextgram.tensors.embeddings import Embeddings
from nextgram.tokens.stream import Stream


def learned_weights(network: nn.Module) -> dict[str, Array]:
    """The weights that training could change, by name."""
    weights = network.named_parameters()
    return {key: weight.detach().cpu().numpy() for key, weight in weights if weight.requires_grad}


class NeuralModel(Model):
    """A network, with the record of its training."""

    config: NetworkConfig
    curve: list[LossPoint]
    counts: Array  # [ids] in train
    timeline: Timeline | None = None  # of a network that was trained from scratch

    @abstractmethod
    def score_held_out(self, split: Stream, text: CleanText) -> TokenScores:
        """Its scores of a split of the text, or of as much of the start as its budget allows."""

    @abstractmethod
    def heads(self, ids: Array) -> list[Heads]:
        """Each layer's attention heads on the ids that fit a window, if it shows any."""

    def attention(self, ids: Array) -> Array | None:
        """The weights `[layer, head, query, key]` on the ids that fit a window, if it has any."""
        layers = self.heads(ids)
        return torch.stack([layer.weights() for layer in layers]).numpy() if layers else None

    @abstractmethod
    def layer_log_probs(self, ids: Array, last: int) -> Array | None:
        """What it would predict after each of the `last` ids, had it stopped before each layer or
        after the last: `[layers + 1, positions, ids]`. None without a residual stream."""

    @abstractmethod
    def embeddings(self) -> Embeddings:
        """A vector for every id, and for each position."""

    @abstractmethod
    def stored_arrays(self) -> dict[str, Array]:
        """What its file of weights holds."""

    def record_training(
        self, name: str, config: NetworkConfig, curve: list[LossPoint], counts: Array
    ) -> None:
        """Keep how the network of this name was trained."""
        self.config, self.curve, self.counts = config, curve, counts
        self.settings, self.summary = config.settings(name), config.chosen(name).summary()

    def save(self, folder: ModelFolder, name: str, lineage: Lineage) -> None:
        """Write it into a folder whose tokenizer has this lineage."""
        path = folder.model(name, "weights.safetensors")
        write_arrays(path, self.stored_arrays(), Stamp("weights", lineage))
        write_config(folder, name, lineage, self.config)
        write_curve(folder, name, self.curve)
        write_timeline(folder.model(name, TIMELINE), lineage, self.timeline)
