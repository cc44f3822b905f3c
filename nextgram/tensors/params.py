"""Settings of the windows and the embeddings. They live apart from torch, to be checked quickly."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any, Self, TypeVar

from pydantic import Field, PlainSerializer, WrapValidator

from nextgram.runtime.machine import require_memory
from nextgram.storage.settings import Count, Section, Seed, Settings
from nextgram.storage.stamps import Record

if TYPE_CHECKING:
    from nextgram.storage.arrays import Array

T = TypeVar("T")
AUTO: Any = "auto"
# A setting that params.yaml may leave to a rule. Its type is that of the rule's value.
OrAuto = Annotated[
    T,
    WrapValidator(lambda value, check: value if value == AUTO else check(value)),
    PlainSerializer(lambda value: value),
]

FLOAT = 4  # bytes
TORCH_BYTES = 1e9  # what a process has taken once it has imported torch
TABLE_COPIES = 4  # of the token table, while it is being saved
NARROW, WIDE = 128, 192  # what `embed.dim: auto` chooses between, at an effort of 1
DIM_STEP, WIDEST = 64, 2048  # at any effort, it is a multiple of the one and at most the other


@dataclass(frozen=True)
class TextSize:
    """All that `auto` knows of a corpus: the size of train."""

    tokens: int
    types: int  # different tokens

    @classmethod
    def of(cls, counts: "Array") -> Self:
        """From each id's count."""
        return cls(int(counts.sum()), len(counts.nonzero()[0]))

    @property
    def character_level(self) -> bool:
        """Whether the tokens are as few as an alphabet's, so that each says little."""
        return self.types <= 257


def growth(effort: float) -> float:
    """How much wider, and how much deeper, a network gets for this compute budget.

    The weights go with width squared times depth. So they grow as the root of the budget, and the
    tokens that are read do too, which is the best split (Hoffmann et al. 2022).
    """
    return effort ** (1 / 6)


def nearest_multiple(value: float, step: int, most: int) -> int:
    """A size from `step` to `most`."""
    return min(step * max(1, round(value / step)), most)


class WindowParams(Section):
    """The `windows` section of params.yaml."""

    length: int = Field(default=64, ge=1, le=65536, description="a whole number from 1 to 65536")
    stride: Count = 32


class EmbedParams(Section):
    """The `embed` section of params.yaml."""

    dim: OrAuto[Annotated[int, Field(ge=1, le=8192)]] = Field(
        default=AUTO, description="a whole number from 1 to 8192, or auto"
    )
    seed: Seed = 123

    def chosen(self, text: TextSize, effort: float) -> Self:
        """With a number for `auto`: longer vectors where there is text and compute for them."""
        if self.dim != AUTO:
            return self
        enough = 2_000_000 if text.character_level else 300_000
        dim = (WIDE if text.tokens >= enough else NARROW) * growth(effort)
        dim = max(dim, NARROW)  # a narrower network's step takes hardly less time
        return self.model_copy(update={"dim": nearest_multiple(dim, DIM_STEP, WIDEST)})

    def require_memory(self, ids: int, length: int) -> None:
        """Refuse tables of this many ids and positions, if they cannot fit."""
        require_memory(
            TORCH_BYTES + TABLE_COPIES * FLOAT * (ids + length) * self.dim,
            f"A table of {ids:,} tokens with embed.dim={self.dim}",
            "Lower embed.dim, or choose a tokenizer with fewer tokens.",
        )


class EmbeddingMetadata(Record):
    """What a file of seeded embeddings says of itself."""

    settings: Settings = {}


class WindowMetadata(Record):
    """What a file of windows says of itself."""

    length: int
    stride: int
    tokens: int
    windows: int
    skipped: float  # the share of the tokens that is no window's target

    @property
    def settings(self) -> Settings:
        """The params that made the windows."""
        return {"windows.length": self.length, "windows.stride": self.stride}
