"""Which tokens a network has learned to treat alike."""

import numpy as np

from nextgram.storage.arrays import Array


def directions(vectors: Array) -> Array:
    """Unit vectors, measured from the vectors' mean. Their products are cosine similarities."""
    centred = vectors - vectors.mean(0)
    return centred / np.maximum(np.linalg.norm(centred, axis=1, keepdims=True), 1e-12)


def nearest(table: Array, among: Array, token_id: int, limit: int) -> list[tuple[int, float]]:
    """The tokens of `among`, a sorted list that has `token_id`, whose vectors are most like its."""
    unit = directions(table[among])
    similarity = unit @ unit[among.searchsorted(token_id)]
    order = np.argsort(-similarity, kind="stable")
    order = order[among[order] != token_id][:limit]
    return list(zip(among[order].tolist(), similarity[order].tolist(), strict=True))
