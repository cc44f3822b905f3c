"""A look inside a trained network: its loss curve, its embeddings and its attention."""

from itertools import takewhile
from typing import TYPE_CHECKING

import numpy as np

from nextgram.models.neural.config import read_config
from nextgram.storage.arrays import Array
from nextgram.storage.layout import Corpus
from nextgram.storage.stamps import Record
from nextgram.tokens.stream import Stream
from nextgram.tokens.vocab import read_counts
from nextgram.views.attention import AttentionMaps, attention_on, has_attention
from nextgram.views.embedding_map import EmbeddingMap, embedding_map, mapped_tokens
from nextgram.views.embeddings import (
    RARE,
    Neighborhood,
    TokenSpace,
    WordEmbedding,
    WordSpaces,
    seeded_space,
)
from nextgram.views.losses import LossCurve, loss_curve

if TYPE_CHECKING:
    from nextgram.models.neural.language_model import NetworkModel

PASSAGE = 9  # tokens, whose attention weights fit a phone's screen
WORDS, NEIGHBORS = 8, 4


class NetworkView(Record):
    """What the report shows of one network."""

    curve: LossCurve
    map: EmbeddingMap
    example: WordEmbedding
    words: list[Neighborhood]
    rare_share: float  # of the running tokens of train
    attention: AttentionMaps | None


def _example_words(space: TokenSpace) -> list[int]:
    """Tokens from all over the map's ranks, and whole words where there are some."""
    labels = {token: space.tokenizer.label(token) for token in mapped_tokens(space)}
    long = [token for token, label in labels.items() if len(label.strip()) > 2]
    words = [token for token in long if labels[token].startswith(" ")] or long or list(labels)
    return words[:: max(1, len(words) // WORDS)][:WORDS]


def _opening_attention(corpus: Corpus, model: "NetworkModel") -> AttentionMaps:
    """The weights on the opening of an early document: the one with most words, so no heading."""
    tokenizer = model.tokenizer
    sequence = Stream(corpus.tokens, "train", tokenizer).read(1000)
    starts = np.flatnonzero(sequence[:-1] == tokenizer.eot)
    openings = [sequence[start : start + PASSAGE] for start in starts]

    def words_in(ids: Array) -> int:
        document = takewhile(lambda token: token != tokenizer.eot, ids[1:].tolist())
        return sum(tokenizer.label(token).strip().isalpha() for token in document)

    maps = attention_on(model, max(openings, key=words_in))
    return AttentionMaps(tokens=maps.tokens, weights=np.round(maps.weights, 4).tolist())


def network_view(corpus: Corpus, network: str, model: "NetworkModel") -> NetworkView:
    """Look inside the network of this name."""
    tokenizer = model.tokenizer
    config = read_config(corpus, network, tokenizer.lineage)
    counts = read_counts(corpus.vocab, tokenizer)
    after = TokenSpace(tokenizer, model.embeddings().arrays()["token"], counts)
    before = None if config.reference else seeded_space(corpus, after, config.settings(network))
    words = _example_words(after)
    return NetworkView(
        curve=loss_curve(corpus, network),
        map=embedding_map(after),
        example=WordSpaces(network, before, after).word(words[len(words) // 2], NEIGHBORS),
        words=[after.nearest(word, NEIGHBORS).model_copy(update={"vector": []}) for word in words],
        rare_share=float(counts[counts < RARE].sum() / counts.sum()),
        attention=_opening_attention(corpus, model) if has_attention(model) else None,
    )
