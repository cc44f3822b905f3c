"""Generated text: a prompt in, decoded samples out, with the spans that they copy from train."""

import numpy as np

from nextgram.generation import sampler
from nextgram.generation.params import Sampling
from nextgram.generation.prompts import Prompt
from nextgram.generation.whole_words import word_joins
from nextgram.models.interface import Model
from nextgram.phrases.copying import copied_spans, shortest_span
from nextgram.phrases.index import PhraseIndex
from nextgram.storage.stamps import Record
from nextgram.tokens.tokenizer import Tokenizer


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


def generate(model: Model, index: PhraseIndex, prompt: Prompt, *settings: Sampling) -> list[Sample]:
    """Draw a prompt's samples, for each setting in turn."""
    tokenizer = model.tokenizer
    context, start = tokenizer.context(prompt.text), tokenizer.clean(prompt.text)
    given = context[1:].tolist()
    drawn = sampler.sample(model, context, *settings, joins=word_joins(index))
    texts = [given + [token for token in new.ids if token != tokenizer.eot] for new in drawn]
    copies = copied_spans(index, texts, len(given), shortest_span(index))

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
