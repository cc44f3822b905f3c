"""Sampling: drawing a text from a model, one token at a time.

A model gives a probability to every next token. Always taking the likeliest (greedy decoding) makes
text that loops. Drawing by the model's own odds lets in one unlikely token every few words, since
the thousands of unlikely ones add up. Three controls lie between those two:

- Temperature (Ackley et al. 1985) sharpens or flattens the whole distribution.
- Top-k (Fan et al. 2018) keeps the k likeliest tokens.
- Top-p, or nucleus sampling (Holtzman et al. 2020), keeps the likeliest that together hold p.
"""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from nextgram.generation.params import Sampling
from nextgram.generation.restriction import Restriction, restriction_for
from nextgram.generation.whole_words import WordJoins
from nextgram.models.interface import Model
from nextgram.storage.arrays import Array

GREEDY_BELOW = 1e-4  # a temperature this low is taken as 0
BATCH = 16  # samples that a model advances together
BLOCK = 256  # tokens; see `draw`
SPINS = 2  # random numbers that `draw` uses


def apply_temperature(log_probs: Array, temperature: float) -> Array:
    """Weights `[tokens]` in proportion to each probability to the power 1 / temperature.

    Below 1 the likely tokens gain: 25/75 becomes 10/90 at 0.5. Above 1 the odds even out. At 0 the
    likeliest token takes all.
    """
    if temperature < GREEDY_BELOW:
        weights = np.zeros_like(log_probs)
        weights[log_probs.argmax()] = 1  # of equals, the lowest id
        return weights
    relative = log_probs - log_probs.max()  # so that no power overflows
    return np.exp(relative / temperature)


def truncate(weights: Array, top_k: int | None, top_p: float | None) -> Array:
    """Zero all weights but the `top_k` largest, then all but the fewest that hold `top_p`."""
    if top_k is None and top_p in (None, 1):
        return weights
    largest_first = np.sort(weights)[::-1][:top_k]
    running_total = np.cumsum(largest_first, dtype=np.float64)
    wanted = (top_p or 1) * running_total[-1] * (1 - 1e-7)  # less a margin for rounding
    kept = int(running_total.searchsorted(wanted)) + 1

    cutoff = largest_first[kept - 1]
    keep = weights > cutoff
    tied = np.flatnonzero(weights == cutoff)  # the places that are left go to the lowest ids
    keep[tied[: kept - np.count_nonzero(keep)]] = True
    return np.where(keep, weights, 0)


def weigh(log_probs: Array, params: Sampling) -> Array:
    """Weights `[tokens]` in proportion to the chance of drawing each token."""
    return truncate(apply_temperature(log_probs, params.temperature), params.top_k, params.top_p)


def is_dead_end(log_probs: Array) -> bool:
    """Whether no token can come next, as after a context that an unsmoothed model never saw."""
    return bool(log_probs.max(initial=-np.inf) == -np.inf)


def distribution(log_probs: Array, params: Sampling) -> Array:
    """The chance of drawing each token; all 0 at a dead end."""
    if is_dead_end(log_probs):
        return np.zeros(len(log_probs))
    weights = weigh(log_probs, params).astype(np.float64)
    return weights / weights.sum()


def _spin(weights: Array, generator: np.random.Generator) -> int:
    """A roulette wheel: lay the weights end to end, and see which one a random point falls in."""
    ends = weights.cumsum(dtype=np.float64)
    return int(ends.searchsorted(generator.random() * ends[-1], "right"))


def draw(weights: Array, generator: np.random.Generator) -> int:
    """Draw a place in `weights`: a block first, which spares a running sum over all tokens."""
    block_weights = np.add.reduceat(weights, np.arange(0, len(weights), BLOCK))
    start = BLOCK * _spin(block_weights, generator)
    return start + _spin(weights[start : start + BLOCK], generator)


def keeps_words_whole(params: Sampling) -> bool:
    """Whether `whole_words` applies. Greedy decoding stays the likeliest token, each time."""
    return params.whole_words and not params.unseen and params.temperature >= GREEDY_BELOW


