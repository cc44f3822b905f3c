"""A model that takes text and gives text or tables. The commands and `load` both hand out these."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, Protocol, overload

import numpy as np

from nextgram.evaluation import next_tokens
from nextgram.evaluation.documents import score_texts
from nextgram.generation import generated_text
from nextgram.generation import trace as steps
from nextgram.generation.generated_text import Sample, Train
from nextgram.generation.params import Sampling
from nextgram.generation.prompts import Prompt
from nextgram.models.interface import Ids, Model
from nextgram.models.ngram.evidence import CountModel
from nextgram.runtime.errors import UserError
from nextgram.storage.arrays import Array
from nextgram.storage.settings import Settings

if TYPE_CHECKING:
    from pandas import DataFrame


class Origin(Protocol):
    """Where a model came from: a run of the pipeline, or an exported folder."""

    def sampling(self) -> Sampling:
        """How to draw text, where the caller does not say."""

    def train(self) -> Train:
        """What is known there of the training text."""


def checked_text(text: object) -> str:
    """Refuse anything but one text."""
    if not isinstance(text, str):
        raise UserError(f"{text!r:.60} is not a text.", 'Give one string, such as "I had always".')
    return text


def checked_count(name: str, value: object) -> int:
    """Refuse anything but a whole number, 1 or more."""
    if not isinstance(value, int | np.integer) or value < 1:
        raise UserError(f"{name} is {value!r:.60}.", "It must be a whole number, 1 or more.")
    return int(value)


def plain_value(value: Any) -> Any:
    """A NumPy number as Python's, which is how settings are checked. Anything else as it is."""
    return value.item() if isinstance(value, np.generic) else value


def _parse_sampling(options: Settings) -> Sampling:
    return Sampling.parse({key: plain_value(value) for key, value in options.items()}, "generate")


class TextModel(Model):
    """Any kind of model, with `generate`, `top` and `score` for text.

    `next_token` and `log_probs` take ids. What only one kind of model has is on `inner`.
    """

    def __init__(self, name: str, inner: Model, origin: Origin) -> None:
        self.name, self.inner, self.origin = name, inner, origin
        self.tokenizer, self.seen = inner.tokenizer, inner.seen
        self.settings, self.summary = inner.settings, inner.summary
        self.forgets_between_documents = inner.forgets_between_documents

    @overload
    def generate(self, prompt: str = "", *, samples: int, **sampling: Any) -> list[str]: ...
    @overload
    def generate(self, prompt: str = "", **sampling: Any) -> str: ...
    def generate(self, prompt: str = "", **sampling: Any) -> str | list[str]:
        """The prompt and how the model goes on from it. With `samples=N`, a list of N such texts.

        `temperature`, `top_k`, `top_p`, `unseen`, `whole_words`, `max_tokens` and `seed` default
        to `generate` in params.yaml. The same seed gives the same text.

        >>> model = load.model("frankenstein")
        >>> model.generate("I had always", temperature=0, max_tokens=4)
        'I had always been my own heart'
        """
        texts = [each.text for each in self.sample(prompt, **sampling)]
        return texts if "samples" in sampling else texts[0]

    def top(self, prompt: str = "", k: int = 10, temperature: float = 1.0) -> "DataFrame":
        """The `k` likeliest next tokens, of the whole distribution that the model is scored on.

        `seen` says whether train has a token. An n-gram model adds the `order` and the `count` of
        the longest n-gram in train that ends with it.

        >>> model = load.model("frankenstein")
        >>> model.top("I had always", k=2).round(3)
                  token    id  probability  seen  order  count
        0          been   587        0.259  True      3      2
        1   experienced  5924        0.047  True      3      1
        """
        import pandas as pd

        found = self.candidates(prompt, k, temperature=temperature)
        columns = ["token", "id", "probability", "seen"]
        if isinstance(self.inner, CountModel):
            columns += ["order", "count"]
        return pd.DataFrame([each.model_dump() for each in found.candidates], columns=columns)

    def score(self, texts: str | Iterable[str | None], against: Model | None = None) -> "DataFrame":
        """A row for each text, scored alone as one document. A Series keeps its index.

        `log_prob` is the natural logarithm of the text's probability, end-of-text included, and
        `bpb` is bits per byte. Under a word tokenizer that pays for the letters of the words that
        the vocabulary lacks, which `unknown` counts. `against` adds `difference`: this model's bits
        per byte less that other model's.

        >>> model = load.model("frankenstein")
        >>> model.score(["I had always been happy.", "Happy been always had I."]).round(1)
           tokens  log_prob  perplexity  bpb  unknown
        0       7     -21.0        20.2  1.2        0
        1       7     -41.1       356.4  2.4        0
        """
        import pandas as pd

        index = texts.index if isinstance(texts, pd.Series) else None
        if against is not None and not isinstance(against, Model):
            raise UserError(f"{against!r:.60} is not a model.", "Give one from load.model.")
        return pd.DataFrame(score_texts(self.inner, texts, against), index=index, copy=False)

    # The same answers as typed values, with all that is known of them.

    def sampling(self, **options: Any) -> Sampling:
        """The settings that `generate` would draw with, given these options."""
        defaults = self.origin.sampling().model_dump(include=set(Sampling.model_fields))
        return _parse_sampling(defaults | {"samples": 1} | options)

    def sample(self, prompt: str = "", **sampling: Any) -> list[Sample]:
        """What `generate` draws, with each token's log probability and the spans it copies."""
        start, params = Prompt(checked_text(prompt)), self.sampling(**sampling)
        return generated_text.generate(self.inner, self.origin.train(), start, params)

    def trace(
        self, prompt: str = "", k: int = 5, picked: Sequence[int] = (), **sampling: Any
    ) -> steps.Trace:
        """The first sample of `generate`, with each step's `k` likeliest tokens and its draw."""
        params, limit = self.sampling(**sampling), checked_count("k", k)
        if params.samples > 1:
            raise UserError("A trace follows one sample.", "Give another seed for another one.")
        train = self.origin.train()
        return steps.trace(self.inner, train, checked_text(prompt), params, picked, limit=limit)

    def candidates(self, prompt: str = "", k: int = 10, **sampling: Any) -> next_tokens.NextTokens:
        """What `top` lists. Options left out leave the model's distribution as it is."""
        params, limit = _parse_sampling({"unseen": True} | sampling), checked_count("k", k)
        return next_tokens.next_tokens(self.inner, checked_text(prompt), params, limit)

    # Ids are the inner model's business.

    def _log_probs(self, sequence: Array) -> Array:
        return self.inner.log_probs(sequence)

    def predict(self, contexts: Array, state: Any = None) -> tuple[Array, Any]:
        return self.inner.predict(contexts, state)

    def document_log_probs(self, sequence: Ids, ends: Array | None = None) -> Array:
        return self.inner.document_log_probs(sequence, ends)

    def __repr__(self) -> str:
        return f"<{self.name}: {self.summary}; {self.tokenizer.name} tokens>"
