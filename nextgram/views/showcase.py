"""What each model writes: its first samples, and one prompt at several temperatures."""

from itertools import groupby

from nextgram.escaping import printable
from nextgram.evaluation.readability import Readability
from nextgram.generation.generated_text import Sample, generate
from nextgram.generation.params import Sampling
from nextgram.generation.prompts import Prompt
from nextgram.models.interface import Model
from nextgram.phrases.index import PhraseIndex
from nextgram.storage.stamps import Record
from nextgram.views.next_tokens import NextTokens, next_tokens

PROMPTS, SAMPLES = 6, 3  # shown, at most
LADDER = (0.0, 0.5, 1.0, 1.5)
LADDER_TOKENS = 30


class Rung(Record):
    """One temperature's first-token chances, and a sample."""

    temperature: float
    next: NextTokens
    sample: Sample


class ModelShowcase(Record):
    """One model's writing."""

    readability: Readability  # over all its samples
    samples: list[list[Sample]]  # by prompt
    ladder: list[Rung]


class Showcase(Record):
    """Every model's writing."""

    models: dict[str, ModelShowcase]


def ladder(model: Model, index: PhraseIndex, prompt: Prompt, params: Sampling) -> list[Rung]:
    """One prompt at each temperature, without top-k or top-p, so that its whole effect shows."""
    settings = [
        params.model_copy(
            update={
                "temperature": temperature,
                "top_k": None,
                "top_p": None,
                "max_tokens": min(params.max_tokens, LADDER_TOKENS),
                "samples": 1,
            }
        )
        for temperature in LADDER
    ]
    return [
        Rung(temperature=own.temperature, next=next_tokens(model, prompt.text, own, 5), sample=made)
        for own, made in zip(settings, generate(model, index, prompt, *settings), strict=True)
    ]


def first_samples(samples: list[Sample], per_prompt: int) -> list[list[Sample]]:
    """The first few samples of each of the first few prompts."""
    starts = range(0, len(samples), per_prompt)[:PROMPTS]
    return [samples[start : start + min(per_prompt, SAMPLES)] for start in starts]


def segments(sample: Sample) -> list[tuple[str, str]]:
    """A sample's text in stretches, each marked as "prompt", "new" or "copied"."""
    stretches = [(sample.text.removesuffix("".join(sample.pieces)), "prompt")]
    marked = zip(sample.pieces, sample.copied, strict=True)
    for copied, run in groupby(marked, key=lambda pair: pair[1]):
        stretches.append(("".join(piece for piece, _ in run), "copied" if copied else "new"))
    return [(printable(text), kind) for text, kind in stretches if text]
