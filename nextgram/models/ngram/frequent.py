"""The most frequent n-grams."""

import numpy as np

from nextgram.models.ngram import tables
from nextgram.models.ngram.query import NgramModel
from nextgram.runtime.tasks import threaded
from nextgram.storage.arrays import Array
from nextgram.storage.stamps import Record

ORDERS, ROWS = 5, 8  # in the overview, at most


class Ngram(Record):
    """An n-gram of train, and how likely its last token is after the others."""

    ids: list[int]
    tokens: list[str]
    text: str
    count: int
    share: float | None  # its count over its context's; None if pruning has dropped some of those
    probability: float  # the model's, after smoothing


class OrderOverview(Record):
    """How many n-grams of one order there are, and the most frequent."""

    order: int
    ngrams: int
    top: list[Ngram]


class NgramOverview(Record):
    """The lowest orders of a model."""

    orders: list[OrderOverview]


def _largest(counts: Array, limit: int) -> Array:
    """The rows of the largest counts above 0, in falling order."""
    least = np.partition(counts, -limit)[-limit] if len(counts) > limit else 1
    rows = np.flatnonzero(counts >= max(1, least))
    return rows[np.argsort(-counts[rows], kind="stable")[:limit]]


def _ngram(model: NgramModel, order: int, table: dict[str, Array], row: int) -> Ngram:
    tokenizer, columns = model.tokenizer, tables.token_columns(order)
    ids, count = [int(table[name][row]) for name in columns], int(table["count"][row])
    siblings = np.arange(len(table["count"]))  # the rows that have the same context
    for name, token in zip(columns[:-1], ids, strict=False):
        siblings = siblings[table[name][siblings] == token]
    pruned = order > 1 and (any(model.prune[:order]) or model.metadata.max_size is not None)
    return Ngram(
        ids=ids,
        tokens=[tokenizer.label(token) for token in ids],
        text=tokenizer.decode(token for token in ids if token != tokenizer.eot),
        count=count,
        share=None if pruned else count / int(table["count"][siblings].sum()),
        probability=float(np.exp(table["log_prob"][row], dtype=np.float64)),
    )


def most_frequent(model: NgramModel, order: int, limit: int) -> list[Ngram]:
    """The `limit` most frequent n-grams of one order."""

    def leaders_of(shard: int) -> Array:
        counts = model.read(order, shard, ["count"])["count"]
        rows = _largest(counts, limit)
        return np.column_stack([counts[rows], np.full(len(rows), shard), rows])

    leaders = np.concatenate(list(threaded(leaders_of, tables.shards_of(order, model.metadata))))
    _, shards, rows = leaders[_largest(leaders[:, 0], limit)].T
    by_rank = {}
    for shard in np.unique(shards).tolist():
        table = model.read(order, shard)
        for rank in np.flatnonzero(shards == shard).tolist():
            by_rank[rank] = _ngram(model, order, table, rows[rank])
    return [by_rank[rank] for rank in sorted(by_rank)]


def overview(model: NgramModel) -> NgramOverview:
    """The size and the most frequent n-grams of each of the lowest orders."""
    orders = [
        OrderOverview(
            order=each.order, ngrams=each.ngrams, top=most_frequent(model, each.order, ROWS)
        )
        for each in model.metadata.orders[:ORDERS]
    ]
    return NgramOverview(orders=orders)
