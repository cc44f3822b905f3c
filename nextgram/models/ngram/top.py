"""The most frequent n-grams."""

import numpy as np

from nextgram.storage.arrays import Array
from nextgram.storage.artifact import Json
from nextgram.runtime.tasks import threaded
from nextgram.models.ngram import tables
from nextgram.models.ngram.query import NgramModel


def _largest(counts: Array, limit: int) -> Array:
    least = np.partition(counts, -limit)[-limit] if len(counts) > limit else 1
    rows = np.flatnonzero(counts >= max(1, least))
    return rows[np.argsort(-counts[rows], kind="stable")[:limit]]


def most_frequent(model: NgramModel, order: int, limit: int) -> list[Json]:
    def counts_in(shard: int) -> Array:
        counts = model.read(order, shard, ["count"])["count"]
        rows = _largest(counts, limit)
        return np.column_stack([counts[rows], np.full(len(rows), shard), rows])

    found = np.concatenate(list(threaded(counts_in, tables.shards_of(order, model.facts))))
    found = found[_largest(found[:, 0], limit)]
    entries = {}
    for shard in np.unique(found[:, 1]).tolist():
        table = model.read(order, shard)
        for place in np.flatnonzero(found[:, 1] == shard).tolist():
            count, _, row = found[place].tolist()
            ids = [int(table[name][row]) for name in tables.token_columns(order)]
            entries[place] = {
                "ids": ids,
                "tokens": [model.tokenizer.label(token) for token in ids],
                "text": model.tokenizer.decode(t for t in ids if t != model.tokenizer.eot),
                "count": count,
                "probability": float(np.exp(table["log_prob"][row], dtype=np.float64)),
            }
    return [entries[place] for place in sorted(entries)]
