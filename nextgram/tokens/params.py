"""Settings of the tokenizer."""

import os
from typing import Literal

from pydantic import Field, field_validator

from nextgram.runtime.errors import UserError
from nextgram.storage.settings import Count, Section, Switch


class TokenizeParams(Section):
    """The `tokenize` section of params.yaml."""

    tokenizer: Literal["gpt2", "cl100k_base", "word", "whitespace", "byte", "bpe"] = Field(
        default="gpt2", description="gpt2, cl100k_base, word, whitespace, byte or bpe"
    )
    prefix_space: Switch = False
    vocab_size: int = Field(
        default=4096, ge=257, le=1_000_000, description="a whole number from 257 to 1000000"
    )


class VocabParams(Section):
    """The `vocab` section of params.yaml."""

    min_count: Count = 1
    max_size: Count | None = Field(default=None, description="null, or a whole number, 1 or more")
    words: str | None = Field(default=None, min_length=1, description="null, or a file's path")

    @field_validator("words", mode="before")
    @classmethod
    def _path_as_text(cls, value: object) -> object:
        return os.fspath(value) if isinstance(value, os.PathLike) else value

    def check(self, tokenize: TokenizeParams) -> None:
        """Refuse a list of words that other settings would ignore or change."""
        if self.words and tokenize.tokenizer not in ("word", "whitespace"):
            raise UserError(
                f"vocab.words is set, and the tokenizer {tokenize.tokenizer} has its own tokens.",
                "Use the tokenizer whitespace or word, or set vocab.words to null.",
            )
        if self.words and (self.min_count > 1 or self.max_size):
            raise UserError(
                "vocab.words fixes the vocabulary, and vocab.min_count or max_size would limit it.",
                "Set min_count to 1 and max_size to null, or vocab.words to null.",
            )
