"""Settings of the mixture. They live apart from NumPy, so that checking them is quick."""

from typing import Annotated, Final, Literal

from pydantic import Field

from nextgram.storage.settings import Section

NEURAL: Final = "neural"

Cache = Annotated[int, Field(ge=0, le=1_000_000)] | Literal["neural"]  # a number is a count's span


class MixtureParams(Section):
    """The `mixture` section of params.yaml."""

    cache: Cache = Field(default=NEURAL, description="neural, or a whole number from 0 to 1000000")
