"""Settings of the windows and the embeddings. They live apart from torch, to be checked quickly."""

from pydantic import Field

from nextgram.storage.settings import Count, Section, Seed


class WindowParams(Section):
    length: int = Field(ge=1, le=65536, description="a whole number from 1 to 65536")
    stride: Count


class EmbedParams(Section):
    dim: int = Field(ge=1, le=8192, description="a whole number from 1 to 8192")
    seed: Seed
