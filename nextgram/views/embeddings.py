"""Token vectors: their numbers, their nearest neighbours, and a flat map of them."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from nextgram.runtime.errors import UserError
from nextgram.storage.arrays import Array
from nextgram.storage.stamps import Record
from nextgram.tokens.tokenizer import Tokenizer
from nextgram.tokens.vocab import by_count, read_counts
from nextgram.views.text import visible
from nextgram.views.tokens import FrequentToken, frequent_tokens, phrase_forms

if TYPE_CHECKING:
    from nextgram.models.catalog import Models

MAPPED = 200  # tokens


class TokenVector(FrequentToken):
    """A token and its embedding."""

    vector: list[float]


class Neighbor(FrequentToken):
    """A token whose vector is near another's."""

    similarity: float  # the cosine, from -1 to 1


class Neighborhood(Record):
    """A token and its nearest neighbours."""

    token: str
    neighbors: list[Neighbor]


class MapPoint(Record):
    """A token's place on the map."""

    token: str
    x: float
    y: float


class EmbeddingMap(Record):
    """The frequent tokens in two dimensions, and the neighbours of a few in all of them."""

    points: list[MapPoint]
    neighborhoods: list[Neighborhood]


def directions(vectors: Array) -> Array:
    """Unit vectors, measured from the vectors' mean. Their products are cosine similarities."""
    centred = vectors - vectors.mean(0)
    return centred / np.maximum(np.linalg.norm(centred, axis=1, keepdims=True), 1e-12)


@dataclass(frozen=True)
class TokenSpace:
    """A table of token vectors `[ids, dim]`, with each id's count in train."""

    tokenizer: Tokenizer
    vectors: Array
    counts: Array

    def frequent(self, limit: int) -> list[TokenVector]:
        """The vectors of the most frequent tokens."""
        return [
            TokenVector(**each.model_dump(), vector=self.vectors[each.id].tolist())
            for each in frequent_tokens(self.tokenizer, self.counts, limit)
        ]

    def token_of(self, word: str) -> int:
        """The token of train that a user means by a word."""
        forms = phrase_forms(self.tokenizer, word)
        single = [ids[0] for ids in forms if len(ids) == 1 and ids[0] != self.tokenizer.unknown]
        if learned := [token for token in single if self.counts[token]]:
            return max(learned, key=lambda token: self.counts[token])
        why = "is not in the training text"
        if len(forms[0]) > 1:
            pieces = " ".join(visible(self.tokenizer.label(token)) for token in forms[0])
            why = f"is {len(forms[0])} tokens, {pieces}"
        raise UserError(
            f"{word!r} {why}, so it has no embedding of its own.",
            "Choose a token that `nextgram show vocab` lists.",
        )

    def nearest(self, token: int, limit: int) -> Neighborhood:
        """The tokens of train whose vectors are most like this one's."""
        among = np.flatnonzero(self.counts)
        unit = directions(self.vectors[among])  # [among, dim]
        similarity = unit @ unit[among.searchsorted(token)]  # [among]
        order = np.argsort(-similarity, kind="stable")
        order = order[among[order] != token][:limit]
        label = self.tokenizer.label
        neighbors = [
            Neighbor(id=near, token=label(near), count=int(self.counts[near]), similarity=cosine)
            for near, cosine in zip(among[order].tolist(), similarity[order].tolist(), strict=True)
        ]
        return Neighborhood(token=label(token), neighbors=neighbors)

    def flat_map(self) -> EmbeddingMap:
        """The frequent tokens along their first two principal components."""
        tokenizer = self.tokenizer
        ranked = by_count(self.counts)[: 5 * MAPPED].tolist()
        whole = [i for i in ranked if i != tokenizer.eot and "\ufffd" not in tokenizer.decode([i])]
        shown = (whole if len(whole) >= MAPPED // 4 else ranked)[:MAPPED]
        # Two rows and columns of zeros give even a tiny table a plane to lie in.
        unit = np.pad(directions(self.vectors[shown]), ((0, 2), (0, 2)))
        _, _, components = np.linalg.svd(unit, full_matrices=False)
        places = (unit @ components[:2].T)[: len(shown)]  # [shown, 2]
        words = [i for i in shown if len(tokenizer.label(i).strip()) > 2] or shown
        return EmbeddingMap(
            points=[
                MapPoint(token=tokenizer.label(token), x=round(x, 4), y=round(y, 4))
                for token, (x, y) in zip(shown, places.tolist(), strict=True)
            ],
            neighborhoods=[self.nearest(word, 4) for word in words[:: max(1, len(words) // 8)][:8]],
        )


def trained_space(models: "Models", network: str) -> TokenSpace:
    """The token vectors that a network has learned."""
    tokenizer, arrays = models.tokenizer, models.trained_embeddings(network)
    return TokenSpace(tokenizer, arrays["token"], read_counts(models.corpus.vocab, tokenizer))
