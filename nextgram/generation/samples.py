"""Generated text: prompts in, decoded samples out, with their copied spans and their variety."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from nextgram.storage.artifact import Json
from nextgram.runtime.errors import note
from nextgram.models.interface import Model
from nextgram.phrases.copying import copied_spans
from nextgram.phrases.index import PhraseIndex
from nextgram.generation.sampler import Sampling, distribution, sample
from nextgram.tokens.tokenizer import UNKNOWN, Tokenizer

LADDER = (0.0, 0.5, 1.0, 1.5)  # the temperatures that the report shows side by side


def note_unknown_words(tokenizer: Tokenizer, prompt: str) -> None:
    if words := tokenizer.unknown_words(tokenizer.clean(prompt)):
        note(f"Not in the vocabulary, and read as {UNKNOWN}: {', '.join(map(repr, words))}.")


def note_prompt(tokenizer: Tokenizer, prompt: str) -> None:
    note_unknown_words(tokenizer, prompt)
    if prompt.endswith(" ") and tokenizer.pattern:
        note(
            f"The prompt ends with a space, which {tokenizer.name} mostly makes part of the next "
            "word. Leave it off for likelier text."
        )


def generate(model: Model, index: PhraseIndex, prompt: str, params: Sampling) -> list[Json]:
    tokenizer = model.tokenizer
    context, start = tokenizer.context(prompt), tokenizer.clean(prompt)
    given, samples = context[1:].tolist(), []
    made = sample(model, context, params)
    whole = [given + [token for token in new.ids if token != tokenizer.eot] for new in made]
    found = copied_spans(index, whole, len(given))
    for number, (new, ids, spans) in enumerate(zip(made, whole, found, strict=True)):
        pieces = tokenizer.spell(ids)
        if pieces and tokenizer.style.prefix_space:
            pieces[0] = pieces[0].removeprefix(" ")
        added = pieces[len(given) :]
        if added and tokenizer.unknown is not None and start[-1:].isspace():
            added[0] = added[0].lstrip()
        copied = np.zeros(len(ids), bool)
        for span in spans:
            copied[span["start"] : span["stop"]] = True
            span["text"] = "".join(pieces[span["start"] : span["stop"]]).strip()
        samples.append(
            {
                "prompt": prompt,
                "sample": number,
                "text": start + "".join(added),
                "prompt_tokens": given,
                "tokens": new.ids,
                "log_probs": new.log_probs,
                "pieces": added,
                "copied": copied[len(given) :].tolist(),
                "spans": spans,
            }
        )
    return samples


def measure(samples: Sequence[Json]) -> Json:
    """`distinct`: of all pairs of neighbouring generated tokens, the share that are different.
    `copied`: the share of generated tokens in copied spans. Each is 0 if nothing was generated."""
    pairs = [pair for each in samples for pair in pairwise(each["tokens"])]
    copied = [flag for each in samples for flag in each["copied"]]
    return {
        "distinct": len(set(pairs)) / max(1, len(pairs)),
        "copied": sum(copied) / max(1, len(copied)),
    }


def likeliest(model: Model, prompt: str, temperature: float, limit: int) -> list[Json]:
    log_probs, _ = model.predict(model.tokenizer.context(prompt)[None])
    chances = distribution(log_probs[0], Sampling.parse({"temperature": temperature}, "generate"))
    return [
        {"token": model.tokenizer.label(token), "id": token, "probability": float(chances[token])}
        for token in np.argsort(-chances, kind="stable")[:limit].tolist()
        if chances[token]
    ]


def ladder(model: Model, index: PhraseIndex, prompt: str, params: Sampling) -> list[Json]:
    """One prompt at several temperatures, with nothing cut off the distribution."""
    short = min(params.max_tokens, 30)
    return [
        {
            "temperature": temperature,
            "next": likeliest(model, prompt, temperature, 5),
            "sample": generate(
                model,
                index,
                prompt,
                Sampling(temperature=temperature, max_tokens=short, seed=params.seed),
            )[0],
        }
        for temperature in LADDER
    ]
