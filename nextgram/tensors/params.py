"""Settings of the windows and the embeddings. They live apart from torch, to be checked quickly."""

from pydantic import Field

from nextgram.storage.settings import Count, Section, Seed, Settings
from nextgram.storage.stamps import Record


class WindowParams(Section):
    length: int = Field(default=64, ge=1, le=65536, description="a whole number from 1 to 65536")
    stride: Count = 32


class EmbedParams(Section):
    dim: int = Field(default=128, ge=1, le=8192, description="a whole number from 1 to 8192")
    seed: Seed = 123


class EmbeddingFacts(Record):
    """What a file of seeded embeddings says of itself."""

    settings: Settings = {}


class WindowFacts(Record):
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
