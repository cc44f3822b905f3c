"""How `auto` fits a network to a corpus, from the number of its tokens and of its types alone.

The constants were chosen on the valid splits of a novel, Tiny Shakespeare and Penn Treebank.
"""

import math
from dataclasses import dataclass

from nextgram.models.neural.params import LlamaParams, NetworkParams
from nextgram.runtime.machine import require_memory
from nextgram.tensors.params import AUTO, FLOAT, TORCH_BYTES, EmbedParams, TextSize, WindowParams
from nextgram.tokens.params import TokenizeParams

# At an effort of 1, training reads this many tokens times the cube root of the text's ...
READ_OF_WORDS, READ_OF_CHARACTERS = 26_000, 22_000
MOST_PASSES = 30  # ... but no more often than this,
MOST_OPERATIONS = 30e12  # and for no longer than 2 cores take about 6 minutes over.
LONG_TEXT, MORE_FOR_LLAMA = 300_000, 1.17  # from this many words on, a Llama reads that much more
SHORT_TEXT = 80_000  # tokens; a shorter text is learned by heart within a few dozen steps
MEMORY_IN_PASSES = 1.2  # how long weight decay lets a weight remember a batch
INPUT_ENTRY = 0.45  # the typical size of a number that goes into an RNN's cell
MOST_SCORED, MOST_LOGITS = 500_000, 5e9  # of a held-out split: tokens, and tokens times types
VALID_TOKENS = 20_000  # how much of the valid split is scored during training
PUBLISHED_IDS = {"gpt2": 50_257, "cl100k_base": 100_277}
WEIGHT_COPIES = 8  # the weights, their gradient, Adam's two, the average, the best, and in saving


