"""Generated text: a prompt in, decoded samples out, with the spans that they copy from train."""

from collections.abc import Sequence

import numpy as np

from nextgram.generation import sampler
from nextgram.generation.params import Sampling
from nextgram.generation.prompts import Prompt
from nextgram.generation.whole_words import WordJoins, word_joins
from nextgram.models.interface import Model
from nextgram.phrases.copying import Copy, copied_spans, shortest_span
from nextgram.phrases.index import PhraseIndex
from nextgram.storage.stamps import Record
from nextgram.tokens.tokenizer import Tokenizer

# What is known of the training text: all of it, only how it spells its words, or nothing.
Train = PhraseIndex | WordJoins | None


class Span(Record):
    """A stretch of a sample that stands word for word in one training document."""

    start: int  # among the prompt's ids and the new ones
    stop: int
    text: str
    document: int
    file: str
    line: int


class Sample(Record):
    """One continuation of one prompt."""

    prompt: str  # as it was given
    sample: int
    text: str  # the cleaned prompt and its continuation
    prompt_tokens: list[int]
    tokens: list[int]  # with end-of-text, if the model chose to stop
    log_probs: list[float]  # the model's own, before restrictions, temperature and truncation
    pieces: list[str]  # what each new token adds to the text
    copied: list[bool]  # for each piece
    spans: list[Span]
    author: str | None = None  # how the held-out text goes on, if the prompt is its opening


def _spell(tokenizer: Tokenizer, prompt: str, ids: list[int], given: int) -> list[str]:
    """What each token adds, such that those after the first `given` join onto the prompt."""
    pieces = tokenizer.spell(ids)
    if pieces and tokenizer.style.prefix_space:
        pieces[0] = pieces[0].removeprefix(" ")
    if len(pieces) > given and tokenizer.unknown is not None and prompt[-1:].isspace():
        pieces[given] = pieces[given].lstrip()
    return pieces


def joins_for(train: Train, *settings: Sampling) -> WordJoins | None:
    """How train builds its words, if any of the settings asks for that."""
    if not any(map(sampler.keeps_words_whole, settings)):
        return None
    return word_joins(train) if isinstance(train, PhraseIndex) else train


def generate(model: Model, train: Train, prompt: Prompt, *settings: Sampling) -> list[Sample]:
    """Draw a prompt's samples, for each setting in turn."""
    context = model.tokenizer.context(prompt.text)
    drawn = sampler.sample(model, context, *settings, joins=joins_for(train, *settings))
    return as_text(model.tokenizer, train, prompt, drawn)


def as_text(
    tokenizer: Tokenizer, train: Train, prompt: Prompt, drawn: Sequence[sampler.Continuation]
) -> list[Sample]:
    """Decode a prompt's continuations, and mark what they copy."""
    start, given = tokenizer.clean(prompt.text), tokenizer.context(prompt.text)[1:].tolist()
    texts = [given + [token for token in new.ids if token != tokenizer.eot] for new in drawn]
    copies: list[list[Copy]] = [[] for _ in texts]
    if isinstance(train, PhraseIndex):
        copies = copied_spans(train, texts, len(given), shortest_span(train))

    samples = []
    for new, ids, own_copies in zip(drawn, texts, copies, strict=True):
        pieces = _spell(tokenizer, start, ids, len(given))
        copied, spans = np.zeros(len(ids), bool), []
        for first, stop, place in own_copies:
            copied[first:stop] = True
            words = "".join(pieces[first:stop]).strip()
            spans.append(Span(start=first, stop=stop, text=words, **place.model_dump()))
        samples.append(
            Sample(
                prompt=prompt.text,
                sample=new.number,
                text=start + "".join(pieces[len(given) :]),
                prompt_tokens=given,
                tokens=new.ids,
                log_probs=new.log_probs,
                pieces=pieces[len(given) :],
                copied=copied[len(given) :].tolist(),
                spans=spans,
                author=prompt.author,
            )
        )
    return samples
