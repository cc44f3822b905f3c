"""Samples on disk: a Parquet table to analyse and a Markdown page to read."""

import re
from collections.abc import Sequence
from pathlib import Path

import pyarrow as pa
from pyarrow import json as arrow_json

from nextgram.escaping import printable
from nextgram.generation.generated_text import Sample
from nextgram.storage import parquet
from nextgram.storage.disk import write_text
from nextgram.storage.stamps import Lineage, Stamp

_NUMBER, _TEXT = pa.int64(), pa.string()
SPAN = pa.struct(
    {
        "start": _NUMBER,
        "stop": _NUMBER,
        "text": _TEXT,
        "document": _NUMBER,
        "file": _TEXT,
        "line": _NUMBER,
    }
)
SCHEMA = pa.schema(
    {
        "prompt": _TEXT,
        "sample": _NUMBER,
        "text": _TEXT,
        "prompt_tokens": pa.list_(pa.int32()),
        "tokens": pa.list_(pa.int32()),
        "log_probs": pa.list_(pa.float32()),
        "pieces": pa.list_(_TEXT),
        "copied": pa.list_(pa.bool_()),
        "spans": pa.list_(SPAN),
        "author": _TEXT,
    }
)
# Markup anywhere in a line, and what opens a list or underlines a heading at its start.
_MARKUP = re.compile(r"[\\`*_\[\]<>&#~|$]|^[-+=]|(?<=\d)[.)](?= |$)|:(?=//)", re.MULTILINE)


def _plain(text: str) -> str:
    unindented = re.sub(r"(?m)^[ \t]+", lambda indent: "\xa0" * len(indent[0]), printable(text))
    return _MARKUP.sub(r"\\\g<0>", unindented)


def _quoted(text: str) -> list[str]:
    return ["", *(f"> {line}" for line in _plain(text).split("\n"))]


def _page(title: str, samples: Sequence[Sample]) -> str:
    lines = [f"# {_plain(title)}"]
    for each in samples:
        if each.sample == 0:
            lines += ["", f"## {_plain(' '.join(each.prompt.split())) or '(no prompt)'}"]
            if each.author:
                lines += ["", "The author wrote:", *_quoted(each.prompt + each.author)]
                lines += ["", "The model wrote:"]
        lines += _quoted(each.text)
        for span in each.spans:
            copy = f"Copied from {span.file}, line {span.line}: {span.text}"
            lines += ["", f"- {_plain(' '.join(copy.split()))}"]
    return "\n".join(lines) + "\n"


def write_samples(path: Path, title: str, samples: Sequence[Sample], lineage: Lineage) -> None:
    """Write the table to `path`, and the page beside it."""
    # By way of JSON, because Arrow imports pandas to convert Python values, and that takes longer.
    lines = "\n".join(each.model_dump_json() for each in samples).encode()
    table = arrow_json.read_json(
        pa.BufferReader(lines),
        arrow_json.ReadOptions(block_size=len(lines) + 1),
        arrow_json.ParseOptions(explicit_schema=SCHEMA),
    )
    parquet.write_table(path, table, Stamp("samples", lineage))
    write_text(path.with_suffix(".md"), _page(title, samples))


def read_samples(path: Path, lineage: Lineage | None) -> list[Sample]:
    """The samples in a table."""
    rows = parquet.read_table(path, Stamp("samples", lineage)).to_pylist()
    return [Sample.model_validate(row) for row in rows]