@dataclass
class Continuation:
    """One sample, as it grows."""

    number: int
    params: Sampling
    restriction: Restriction
    generator: np.random.Generator
    last: int  # the token that the next one follows; at first, the context's last
    ids: list[int] = field(default_factory=list)  # with end-of-text, if the model chose it
    log_probs: list[float] = field(default_factory=list)  # the model's own
    unfinished: bytes = b""  # the start of a character that the next token must go on with
    whole: int = 0  # how many of the ids spell whole characters

    def append(self, token: int, log_prob: float) -> None:
        """Add a token. The model's next prediction reads it as part of the context."""
        self.last = token
        self.ids.append(token)
        self.log_probs.append(log_prob)
        self.unfinished = self.restriction.after(self.unfinished, token)
        if not self.unfinished:
            self.whole = len(self.ids)

    def take(self, token: int, log_prob: float) -> None:
        """Add a token that was chosen already. Later draws are as if it had been drawn here."""
        self.generator.random(SPINS)
        self.append(token, log_prob)

    def finish(self) -> None:
        """Drop a character that `max_tokens` has cut in two."""
        del self.ids[self.whole :], self.log_probs[self.whole :]


def begin(
    model: Model, context: Array, params: Sampling, joins: WordJoins | None
) -> Iterator[Continuation]:
    """The `samples` continuations of a context, each still empty.

    A sample's seed is made of `seed`, its context and its number, so no other sample affects it.
    """
    context_seed = int.from_bytes(hashlib.sha256(context.astype("<i8").data).digest()[:8])
    restriction = restriction_for(
        model, params.unseen, joins if keeps_words_whole(params) else None
    )
    for number in range(params.samples):
        generator = np.random.default_rng([params.seed, context_seed, number])
        yield Continuation(number, params, restriction, generator, int(context[-1]))


def sample_next_token(sample: Continuation, log_probs: Array) -> int | None:
    """Add one token to a sample, given the model's `log_probs` `[ids]`. None at a dead end."""
    # 1. Leave out the tokens that may not come next.
    allowed = sample.restriction.allowed(sample.last, sample.unfinished)
    candidates = log_probs.take(allowed)  # [allowed]
    if is_dead_end(candidates):
        return None
    # 2. Apply temperature, top-k and top-p to the rest, and draw one.
    token = int(allowed[draw(weigh(candidates, sample.params), sample.generator)])
    # 3. Append it, and the next step begins from there.
    sample.append(token, float(log_probs[token]))
    return token


def _grow(model: Model, context: Array, batch: Sequence[Continuation]) -> None:
    """Continue the context once for each sample of the batch, all in step."""
    eot, longest = model.tokenizer.eot, max(each.params.max_tokens for each in batch)
    tokens = np.full((len(batch), len(context) + longest), eot)  # [batch, time]
    tokens[:, : len(context)] = context
    going = list(range(len(batch)))
    state = None  # what the model keeps between steps, such as a KV cache
    for time in range(len(context), tokens.shape[1]):
        # A state covers the whole batch, so finished samples can leave only if there is none.
        rows = list(going) if state is None else list(range(len(batch)))
        log_probs, state = model.predict(tokens[rows, :time], state)  # [rows, ids]
        for row, own_log_probs in zip(rows, log_probs, strict=True):
            if row in going:
                sample = batch[row]
                token = sample_next_token(sample, own_log_probs)
                if token is None or token == eot or len(sample.ids) == sample.params.max_tokens:
                    going.remove(row)
                else:
                    tokens[row, time] = token
        if not going:
            break


def sample(
    model: Model, context: Array, *settings: Sampling, joins: WordJoins | None = None
) -> list[Continuation]:
    """Continue the context until end-of-text or `max_tokens`, `samples` times for each setting."""
    samples = [each for params in settings for each in begin(model, context, params, joins)]
    for start in range(0, len(samples), BATCH):
        _grow(model, context, samples[start : start + BATCH])
    for each in samples:
        each.finish()
    return samples
