"""A network's config and held-out scores, which can be read without loading torch."""

from nextgram.runtime.errors import UserError
from nextgram.storage.arrays import Array
from nextgram.storage.layout import Corpus
from nextgram.storage.settings import Settings, flatten
from nextgram.storage.stamps import Lineage, Record, Stamp, read_json
from nextgram.storage.tensor_files import read_arrays, write_arrays


class UntrainedError(UserError):
    """The corpus was too small for this model."""


class NetworkConfig(Record):
    """What a network was built with."""

    length: int
    dim: int
    params: Settings  # its own section of params.yaml
    train: Settings
    inputs: Settings = {}  # the params of its windows and first embeddings
    parameters: int | None = None
    untrained: str | None = None  # why, if it was left out

    def settings(self, name: str) -> Settings:
        """All the params that built the network of this name."""
        shape = {"windows.length": self.length, "embed.dim": self.dim}
        return flatten({name: self.params, "train": self.train}) | shape | self.inputs


def read_config(corpus: Corpus, name: str, lineage: Lineage) -> NetworkConfig:
    """The config of a network that was trained."""
    config = read_json(corpus.model(name, "config.json"), Stamp("network", lineage), NetworkConfig)
    if config.untrained:
        raise UntrainedError(
            f"The {name} was not trained: {config.untrained}.",
            "Lower windows.length, or give it more text.",
        )
    return config


def write_scores(corpus: Corpus, name: str, lineage: Lineage, scores: dict[str, Array]) -> None:
    """Keep a network's log probability of each token, for each held-out split."""
    write_arrays(corpus.model(name, "scores.safetensors"), scores, Stamp("scores", lineage))


def read_scores(corpus: Corpus, name: str, lineage: Lineage) -> dict[str, Array]:
    """What `write_scores` kept."""
    return read_arrays(corpus.model(name, "scores.safetensors"), Stamp("scores", lineage))
