"""A look inside a trained network: its loss curve, its embeddings and its attention."""

import csv
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from nextgram.models.neural.config import LossPoint
from nextgram.storage.arrays import Array
from nextgram.storage.stamps import Record
from nextgram.views.embeddings import EmbeddingMap, TokenSpace

if TYPE_CHECKING:
    from nextgram.models.neural.language_model import NetworkModel

PASSAGE = 10  # tokens
LAYERS, HEADS = 4, 8  # at most, in the report's attention maps


class AttentionMaps(Record):
    """How much each token of a text looks at each earlier one."""

    tokens: list[str]
    weights: list[list[list[list[float]]]]  # [layer][head][query][key]


class NetworkView(Record):
    """What the report shows of one network."""

    curve: list[LossPoint]
    map: EmbeddingMap
    attention: AttentionMaps | None


def loss_curve(path: Path) -> list[LossPoint]:
    """The rows of a network's loss.csv."""
    with path.open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    return [LossPoint.model_validate({k: v or None for k, v in row.items()}) for row in rows]


def attention_maps(model: "NetworkModel", ids: Array) -> AttentionMaps | None:
    """The attention weights on as many of the ids as fit a window; None without attention."""
    weights = model.attention(ids)  # [layer, head, query, key]
    if weights is None:
        return None
    return AttentionMaps(
        tokens=[model.tokenizer.label(token) for token in ids[: weights.shape[-1]].tolist()],
        weights=weights[:LAYERS, :HEADS].astype(np.float64).round(2).tolist(),
    )


def network_view(model: "NetworkModel", curve: Path, counts: Array, sequence: Array) -> NetworkView:
    """Attention is shown on the opening of the sequence's first document that is long enough."""
    ends = np.flatnonzero(sequence == model.tokenizer.eot)
    start = ends[np.argmax(np.diff(ends, append=len(sequence)) > PASSAGE)] + 1
    vectors = model.embeddings().token.weight.detach().numpy()
    return NetworkView(
        curve=loss_curve(curve),
        map=TokenSpace(model.tokenizer, vectors, counts).flat_map(),
        attention=attention_maps(model, sequence[start : start + PASSAGE]),
    )
