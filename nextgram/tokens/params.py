"""Settings of the tokenizer."""

from typing import Literal

from pydantic import Field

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
