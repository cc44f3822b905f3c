"""Loading a corpus's models by name."""

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, cast

from nextgram.models.interface import Model
from nextgram.models.mixture import Mixture, MixtureConfig
from nextgram.models.neural.config import NetworkConfig, UntrainedError, read_config
from nextgram.models.ngram.evidence import CountModel
from nextgram.models.ngram.query import NgramModel
from nextgram.runtime.errors import UserError
from nextgram.storage.arrays import Array
from nextgram.storage.disk import ArtifactError
from nextgram.storage.layout import Corpus
from nextgram.storage.settings import unknown_name
from nextgram.storage.stamps import Stamp, read_json
from nextgram.storage.tensor_files import read_arrays
from nextgram.tokens.loading import load_tokenizer
from nextgram.tokens.tokenizer import Tokenizer

if TYPE_CHECKING:
    from nextgram.models.neural.language_model import NetworkModel
    from nextgram.models.ngram.recount import Recounter

NO_MIXTURE = "There is no mixture, because no network was trained on this corpus alone."


class Models:
    """The names come from params, never from folders, where a removed network's files linger."""

    def __init__(self, corpus: Corpus, networks: Sequence[str], repeatable: bool = False) -> None:
        """The last bits of torch's sums follow its thread count. `repeatable` sets that, for the
        whole process, to the count that a network was trained with."""
        self.corpus, self.networks, self.repeatable = corpus, list(networks), repeatable
        self.names = ["ngram", *networks, "mixture"] if networks else ["ngram"]
        self._loaded: dict[str, Model] = {}

    @cached_property
    def tokenizer(self) -> Tokenizer:
        """The tokenizer, whose lineage every model must share."""
        return load_tokenizer(self.corpus.tokenizer)

    @cached_property
    def ngram(self) -> NgramModel:
        """The n-gram model."""
        return NgramModel(self.corpus.ngrams, self.tokenizer)

    @cached_property
    def _recounter(self) -> "Recounter":
        from nextgram.models.ngram.recount import Recounter  # which most commands need not import

        return Recounter(self.corpus, self.ngram)

    def counted(self, order: float | None = None, smoothing: str | None = None) -> CountModel:
        """The n-gram model of another order or smoothing, with no pipeline run.

        None keeps the pipeline's. An order of `math.inf` takes the longest match in train.
        """
        if order is None and smoothing is None:
            return self.ngram
        return self._recounter.model(order, smoothing)

    def chosen(self, name: str, order: float | None = None, smoothing: str | None = None) -> Model:
        """The model that a user's choice of a name, an order and a smoothing means."""
        if order is None and smoothing is None:
            return self[name]
        if self.checked(name) != "ngram":
            raise UserError(
                "The mixture keeps the n-gram model that its weights were fitted for."
                if name == "mixture"
                else f"Order and smoothing belong to the n-gram model, and {name} has neither.",
                "Leave them out, or choose the model ngram.",
            )
        return self.counted(order, smoothing)

    def checked(self, name: str) -> str:
        """Refuse a name that is no model's."""
        if name not in self.names:
            raise UserError(
                f"{name!r} is not a model of this run.",
                f"{unknown_name(name, self.names)} Networks come from `networks` in params.yaml, "
                "and the mixture needs one of them.",
            )
        return name

    def __getitem__(self, name: str) -> Model:
        if name not in self._loaded:
            match self.checked(name):
                case "ngram":
                    self._loaded[name] = self.ngram
                case "mixture":
                    self._loaded[name] = self._load_mixture()
                case _:
                    self._loaded[name] = self._load_network(name)
        return self._loaded[name]

    def config(self, network: str) -> NetworkConfig:
        """What a network was built with."""
        return read_config(self.corpus, network, self.tokenizer.lineage)

    def _load_network(self, name: str) -> Model:
        config = self.config(name)  # may spare loading torch
        import torch

        from nextgram.models.neural.language_model import NetworkModel

        if self.repeatable:
            torch.set_num_threads(config.train.threads)
        return NetworkModel.load(self.corpus, name, self.tokenizer)

    def _load_mixture(self) -> Mixture:
        path = self.corpus.mixture
        config = read_json(path, Stamp("mixture", self.tokenizer.lineage), MixtureConfig)
        if not config.models:
            raise UntrainedError(
                NO_MIXTURE,
                "List rnn or transformer under `networks`, with a windows.length that fits, and "
                "run `dvc repro`.",
            )
        if not set(config.models) <= set(self.names):
            raise ArtifactError(f"{path} mixes networks that params.yaml no longer lists.")
        mixture = Mixture([self[part] for part in config.models], config)
        for key, fitted_for in config.settings.items():
            if mixture.settings.get(key, fitted_for) != fitted_for:
                raise ArtifactError(
                    f"{path} was fitted for a model with {key}={fitted_for}, which has since been "
                    f"built with {mixture.settings[key]}."
                )
        return mixture

    def network_name(self, name: str | None) -> str:
        """The named network, by default the first."""
        if not self.networks or (name is not None and name not in self.networks):
            raise UserError(
                "Only networks learn embeddings, and this run has "
                f"{' and '.join(self.networks) or 'none'}.",
                "To train one, list it under `networks` in params.yaml and run `dvc repro`.",
            )
        return name or self.networks[0]

    def trained_embeddings(self, network: str) -> dict[str, Array]:
        """A trained network's `token` and `position` vectors."""
        if self.config(network).reference:  # its own file holds no copy of the published ones
            return cast("NetworkModel", self[network]).embeddings().arrays()
        path = self.corpus.model(network, "embeddings.safetensors")
        return read_arrays(path, Stamp("embeddings", self.tokenizer.lineage))

    def left_out(self) -> dict[str, str]:
        """The reason for each model that the corpus was too small for."""
        reasons, mixed = {}, []
        for name in self.networks:
            try:
                if not self.config(name).reference:
                    mixed.append(name)
            except UntrainedError as error:
                reasons[name] = error.cause
        if self.networks and not mixed:
            reasons["mixture"] = NO_MIXTURE
        return reasons

    def built(self) -> list[str]:
        """The names of the models that were not left out."""
        reasons = self.left_out()
        return [name for name in self.names if name not in reasons]
