"""Embeddings: a vector for each token and one for each position, added together."""

from pathlib import Path
from typing import Self

import torch
from torch import Tensor, nn

from nextgram.runtime.errors import UserError
from nextgram.storage.arrays import Array
from nextgram.storage.stamps import Lineage, Stamp
from nextgram.storage.tensor_files import read_arrays, write_arrays
from nextgram.tensors.params import EmbeddingMetadata, EmbedParams, TextSize


class Embeddings(nn.Module):
    """Turns ids `[..., time]` into vectors `[..., time, dim]`."""

    def __init__(self, token: Tensor, position: Tensor) -> None:
        super().__init__()
        self.token = nn.Embedding(token.shape[0], token.shape[1], _weight=token)
        self.position = nn.Embedding(position.shape[0], position.shape[1], _weight=position)

    def forward(self, ids: Tensor) -> Tensor:
        """Each id's vector plus that of its position."""
        if ids.shape[-1] > self.position.num_embeddings:
            raise UserError(
                f"These embeddings have {self.position.num_embeddings} positions, and the input "
                f"has {ids.shape[-1]}.",
                "Shorten it, or raise windows.length.",
            )
        vectors: Tensor = self.token(ids) + self.position.weight[: ids.shape[-1]]
        return vectors

    @classmethod
    def draw(cls, vocabulary: int, length: int, params: EmbedParams) -> Self:
        """The numbers that `torch.nn.Embedding` draws after `torch.manual_seed`, tokens first."""
        generator = torch.Generator().manual_seed(params.seed)
        token = torch.randn(vocabulary, params.dim, generator=generator)
        return cls(token, torch.randn(length, params.dim, generator=generator))

    @classmethod
    def for_text(cls, counts: Array, length: int, params: EmbedParams, effort: float) -> Self:
        """Random vectors of the size that suits a budget, and a text with these ids' `counts`."""
        chosen = params.chosen(TextSize.of(counts), effort)
        chosen.require_memory(len(counts), length)
        return cls.draw(len(counts), length, chosen)

    def arrays(self) -> dict[str, Array]:
        """Both tables by name, sharing their memory."""
        tables = {"token": self.token.weight, "position": self.position.weight}
        return {name: table.detach().numpy() for name, table in tables.items()}

    @classmethod
    def of(cls, arrays: dict[str, Array]) -> Self:
        """The module whose `arrays` these are."""
        return cls(torch.from_numpy(arrays["token"]), torch.from_numpy(arrays["position"]))

    def save(self, path: Path, lineage: Lineage, metadata: EmbeddingMetadata | None = None) -> None:
        """Write both tables, as `token` and `position`."""
        write_arrays(path, self.arrays(), Stamp("embeddings", lineage), metadata)

    @classmethod
    def load(cls, path: Path, lineage: Lineage) -> Self:
        """Read what `save` wrote."""
        return cls.of(read_arrays(path, Stamp("embeddings", lineage)))
