"""Settings that say what a corpus is and how it is cleaned and split."""

import re
from typing import Any, Literal, Self

import webencodings
from pydantic import Field, field_validator, model_validator

from nextgram.runtime.errors import UserError
from nextgram.storage.settings import Section, Share, Switch

Document = Literal["line", "paragraph", "file"]
Format = Literal["auto", "text", "jsonl", "csv", "parquet"]

RESERVED = ("report", "results")  # folders of artifacts/ that belong to no corpus
NOT_WORDS = ("true", "false", "null")  # what YAML would not read back as a name


class CorpusParams(Section):
    source: str = Field(min_length=1, description="the path of a file, a folder or a pointer file")
    document: Document = Field(default="paragraph", description="line, paragraph or file")
    format: Format = Field(default="auto", description="auto, text, jsonl, csv or parquet")
    field: str = Field(default="text", min_length=1, description="the name of a column or a key")
    encoding: str = Field(
        default="utf-8",
        description="a name such as utf-8, windows-1252, utf-16le, shift_jis or gbk",
    )
    quotes: bool | None = Field(default=None, description="true or false")
    own_split: Switch = True

    @field_validator("encoding")
    @classmethod
    def _is_known(cls, name: str) -> str:
        if webencodings.lookup(name) is None:
            raise ValueError("unknown encoding")
        return name


class CleanParams(Section):
    lowercase: Switch = False
    dedupe: Switch = False
    gutenberg: Switch = True


class SplitParams(Section):
    valid: Share = 0.05
    test: Share = 0.05

    @model_validator(mode="after")
    def _leaves_train(self) -> Self:
        if self.valid + self.test >= 1:
            raise ValueError(
                "valid and test leave no text to train on.", "They must add up to less than 1."
            )
        return self


def check_name(name: object) -> None:
    """DVC makes stage names, paths and shell arguments of a corpus's name."""
    plain = isinstance(name, str) and re.fullmatch(r"[A-Za-z][A-Za-z0-9_-]{0,63}", name)
    if not plain or str(name).lower() in RESERVED + NOT_WORDS:
        raise UserError(
            f"{name!r} cannot name a corpus. Use up to 64 ASCII letters, digits, _ and -, starting "
            f"with a letter, and none of {', '.join(RESERVED + NOT_WORDS)}."
        )


def read_corpora(params: dict[str, Any]) -> dict[str, CorpusParams]:
    corpora = params.get("corpora")
    if not isinstance(corpora, dict) or not corpora:
        raise UserError("params.yaml lists no corpora. Add one with `nextgram add NAME PATH`.")
    for name in corpora:
        check_name(name)
    return {name: CorpusParams.parse(values, f"corpora.{name}") for name, values in corpora.items()}
