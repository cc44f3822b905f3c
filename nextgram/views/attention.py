"""Attention: how much each token of a text (the query) looks at itself and earlier ones (keys)."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, cast

import numpy as np
from pydantic import Field

from nextgram.models.interface import Model
from nextgram.runtime.errors import UserError
from nextgram.storage.arrays import Array
from nextgram.views.view import View

if TYPE_CHECKING:
    from nextgram.models.neural.language_model import NetworkModel

DRAWN = 64  # tokens, at most
BANDS = (5, 15, 30, 60)  # percentages at which a weight's colour deepens


@dataclass(frozen=True, eq=False)
class AttentionHead:
    """One head to look at closely, among all of a network's. Layers and heads count from 1."""

    tokens: list[str]
    every: Array  # the weights [layer, head, query, key]
    layer: int
    head: int
    left_out: int = 0  # tokens at the text's end that are not shown

    def __post_init__(self) -> None:
        if not (1 <= self.layer <= self.layers and 1 <= self.head <= self.heads):
            raise UserError(
                f"There is no head {self.head} in layer {self.layer}.",
                f"Choose a layer from 1 to {self.layers} and a head from 1 to {self.heads}.",
            )

    @property
    def layers(self) -> int:
        """How many layers the network has."""
        return self.every.shape[0]

    @property
    def heads(self) -> int:
        """How many heads each layer has."""
        return self.every.shape[1]

    @property
    def weights(self) -> Array:
        """This head's weights `[query, key]`."""
        return self.every[self.layer - 1, self.head - 1]

    def rows(self) -> list[list[tuple[int, int]]]:
        """For each query, each key's percentage and its band, up to the query itself."""
        percentages = np.rint(100 * self.weights).astype(int)
        bands = np.digitize(percentages, BANDS)
        return [
            list(zip(percentages[query, : query + 1].tolist(), bands[query].tolist(), strict=False))
            for query in range(len(self.tokens))
        ]

    def outline(self, layer: int, head: int) -> dict[int, str]:
        """Any head in small: for each of the deeper bands, an SVG path through its cells."""
        weights = self.every[layer - 1, head - 1]
        queries, keys = np.nonzero(100 * weights >= BANDS[1])
        bands = np.digitize(100 * weights[queries, keys], BANDS)
        paths: dict[int, str] = {}
        for band, query, key in zip(bands.tolist(), queries.tolist(), keys.tolist(), strict=True):
            paths[band] = f"{paths.get(band, '')}M{key} {query}.5h1"
        return paths

    def _repr_html_(self) -> str:
        from nextgram.views.html import for_notebook

        return for_notebook(self)


class AttentionMaps(View):
    """The weights of every head of every layer. Each query's add up to 1."""

    tokens: list[str]
    weights: list[list[list[list[float]]]] = Field(repr=False)  # [layer][head][query][key]
    left_out: int = Field(default=0, exclude=True)  # tokens that did not fit the network's window

    def head(self, layer: int, head: int) -> AttentionHead:
        """One head, which draws itself with its numbers."""
        return _drawn(self.tokens, np.array(self.weights), layer, head, self.left_out)


def _drawn(
    tokens: list[str], weights: Array, layer: int, head: int, left_out: int
) -> AttentionHead:
    """No token looks ahead, so cutting off a text's end changes none of the other weights."""
    left_out += len(tokens[DRAWN:])
    return AttentionHead(tokens[:DRAWN], weights[..., :DRAWN, :DRAWN], layer, head, left_out)


def has_attention(model: Model) -> bool:
    """Whether this model is a transformer."""
    return _weights(model, np.array([model.tokenizer.eot])) is not None


def _weights(model: Model, ids: Array) -> Array | None:
    if not hasattr(model, "attention"):  # asking for its class would import torch
        return None
    return cast("NetworkModel", model).attention(ids)


def _read(model: Model, ids: Array) -> tuple[list[str], Array]:
    """The tokens that fit the network's window, and the weights `[layer, head, query, key]`."""
    weights = _weights(model, ids)
    if weights is None:
        raise UserError(
            "This model has no attention: only a transformer has.",
            "Choose one, or list transformer under `networks` in params.yaml and run `dvc repro`.",
        )
    return [model.tokenizer.label(token) for token in ids[: weights.shape[-1]].tolist()], weights


def attention_on(model: Model, ids: Array) -> AttentionMaps:
    """All weights, unrounded, on as many of the ids as fit the network's window."""
    tokens, weights = _read(model, ids)
    return AttentionMaps(tokens=tokens, weights=weights.tolist(), left_out=len(ids) - len(tokens))


def attention_of(model: Model, text: str) -> AttentionMaps:
    """All weights on a text, read as for a prediction: after the token that ends a document."""
    return attention_on(model, model.tokenizer.context(text))


def attention_head(model: Model, text: str, layer: int, head: int) -> AttentionHead:
    """The same as `attention_of(model, text).head(layer, head)`, and quicker."""
    ids = model.tokenizer.context(text)
    tokens, weights = _read(model, ids[:DRAWN])
    return _drawn(tokens, weights, layer, head, len(ids) - len(tokens))
