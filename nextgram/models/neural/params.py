"""Settings of the networks. They live apart from torch, so that checking them is quick."""

from typing import Literal, Self

from pydantic import Field, model_validator

from nextgram.storage.settings import Count, Section, Seed, Share, Switch


class TrainParams(Section):
    device: Literal["cpu", "cuda", "mps"] = Field(description="cpu, cuda or mps")
    threads: int = Field(ge=1, le=256, description="a whole number from 1 to 256")
    seed: Seed


class NetworkParams(Section):
    layers: int = Field(ge=1, le=48, description="a whole number from 1 to 48")
    hidden: int = Field(ge=1, le=16384, description="a whole number from 1 to 16384")
    tie: Switch
    dropout: Share
    embedding_dropout: Share
    steps: int | None = Field(ge=1, description="a whole number, 1 or more, or null")
    epochs: int | None = Field(ge=1, description="a whole number, 1 or more, or null")
    batch_size: Count
    learning_rate: float = Field(gt=0, description="a number above 0")
    weight_decay: float = Field(ge=0, description="a number, 0 or more")
    average: Share
    negatives: int | None = Field(ge=1, description="a whole number, 1 or more, or null")
    validations: Count

    @model_validator(mode="after")
    def _has_budget(self) -> Self:
        if self.steps is None and self.epochs is None:
            raise ValueError("training needs a budget, so set steps, epochs or both")
        return self


class RnnParams(NetworkParams):
    cell: Literal["elman", "gru", "lstm"] = Field(description="elman, gru or lstm")
    weight_dropout: Share


class TransformerParams(NetworkParams):
    heads: Count
    recency: Switch


NETWORKS: dict[str, type[NetworkParams]] = {"rnn": RnnParams, "transformer": TransformerParams}
