"""Several next-token distributions side by side."""

from nextgram.views.next_tokens import NextTokens
from nextgram.views.view import View


class Chances(View):
    """Bars on one scale, under headings that name models, or settings of one `model`."""

    columns: dict[str, NextTokens]
    model: str | None = None
