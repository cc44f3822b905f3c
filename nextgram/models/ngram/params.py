"""Settings of the n-gram model."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from nextgram.storage.settings import Section


class NgramParams(Section):
    n: int = Field(default=3, ge=1, le=32, description="a whole number from 1 to 32")
    smoothing: Literal["kneser_ney", "mle"] = Field(
        default="kneser_ney", description="kneser_ney or mle"
    )
    prune: list[Annotated[int, Field(ge=0)]] = Field(
        default=[], description="a list of counts, one for each order, such as [0, 0, 1]"
    )

    @model_validator(mode="after")
    def _prunes_soundly(self) -> Self:
        if self.prune != sorted(self.prune):
            raise ValueError(
                "prune's counts fall.", "They must not fall from one order to the next."
            )
        if any(self.prune) and self.smoothing == "mle":
            raise ValueError("mle cannot back off past pruned n-grams.", "prune needs kneser_ney.")
        return self

    def threshold(self, order: int) -> int:
        """N-grams of this order are dropped if they occur this often or less."""
        return self.prune[min(order, len(self.prune)) - 1] if self.prune else 0
