"""Settings of the networks. They live apart from torch, so that checking them is quick."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from nextgram.runtime.errors import UserError
from nextgram.storage.settings import Count, Section, Seed, Share, Switch
from nextgram.tensors.params import EmbedParams, WindowParams


class TrainParams(Section):
    device: Literal["cpu", "cuda", "mps"] = Field(default="cpu", description="cpu, cuda or mps")
    threads: int = Field(default=2, ge=1, le=256, description="a whole number from 1 to 256")
    seed: Seed = 123


Layers = Annotated[int, Field(ge=1, le=48, description="a whole number from 1 to 48")]
Width = Annotated[int, Field(ge=1, le=16384, description="a whole number from 1 to 16384")]
Limit = Annotated[int | None, Field(ge=1, description="a whole number, 1 or more, or null")]
Rate = Annotated[float, Field(gt=0, description="a number above 0")]
Decay = Annotated[float, Field(ge=0, description="a number, 0 or more")]


class NetworkParams(Section):
    """The keys that every network's section of params.yaml has."""

    kind: str = Field(description="the name of a kind of network")
    layers: Layers = 1
    hidden: Width = 192
    tie: Switch = True
    dropout: Share = 0.4
    embedding_dropout: Share = 0.15
    steps: Limit = 1200
    epochs: Limit = 20
    batch_size: Count = 16
    learning_rate: Rate = 0.012
    weight_decay: Decay = 0.6
    average: Share = 0.99
    negatives: Limit = 1024
    validations: Count = 12

    @model_validator(mode="after")
    def _has_budget(self) -> Self:
        if self.steps is None and self.epochs is None:
            raise ValueError("training needs a budget.", "Set steps, epochs or both.")
        return self

    def check(self, name: str, windows: WindowParams, embed: EmbedParams) -> None:
        """Refuse settings that do not go with those of other sections."""


class RnnParams(NetworkParams):
    """The section of a network of the kind `rnn`."""

    cell: Literal["elman", "gru", "lstm"] = Field(default="lstm", description="elman, gru or lstm")
    weight_dropout: Share = 0.4


class TransformerParams(NetworkParams):
    """The section of a network of the kind `transformer`."""

    layers: Layers = 2
    hidden: Width = 256
    dropout: Share = 0.2
    embedding_dropout: Share = 0.1
    learning_rate: Rate = 0.005
    weight_decay: Decay = 2.0
    heads: Count = 4
    recency: Switch = True

    def check(self, name: str, windows: WindowParams, embed: EmbedParams) -> None:
        if embed.dim % self.heads:
            raise UserError(
                f"{name}.heads is {self.heads}.",
                f"It must divide embed.dim, which is {embed.dim}, because each head takes an equal "
                "slice of the vector.",
            )
