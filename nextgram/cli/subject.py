"""The corpus that a command is about, and the lines that say how its answer was built."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from rich.console import RenderableType

from nextgram.api.from_run import text_model
from nextgram.api.text_model import TextModel
from nextgram.cli.output import Answer
from nextgram.models.catalog import Models
from nextgram.models.ngram.params import parse_order
from nextgram.project.runs.freshness import staleness
from nextgram.project.runs.run import Run
from nextgram.storage.settings import Settings


@dataclass(frozen=True)
class Subject:
    """One corpus of one run."""

    run: Run
    models: Models

    def model(self, name: str, order: str | None = None, smoothing: str | None = None) -> TextModel:
        """The model that --model, --order and --smoothing name."""
        return text_model(self.run, self.models, name, parse_order(order), smoothing)

    def answer(
        self,
        data: Any,
        view: Sequence[RenderableType],
        about: str,
        built: Settings | None = None,
        tokens: str | None = None,
    ) -> Answer:
        """An answer from the tokenizer's lineage, and from artifacts with the settings `built`.

        `tokens` names the tokenizer, if it is not the corpus's own.
        """
        corpus, tokenizer = self.models.corpus, self.models.tokenizer
        heading = f"{corpus.name}, {tokens or tokenizer.name} tokens, {about}"
        return Answer(data, view, heading, staleness(self.run, corpus, tokenizer, built or {}))

    def answer_of(
        self, model: TextModel, data: Any, view: Sequence[RenderableType], details: str = ""
    ) -> Answer:
        """An answer that one of the corpus's models gave."""
        about = f"{model.name} ({model.summary})"
        about = f"{about}, {details}" if details else about
        return self.answer(data, view, about, model.inner.settings)


@contextmanager
def opened(rev: str | None, corpus: str | None) -> Iterator[Subject]:
    """The named corpus, or the first, of a past run or of the workspace."""
    with Run(rev) as run:
        yield Subject(run, run.models(corpus))
