"""Looking inside a trained network, for the report."""

import csv
from pathlib import Path

import numpy as np
import torch

from nextgram.storage.arrays import Array
from nextgram.storage.artifact import Json
from nextgram.models.interface import Model
from nextgram.views.neighbors import directions, nearest
from nextgram.models.neural.language_model import NetworkModel
from nextgram.models.neural.transformer import Attention
from nextgram.tokens.vocab import by_count

MAPPED = 200  # tokens
PASSAGE = 10  # tokens
LAYERS, HEADS = 4, 8  # at most, in the attention maps


def embedding_map(model: NetworkModel, counts: Array) -> Json:
    """The frequent tokens along the two directions in which they differ most, and neighbours."""
    tokenizer, table = model.tokenizer, model.embeddings().token.weight.detach().numpy()
    ranked = by_count(counts)[: 5 * MAPPED]
    whole = [
        i for i in ranked.tolist() if i != tokenizer.eot and "\ufffd" not in tokenizer.decode([i])
    ]
    shown = np.array(whole)[:MAPPED] if len(whole) >= MAPPED // 4 else ranked[:MAPPED]
    unit = np.pad(directions(table[shown]), ((0, 2), (0, 2)))  # a plane even for tiny tables
    points = (unit @ np.linalg.svd(unit, full_matrices=False)[2][:2].T)[: len(shown)]
    words = [i for i in shown.tolist() if len(tokenizer.label(i).strip()) > 2] or shown.tolist()
    return {
        "points": [
            {"token": tokenizer.label(token_id), "x": round(x, 4), "y": round(y, 4)}
            for token_id, (x, y) in zip(shown.tolist(), points.tolist(), strict=True)
        ],
        "neighbors": [
            [tokenizer.label(word)]
            + [tokenizer.label(near) for near, _ in nearest(table, np.sort(ranked), word, 4)]
            for word in words[:: max(1, len(words) // 8)][:8]
        ],
    }


def attention_maps(model: NetworkModel, ids: Array) -> Json | None:
    """The weights `[layer][head][query][key]` on a short passage; None without attention."""
    layers = [part for part in model.network.modules() if isinstance(part, Attention)][:LAYERS]
    if not layers:
        return None
    ids, maps = ids[: len(model.network.position)], []
    hooks = [
        layer.register_forward_hook(
            lambda _layer, _inputs, output: maps.append(output[2][0, :HEADS])
        )
        for layer in layers
    ]
    with torch.no_grad():
        model.network(model.classes(ids[None]))
    for hook in hooks:
        hook.remove()
    return {
        "tokens": [model.tokenizer.label(token_id) for token_id in ids.tolist()],
        "weights": torch.stack(maps).double().round(decimals=2).tolist(),
    }


def loss_curve(path: Path) -> list[Json]:
    with path.open(encoding="ascii") as file:
        return [
            {k: float(v) if v else None for k, v in row.items()} for row in csv.DictReader(file)
        ]


def probe(model: Model, curve: Path, counts: Array, sequence: Array) -> Json:
    """Attention is shown on the opening of the sequence's first document that is long enough."""
    assert isinstance(model, NetworkModel)
    ends = np.flatnonzero(sequence == model.tokenizer.eot)
    start = ends[np.argmax(np.diff(ends, append=len(sequence)) > PASSAGE)] + 1
    return {
        "curve": loss_curve(curve),
        "map": embedding_map(model, counts),
        "attention": attention_maps(model, sequence[start : start + PASSAGE]),
    }
