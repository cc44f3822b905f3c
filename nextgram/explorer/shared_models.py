"""Loaded models that the requests share: those of a corpus in a project, or one that was saved."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import cached_property
from threading import RLock

from nextgram.api.language_model import LanguageModel
from nextgram.evaluation.attention import has_attention
from nextgram.evaluation.embeddings import WordSpaces, word_spaces
from nextgram.generation.generated_text import Train
from nextgram.generation.params import GenerateParams
from nextgram.models.interface import Model
from nextgram.models.neural.timeline import Timeline
from nextgram.runtime.errors import UserError
from nextgram.storage.settings import unknown_name
from nextgram.tokens.merges import Merges
from nextgram.tokens.tokenizer import Tokenizer


class SharedModels(ABC):
    """What the panels ask of either."""

    @property
    @abstractmethod
    def tokenizer(self) -> Tokenizer:
        """That of the models which learned from this text alone."""

    @property
    @abstractmethod
    def train(self) -> Train:
        """What is known of the training text."""

    @property
    @abstractmethod
    def rules(self) -> GenerateParams:
        """What sampling may draw."""

    @property
    @abstractmethod
    def merges(self) -> Merges:
        """Those of a BPE tokenizer."""

    @abstractmethod
    def using(
        self, name: str, order: float | None = None, smoothing: str | None = None
    ) -> AbstractContextManager[Model]:
        """A model for this thread alone. `order` and `smoothing` are for the n-gram model."""

    @abstractmethod
    def spaces(self, network: str) -> WordSpaces:
        """A network's embeddings, before and after training."""

    @abstractmethod
    def timeline(self, network: str) -> Timeline | None:
        """How a network has learned, or is learning now."""


class SavedModel(SharedModels):
    """A model with no project, and the parts of it if it is a mixture."""

    def __init__(self, model: LanguageModel, title: str) -> None:
        self.model, self.title, self.networks = model, title, model.networks()
        self.by_name = model.parts() | {model.name: model.inner}
        self.transformers = [name for name, each in self.networks.items() if has_attention(each)]
        self._spaces = {name: word_spaces(name, each) for name, each in self.networks.items()}
        self._lock = RLock()

    @property
    def tokenizer(self) -> Tokenizer:
        return self.model.tokenizer

    @property
    def train(self) -> Train:
        return self.model.training_text()

    @property
    def rules(self) -> GenerateParams:
        return GenerateParams.parse(self.model.defaults, "generate")

    @cached_property
    def merges(self) -> Merges:
        return Merges(self.tokenizer)

    def _checked(self, name: str, names: list[str]) -> str:
        if name not in names:
            raise UserError(f"{self.title} has no such {name!r:.40}.", unknown_name(name, names))
        return name

    @contextmanager
    def using(
        self, name: str, order: float | None = None, smoothing: str | None = None
    ) -> Iterator[Model]:
        with self._lock:  # without its text, it cannot be counted again with other settings
            yield self.by_name[self._checked(name, list(self.by_name))]

    def spaces(self, network: str) -> WordSpaces:
        return self._spaces[self._checked(network, list(self.networks))]

    def timeline(self, network: str) -> Timeline | None:
        return self.networks[self._checked(network, list(self.networks))].timeline
