"""Attention weights as shaded cells."""

import numpy as np

from nextgram.storage.arrays import Array

BANDS = (5, 15, 30, 60)  # percentages at which a weight's colour deepens


def shaded_rows(weights: Array) -> list[list[tuple[int, int]]]:
    """For each query of `weights` `[query, key]`, each key's percentage and its band."""
    percentages = np.rint(100 * weights).astype(int)
    bands = np.digitize(percentages, BANDS)
    return [  # no token looks ahead
        list(zip(percentages[query, : query + 1].tolist(), bands[query].tolist(), strict=False))
        for query in range(len(weights))
    ]


def outline(weights: Array) -> dict[int, str]:
    """A head `[query, key]` in small: for each deeper band, an SVG path through its cells."""
    queries, keys = np.nonzero(100 * weights >= BANDS[1])
    bands = np.digitize(100 * weights[queries, keys], BANDS)
    paths: dict[int, str] = {}
    for band, query, key in zip(bands.tolist(), queries.tolist(), keys.tolist(), strict=True):
        paths[band] = f"{paths.get(band, '')}M{key} {query}.5h1"
    return paths
