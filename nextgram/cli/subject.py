"""The corpus that a command is about, and the lines that say how its answer was built."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from rich.console import RenderableType

from nextgram.cli.output import Answer
from nextgram.models.catalog import Models
from nextgram.project.runs.freshness import staleness
from nextgram.project.runs.run import Run
from nextgram.storage.settings import Settings


@dataclass(frozen=True)
class Subject:
    """One corpus of one run."""

    run: Run
    models: Models

    def answer(
        self, data: Any, view: Sequence[RenderableType], about: str, built: Settings | None = None
    ) -> Answer:
        """An answer from the tokenizer's lineage, and from artifacts with the settings `built`."""
        corpus, tokenizer = self.models.corpus, self.models.tokenizer
        heading = f"{corpus.name}, {tokenizer.name} tokens, {about}"
        return Answer(data, view, heading, staleness(self.run, corpus, tokenizer, built or {}))


@contextmanager
def opened(rev: str | None, corpus: str | None) -> Iterator[Subject]:
    """The named corpus, or the first, of a past run or of the workspace."""
    with Run(rev) as run:
        yield Subject(run, run.models(corpus))
