"""Settings of the n-gram model."""

import math
from typing import Annotated, Self, cast

from pydantic import Field, field_validator, model_validator

from nextgram.models.ngram.smoothing.registry import METHODS, method_named, smoothed_methods
from nextgram.runtime.errors import UserError
from nextgram.storage.settings import Count, Section, unknown_name

MAX_ORDER = 32


class NgramParams(Section):
    """The section `ngram` of params.yaml."""

    n: int = Field(
        default=3, ge=1, le=MAX_ORDER, description=f"a whole number from 1 to {MAX_ORDER}"
    )
    smoothing: str = Field(default="kneser_ney", description=f"one of {', '.join(METHODS)}")
    k: float = Field(default=1.0, ge=1e-6, le=1000, description="a number from 0.000001 to 1000")
    prune: list[Annotated[int, Field(ge=0)]] = Field(
        default=[], description="a list of counts, one for each order, such as [0, 0, 1]"
    )
    max_size: Count | None = Field(default=None, description="null, or a whole number, 1 or more")

    @field_validator("smoothing")
    @classmethod
    def _is_a_method(cls, name: str) -> str:
        if name not in METHODS:
            raise ValueError  # the field's description is the message
        return name

    @model_validator(mode="after")
    def _prunes_soundly(self) -> Self:
        if self.prune != sorted(self.prune):
            raise ValueError(
                "prune's counts fall.", "They must not fall from one order to the next."
            )
        if (any(self.prune) or self.max_size) and not method_named(self.smoothing).smoothed:
            raise ValueError(
                f"{self.smoothing} cannot back off past pruned n-grams.",
                "Set prune to [] and max_size to null, or smoothing to one of "
                f"{', '.join(smoothed_methods())}.",
            )
        return self

    def threshold(self, order: int) -> int:
        """N-grams of this order are dropped if they occur this often or less."""
        return self.prune[min(order, len(self.prune)) - 1] if self.prune else 0


def checked_order(order: object) -> float:
    """An order that a user chose: a whole number, or infinity for the longest match in train."""
    if order == math.inf:
        return math.inf
    if isinstance(order, bool) or order not in range(1, MAX_ORDER + 1):
        raise UserError(
            f"{order!r:.40} is not an order of an n-gram model.",
            f"Give a whole number from 1 to {MAX_ORDER}, or inf for the longest match in train.",
        )
    return int(cast(float, order))


def parse_order(text: str | None) -> float | None:
    """The order in an option's text, such as "3" or "inf". None stays None."""
    if text is None:
        return None
    orders: dict[str, float] = {str(order): order for order in range(1, MAX_ORDER + 1)}
    orders |= dict.fromkeys(["inf", "infinity", "∞"], math.inf)
    return checked_order(orders.get(text.strip().lower(), text))


def checked_smoothing(name: str) -> str:
    """Refuse a name that is no smoothing method's."""
    if name not in METHODS:
        raise UserError(f"{name!r:.40} is not a smoothing method.", unknown_name(name, METHODS))
    return name
