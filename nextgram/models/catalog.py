"""Loading a corpus's models by name."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from nextgram.storage import artifact
from nextgram.runtime.errors import UserError
from nextgram.storage.layout import Corpus
from nextgram.storage.settings import unknown_name
from nextgram.models.mixture import Mixture
from nextgram.models.interface import Model
from nextgram.models.neural.config import UntrainedError, read_config
from nextgram.models.ngram.query import NgramModel
from nextgram.tokens.tokenizer import Tokenizer, load_tokenizer


class Models:
    """The names come from params, never from folders, where a removed network's files linger."""

    def __init__(self, corpus: Corpus, networks: Sequence[str], repeatable: bool = False) -> None:
        """The last bits of torch's sums follow its thread count. `repeatable` sets that, for the
        whole process, to the count that a network was trained with."""
        self.corpus, self.networks, self.repeatable = corpus, networks, repeatable
        self.names = ["ngram", *networks, *["mixture"] * bool(networks)]
        self._loaded: dict[str, Model] = {}

    @cached_property
    def tokenizer(self) -> Tokenizer:
        return load_tokenizer(self.corpus.tokenizer)

    @cached_property
    def ngram(self) -> NgramModel:
        return NgramModel(self.corpus.ngrams, self.tokenizer)

    def checked(self, name: str) -> str:
        if name not in self.names:
            raise UserError(
                f"{name!r} is not a model of this run. {unknown_name(name, self.names)} "
                "Networks come from `networks` in params.yaml."
            )
        return name

    def __getitem__(self, name: str) -> Model:
        if self.checked(name) not in self._loaded:
            self._loaded[name] = self.ngram if name == "ngram" else self._load(name)
        return self._loaded[name]

    def _load(self, name: str) -> Model:
        if name == "mixture":
            config = artifact.read_json(self.corpus.mixture, "mixture", self.tokenizer.fingerprint)
            if not config["models"]:
                raise UntrainedError("There is no mixture, because no network was trained.")
            parts = [self[part] for part in config["models"]]
            return Mixture(parts, config["cache"], list(config["weights"].values()))
        config = read_config(self.corpus, name, self.tokenizer)  # may spare loading torch
        import torch

        from nextgram.models.neural.language_model import NetworkModel

        if self.repeatable:
            torch.set_num_threads(config["train"]["threads"])
        return NetworkModel.load(self.corpus, name, self.tokenizer)

    def trained_embeddings(self, name: str | None) -> Path:
        """The file of the named network, by default the first."""
        if not self.networks or (name is not None and name not in self.networks):
            raise UserError(
                "Only networks learn embeddings, and this run has "
                f"{' and '.join(self.networks) or 'none'}. To train one, list it under "
                "`networks` in params.yaml and run `dvc repro`."
            )
        read_config(self.corpus, name := name or self.networks[0], self.tokenizer)
        return self.corpus.model(name, "embeddings.safetensors")

    def usable(self, names: Sequence[str]) -> tuple[dict[str, Model], dict[str, str]]:
        """The named models, and the reason for each that the corpus was too small for."""
        models, reasons = {}, {}
        for name in names:
            try:
                models[name] = self[name]
            except UntrainedError as reason:
                reasons[name] = str(reason)
        return models, reasons