@dataclass(frozen=True)
class Workload:
    """The text that a network is trained on, and the windows and vectors that it comes in."""

    text: TextSize
    windows: int
    length: int
    dim: int

    def step_tokens(self, params: NetworkParams) -> int:
        """How many tokens a step predicts."""
        return min(params.batch_size, self.windows) * self.length

    def step_candidates(self, params: NetworkParams) -> int:
        """About how many tokens a step scores: the negatives, and the batch's own targets."""
        if params.negatives is None:
            return self.text.types
        return min(self.text.types, params.negatives + self.step_tokens(params) // 2)


def _steps(params: NetworkParams, work: Workload, effort: float) -> int:
    """A longer text gets more steps, and yet fewer passes."""
    text, step_tokens = work.text, work.step_tokens(params)
    read = READ_OF_WORDS * text.tokens ** (1 / 3)
    if text.character_level:  # a short text's spelling takes as long to learn as a long one's
        read = READ_OF_CHARACTERS * max(text.tokens, 1e6) ** (1 / 3)
    elif isinstance(params, LlamaParams) and text.tokens >= LONG_TEXT:
        read *= MORE_FOR_LLAMA
    wanted = min(read, MOST_PASSES * text.tokens) / step_tokens
    # Forward and backward, a weight costs 6 operations a token. Updating the whole table of
    # embeddings takes as long as some 400 for each of its numbers.
    used = params.weights(work.dim) + work.step_candidates(params) * work.dim
    operations = 6 * used * step_tokens + 400 * text.types * work.dim
    return math.ceil(effort * min(wanted, MOST_OPERATIONS / operations))


def _two_digits(value: float) -> float:
    return float(f"{value:.2g}")


def choose(params: NetworkParams, work: Workload, effort: float) -> NetworkParams:
    """The settings with a value for each `auto`. Each choice builds on those before it."""
    text = work.text
    # 1. The network, with the methods that learn most in a given time. Characters have no subwords,
    #    and a token shift memorises a short text's pairs.
    params = params.filled(**params.auto_shape(text, work.dim)).filled(
        optimizer="soap",
        mixed_precision=True,
        activation="relu",
        spelling=not text.character_level,
        token_shift=text.character_level or text.tokens >= SHORT_TEXT,
    )

    # 2. The budget, which `epochs` may cut shorter.
    if params.steps == AUTO:
        params = params.filled(steps=_steps(params, work, effort))
    steps = max(1, params.total_steps(work.windows))
    steps_a_pass = text.tokens / work.step_tokens(params)

    # 3. The more often a text is read, the more dropout it takes to keep it from being learned by
    #    heart: none in the first pass (of characters, the first 2.5), and all at 16 times as many.
    free_passes = 2.5 if text.character_level else 1
    strength = min(max(math.log(steps / steps_a_pass / free_passes, 16), 0), 1)
    shares = params.auto_dropout(strength)
    if text.character_level:  # a word with a letter blurred or hidden is another word
        params = params.filled(
            dropout=round(shares.get("dropout", 0) / 3, 2), embedding_dropout=0.0
        )
    params = params.filled(**{key: round(share, 2) for key, share in shares.items()})

    # 4. A long run takes shorter steps, and so does a run on a short text. The weights are averaged
    #    over about a twentieth of it.
    rate = params.rate_scale / math.sqrt(max(steps, 1200))
    rate *= math.sqrt(min(max(text.tokens / SHORT_TEXT, 1 / 16), 1))
    average = round(1 - 1 / min(max(steps / 20, 1), 1000), 3)
    params = params.filled(learning_rate=_two_digits(rate), average=average)

    # 5. AdamW's weights forget a batch in 1 / (rate x decay) steps (Wang and Aitchison 2024).
    shortest = 1200 if text.character_level else 100
    memory = min(max(MEMORY_IN_PASSES * steps_a_pass, shortest), 2000)
    params = params.filled(weight_decay=_two_digits(1 / (params.learning_rate * memory)))

    # 6. For that long, each entry of a token's vector wanders by about the rate in every step. An
    #    RNN's input is scaled so that entries of the size that they reach suit its gates.
    entry = params.learning_rate * math.sqrt(memory / 2)
    return params.filled(input_scale=_two_digits(min(INPUT_ENTRY / entry, math.sqrt(work.dim))))


def scored_tokens(params: NetworkParams, text: TextSize, effort: float) -> int | None:
    """How much of a held-out split to score. A budget that was set by hand sets no limit."""
    limit = params.most_scored
    if params.steps == AUTO:
        limit = min(MOST_SCORED, int(MOST_LOGITS / text.types))
    return None if limit is None else math.ceil(max(effort, 1) * limit)


def validated_tokens(scored: int | None) -> int:
    """How much of valid each validation scores: less, where `scored_tokens` found it dear."""
    return VALID_TOKENS if scored is None else min(VALID_TOKENS, scored // 5)


def require_memory_for(name: str, chosen: NetworkParams, work: Workload) -> None:
    """Refuse a training run that cannot fit."""
    if not chosen.total_steps(work.windows):
        return
    weights = chosen.weights(work.dim) + work.text.types * work.dim
    of_a_token = chosen.activations(work.length, work.dim) + 3 * work.step_candidates(chosen)
    of_weights = FLOAT * WEIGHT_COPIES * weights
    of_batch = FLOAT * of_a_token * work.step_tokens(chosen)
    if of_weights < of_batch:
        remedy = f"Lower windows.length ({work.length}) or {name}.batch_size ({chosen.batch_size})."
    else:
        remedy = chosen.how_to_shrink(name)
    require_memory(TORCH_BYTES + of_weights + of_batch, f"Training the {name}", remedy)


def require_least_memory(
    networks: dict[str, NetworkParams],
    tokenize: TokenizeParams,
    windows: WindowParams,
    embed: EmbedParams,
) -> None:
    """Refuse, before the text is known, what could not fit even with a text of one window."""
    text = TextSize(tokens=windows.length + 1, types=1)
    embed = embed.chosen(text)
    embed.require_memory(PUBLISHED_IDS.get(tokenize.tokenizer, 1), windows.length)
    work = Workload(text, 1, windows.length, embed.dim)
    for name, params in networks.items():
        if not params.reference:  # whose size is known only from its own files
            require_memory_for(name, choose(params, work, effort=1), work)
