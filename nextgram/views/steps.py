"""Generation, one step at a time: what could have come next, and what was drawn."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from nextgram.evaluation.next_tokens import likeliest
from nextgram.generation import sampler
from nextgram.generation.generated_text import Sample, Train, as_text, joins_for
from nextgram.generation.params import Sampling
from nextgram.generation.prompts import Prompt
from nextgram.generation.sampler import Continuation
from nextgram.models.interface import Model
from nextgram.runtime.errors import UserError
from nextgram.storage.arrays import Array
from nextgram.storage.stamps import Record
from nextgram.tokens.tokenized import check_ids

Cut = Literal["unseen", "character", "word", "temperature", "top_k", "top_p"]
Ending = Literal["end_of_text", "dead_end", "max_tokens"]

REASONS: dict[Cut, str] = {
    "unseen": "not in train",
    "character": "would break a character",
    "word": "would form a new word",
    "temperature": "cut by the temperature",
    "top_k": "cut by top-k",
    "top_p": "cut by top-p",
}
ENDINGS: dict[Ending, str] = {
    "end_of_text": "The text has reached its end-of-text token.",
    "dead_end": "The model knows no way on from here.",
    "max_tokens": "The text stops here, at the limit on its length.",
}


class Choice(Record):
    """One token that a step weighs."""

    token: str
    id: int
    probability: float  # the model's own
    chance: float  # of being drawn, after the restrictions, temperature, top-k and top-p
    cut: Cut | None  # the first of those to leave it no chance

    @property
    def reason(self) -> str | None:
        """Why it has no chance, in a few words."""
        return REASONS[self.cut] if self.cut else None


class Step(Record):
    """The choice of one token."""

    candidates: list[Choice]  # the model's likeliest first; the drawn one is always among them
    drawn: Choice | None  # None if the step is still to come
    possible: int  # how many tokens have a chance
    rest: float  # the chance of all those that are not listed


class Trace(Record):
    """A sample so far, the steps that were just taken, and the one that comes next."""

    sample: Sample
    steps: list[Step]
    next: Step | None  # None once the sample has ended
    ended: Ending | None

    @property
    def ending(self) -> str | None:
        """Why the sample has ended, in a sentence."""
        return ENDINGS[self.ended] if self.ended else None


class _Odds:
    """The sampler's arithmetic for a sample's next token, with what each part of it leaves."""

    def __init__(self, model: Model, sample: Continuation, log_probs: Array) -> None:
        self.model, self.params, self.log_probs = model, sample.params, log_probs  # [ids]
        self.valid = sample.restriction.valid(sample.unfinished)
        self.allowed = sample.restriction.allowed(sample.last, sample.unfinished)
        self.chances = np.zeros(len(log_probs))  # [ids]
        self.chances[self.allowed] = sampler.distribution(log_probs[self.allowed], self.params)

    def _cut(self, token: int) -> Cut | None:
        if self.chances[token]:
            return None
        if token not in self.valid:
            return "character" if self.model.seen[token] else "unseen"
        if token not in self.allowed:
            return "word"
        place = self.allowed.searchsorted(token)
        weights = sampler.apply_temperature(self.log_probs[self.allowed], self.params.temperature)
        if not weights[place]:
            return "temperature"
        return "top_p" if sampler.truncate(weights, self.params.top_k, None)[place] else "top_k"

    def _choice(self, token: int) -> Choice:
        return Choice(
            token=self.model.tokenizer.label(token),
            id=token,
            probability=float(np.exp(self.log_probs[token])),
            chance=float(self.chances[token]),
            cut=self._cut(token),
        )

    def step(self, limit: int, drawn: int | None) -> Step:
        """The model's `limit` likeliest tokens, with the sampler's favourite and its draw."""
        listed = {*likeliest(self.log_probs, limit), int(self.chances.argmax())}
        if drawn is not None:
            listed.add(drawn)
        in_order = sorted(listed, key=lambda token: (-self.log_probs[token], token))
        choices = {token: self._choice(token) for token in in_order}
        return Step(
            candidates=list(choices.values()),
            drawn=None if drawn is None else choices[drawn],
            possible=int(np.count_nonzero(self.chances)),
            rest=float(np.delete(self.chances, in_order).sum()),
        )


def _resume(model: Model, context: Array, sample: Continuation, taken: Sequence[int]) -> None:
    """Bring an empty sample to where it would stand had it drawn these ids."""
    check_ids(model.tokenizer, taken)
    if model.tokenizer.eot in taken[:-1]:
        raise UserError("No token can follow end-of-text.", "Take it back, or begin a new text.")
    if taken:
        log_probs = model.log_probs(np.append(context, taken))[-len(taken) :]
        for token, log_prob in zip(taken, log_probs.tolist(), strict=True):
            sample.take(token, log_prob)


def trace(
    model: Model,
    train: Train,
    prompt: str,
    params: Sampling,
    taken: Sequence[int] = (),
    draws: int | None = None,
    limit: int = 5,
) -> Trace:
    """Go on from the prompt and the ids `taken`, for `draws` more tokens or else to the end.

    To pick a token by hand, add it to `taken`; to undo one, leave it out. With no token picked by
    hand, the text is the first sample of `generate`, in however many calls it is drawn.
    """
    tokenizer, context = model.tokenizer, model.tokenizer.context(prompt)
    sample = next(sampler.begin(model, context, params, joins_for(train, params)))
    _resume(model, context, sample, taken)

    steps: list[Step] = []
    coming: Step | None = None
    ended: Ending | None = None
    state = None
    while not ended and not coming:
        if sample.ids[-1:] == [tokenizer.eot]:
            ended = "end_of_text"
        elif len(sample.ids) >= params.max_tokens:
            ended = "max_tokens"
        else:
            so_far = np.array([[*context, *sample.ids]])  # [1, time]
            (log_probs,), state = model.predict(so_far, state)
            odds = _Odds(model, sample, log_probs)
            if not odds.chances.any():
                ended = "dead_end"
            elif len(steps) == draws:
                coming = odds.step(limit, None)
            else:
                steps.append(odds.step(limit, sampler.sample_next_token(sample, log_probs)))
    if ended:
        sample.finish()
    (text,) = as_text(tokenizer, train, Prompt(prompt), [sample])
    return Trace(sample=text, steps=steps, next=coming, ended=ended)
