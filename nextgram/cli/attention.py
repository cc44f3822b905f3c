"""attention: which earlier tokens each token of a text looks at."""

import numpy as np
from rich.text import Text

from nextgram.api.language_model import LanguageModel
from nextgram.cli.output import Answer, chips, plain, table
from nextgram.cli.selection import InProject, Selection
from nextgram.evaluation.attention import attention_of, has_attention
from nextgram.generation.prompts import note_unknown_words
from nextgram.runtime.errors import UserError, note
from nextgram.storage.arrays import Array
from nextgram.views.attention import BANDS

SHADES = "·░▒▓█"  # one for each band of weights
MAPPED = 16  # tokens; the map of a longer text would not fit beside the list
KEYS_LISTED = 3


def _with_attention(selection: Selection, name: str | None) -> LanguageModel:
    """The named model, or else the first network that has attention."""
    if name and isinstance(selection, InProject):
        return selection.model(name)
    for network in selection.networks():
        if has_attention(network.inner):
            return network
    raise UserError(
        f"Only a transformer has attention, and {selection.title} has none.",
        "List one under `networks` and run `dvc repro`, or use `nextgram fit -m transformer`.",
    )


def _shaded(weights: Array) -> Text:
    """One query's row of the map, from its weights `[keys]`."""
    return plain("".join(SHADES[band] for band in np.digitize(100 * weights, BANDS)), "cyan")


def _heaviest(tokens: list[str], weights: Array) -> list[Text]:
    """The keys with the largest of one query's weights `[keys]`."""
    keys = np.argsort(-weights, kind="stable")[:KEYS_LISTED].tolist()
    return [plain(f"{weights[key]:4.0%} ") + chips([tokens[key]], key) for key in keys]


def attention(
    selection: Selection, name: str | None, text: str, layer: int | None, head: int
) -> Answer:
    """All weights for programs, and one head for people. Layers and heads count from 1."""
    model = _with_attention(selection, name)
    note_unknown_words(model.tokenizer, text)
    maps = attention_of(model.inner, text)
    if maps.left_out:
        note(f"The {model.name} reads {len(maps.tokens)} tokens at once, so the rest are left out.")
    shown = maps.head(layer or len(maps.weights), head)

    with_map, rows = len(shown.tokens) <= MAPPED, []
    for query, token in enumerate(shown.tokens):
        weights = shown.weights[query, : query + 1]  # no token looks ahead
        row = _shaded(weights) if with_map else ""
        rows.append([chips([token], query), row, *_heaviest(shown.tokens, weights)])
    caption = (
        f"Layer {shown.layer} of {shown.layers}, head {shown.head} of {shown.heads}; --layer and "
        "--head choose another. Each token shares 100% among itself and the tokens before it. "
        "The first marks the start of a document."
    )
    listed = table(["token", "", "looks most at", "then", "then"], rows)
    return selection.answer_of(model, maps, [listed, plain(caption, "dim")])
