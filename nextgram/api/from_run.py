"""The models of a run of the pipeline, ready for text."""

from dataclasses import dataclass
from functools import cached_property

from nextgram.api.text_model import TextModel
from nextgram.generation.params import Sampling
from nextgram.models.catalog import Models
from nextgram.phrases.index import PhraseIndex
from nextgram.project.runs.run import Run
from nextgram.tokens.tokenizer import Tokenizer


@dataclass
class RunOrigin:
    """One corpus of a run. Its index is opened only to generate, so scoring needs none."""

    run: Run
    corpus: str
    tokenizer: Tokenizer

    def sampling(self) -> Sampling:
        """The run's `generate` section."""
        return self.run.params.generate

    @cached_property
    def _index(self) -> PhraseIndex:
        with self.run:
            return PhraseIndex(self.run.corpus(self.corpus).index, self.tokenizer)

    def train(self) -> PhraseIndex:
        """All of the training text."""
        return self._index


def text_model(
    run: Run, models: Models, name: str, order: float | None = None, smoothing: str | None = None
) -> TextModel:
    """The model of this name. `order` and `smoothing` count another n-gram model at once."""
    inner = models.chosen(name, order, smoothing)
    model = TextModel(name, inner, RunOrigin(run, models.corpus.name, models.tokenizer))
    # The inner model lists only what came from params.yaml, since only that can go out of date.
    chosen = {"ngram.n": order, "ngram.smoothing": smoothing}
    model.settings = inner.settings | {k: v for k, v in chosen.items() if v is not None}
    return model
