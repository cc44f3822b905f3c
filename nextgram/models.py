"""Loading a corpus's models by name."""

import os
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from nextgram.base import artifact
from nextgram.base.errors import UserError
from nextgram.base.layout import Corpus
from nextgram.base.params import unknown_name
from nextgram.mixture import Mixture
from nextgram.model import Model
from nextgram.networks.config import UntrainedError, read_config
from nextgram.ngram.model import NgramModel
from nextgram.tokens.tokenizer import Tokenizer, load_tokenizer


def score_on_one_thread() -> None:
    """Call before torch loads. The last bits of its sums follow the thread count, and a stage's
    output must not depend on how many cores the machine has."""
    os.environ["OMP_NUM_THREADS"] = os.environ["MKL_NUM_THREADS"] = "1"


class Models:
    """The names come from params, never from folders, where a removed network's files linger."""

    def __init__(self, corpus: Corpus, networks: Sequence[str]) -> None:
        self.corpus, self.networks = corpus, networks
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
        read_config(self.corpus, name, self.tokenizer)  # fails before torch is loaded for nothing
        from nextgram.networks.model import NetworkModel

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
