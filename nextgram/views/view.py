"""The base of the values that can draw themselves."""

from nextgram.storage.stamps import Record


class View(Record):
    """A value with a template of its name in templates/: `NextTokens` has next_tokens.html."""

    def _repr_html_(self) -> str:
        """What a notebook shows in place of the value."""
        from nextgram.views.html import for_notebook

        return for_notebook(self)
