"""What --rev, --corpus and --model select, and the lines that say how an answer was built."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from rich.console import RenderableType

from nextgram.api import opening
from nextgram.api.language_model import LanguageModel
from nextgram.cli.output import Answer
from nextgram.corpus.params import CleanParams, read_corpora
from nextgram.evaluation.embeddings import TokenSpace
from nextgram.models.ngram.params import parse_order
from nextgram.params import network_names
from nextgram.project.root import project_around
from nextgram.project.runs.provenance import out_of_date
from nextgram.project.runs.run import Run
from nextgram.project.runs.tokenizers import tokenizer_named
from nextgram.runtime.errors import UserError
from nextgram.tokens.tokenizer import Tokenizer

View = Sequence[RenderableType]


class Selection(ABC):
    """The models that a command asks: those of a corpus in a project, or a saved one."""

    title: str

    @abstractmethod
    def model(
        self, name: str | None, order: str | None = None, smoothing: str | None = None
    ) -> LanguageModel:
        """The model that --model, --order and --smoothing name."""

    @abstractmethod
    def tokenizer(self, name: str | None = None) -> Tokenizer:
        """The models' own tokenizer, or another for their text."""

    @abstractmethod
    def networks(self) -> Iterator[LanguageModel]:
        """Each trained network in turn."""

    @abstractmethod
    def token_space(self, network: str | None) -> tuple[str, TokenSpace]:
        """The name and the trained token vectors of a network, by default the first."""

    def clean(self) -> CleanParams:
        """What is done to a new text before the tokenizer sees it."""
        return CleanParams()

    @abstractmethod
    def notice(self) -> str | None:
        """What has changed since all that was opened so far was built."""

    def answer(self, data: Any, view: View, about: str, tokens: str | None = None) -> Answer:
        """An answer, with what it is `about`. `tokens` names a tokenizer other than the models'."""
        heading = f"{self.title}, {tokens or self.tokenizer().name} tokens, {about}"
        return Answer(data, view, heading, self.notice())

    def answer_of(self, model: LanguageModel, data: Any, view: View, details: str = "") -> Answer:
        """An answer that one of the models gave."""
        about = f"{model.name} ({model.inner.summary})"
        about = f"{about}, {details}" if details else about
        return self.answer(data, view, about, model.tokenizer.name)


class InProject(Selection):
    """One corpus of one run."""

    def __init__(self, run: Run, corpus: str | None) -> None:
        self.run, self.models = run, run.models(corpus)
        self.title = self.models.corpus.name

    def model(
        self, name: str | None, order: str | None = None, smoothing: str | None = None
    ) -> LanguageModel:
        return opening.in_project(self.models, name or "ngram", parse_order(order), smoothing)

    def tokenizer(self, name: str | None = None) -> Tokenizer:
        return tokenizer_named(self.run, self.models, name)

    def networks(self) -> Iterator[LanguageModel]:
        return (self.model(name) for name in self.models.built() if name in self.models.networks)

    def token_space(self, network: str | None) -> tuple[str, TokenSpace]:
        name = self.models.network_name(network)
        return name, self.models.trained_space(name)

    def clean(self) -> CleanParams:
        return self.run.params.clean

    def notice(self) -> str | None:
        return out_of_date(self.run)


class Saved(Selection):
    """A model that --model names by its path."""

    def __init__(self, path: Path) -> None:
        self.saved, self.title = opening.open_path(path), str(path)

    def model(
        self, name: str | None, order: str | None = None, smoothing: str | None = None
    ) -> LanguageModel:
        if order is not None or smoothing is not None:
            raise UserError(
                "--order and --smoothing count the text again, and a saved model lacks it.",
                "Make another with `nextgram fit`, and `-S n=...` or `-S smoothing=...`.",
            )
        return self.saved

    def tokenizer(self, name: str | None = None) -> Tokenizer:
        if name not in (None, self.saved.tokenizer.name):
            raise UserError(
                f"{self.title} has {self.saved.tokenizer.name} tokens.", "Leave out --tokenizer."
            )
        return self.saved.tokenizer

    def networks(self) -> Iterator[LanguageModel]:
        return (LanguageModel(name, each) for name, each in self.saved.networks().items())

    def token_space(self, network: str | None) -> tuple[str, TokenSpace]:
        for name, found in self.saved.networks().items():
            vectors = found.embeddings().arrays()["token"]
            return name, TokenSpace(found.tokenizer, vectors, found.counts)
        raise UserError(
            f"Only networks learn embeddings, and {self.title} has none.",
            "Make one with `nextgram fit -m rnn`.",
        )

    def notice(self) -> str | None:
        return None


def saved_path(rev: str | None, model: str | None) -> Path | None:
    """The path that --model names, unless it names a model of the project."""
    if model is None:
        return None
    path, names = Path(model).expanduser(), ["ngram", "mixture"]
    if project := project_around(Path()):
        with suppress(UserError), Run(rev) as run:  # a saved model needs no sound params.yaml
            names += network_names(run.values)
        if model in names:
            return None
    if path.exists():
        return path
    if len(path.parts) > 1 or path.suffix or not (project or model in names):
        raise UserError(
            f"--model is {model}, and there is no such file or folder.",
            "Give a model that `nextgram fit` or `nextgram export` wrote, or change to a project.",
        )
    return None


@contextmanager
def in_project(rev: str | None, corpus: str | None) -> Iterator[InProject]:
    """The named corpus, or the first, of a past run or of the workspace."""
    with Run(rev) as run:
        yield InProject(run, corpus)


@contextmanager
def selected(rev: str | None, corpus: str | None, model: str | None) -> Iterator[Selection]:
    """A saved model if --model is a path, and otherwise a corpus of the project."""
    if (path := saved_path(rev, model)) is None:
        with in_project(rev, corpus) as selection:
            yield selection
    elif rev or corpus:
        raise UserError(
            f"{path} is a saved model, and --rev and --corpus choose in a project.",
            "Leave them out.",
        )
    else:
        yield Saved(path)


def beside(first: Selection, name: str) -> Selection:
    """What --against names: another corpus of the same run, or else a saved model."""
    path = Path(name).expanduser()
    if isinstance(first, InProject):
        if name in read_corpora(first.run.values) or not path.exists():
            return InProject(first.run, name)
    elif not path.exists():
        with Run() as run:
            return InProject(run, name)
    return Saved(path)
