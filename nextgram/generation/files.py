"""Samples on disk: a Parquet table to analyse and a Markdown page to read."""

import re
from collections.abc import Sequence
from pathlib import Path

import pyarrow as pa

from nextgram.storage import artifact
from nextgram.storage.artifact import Json
from nextgram.runtime.errors import printable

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
    }
)
# Markup anywhere in a line, and what opens a list or underlines a heading at its start.
_MARKUP = re.compile(r"[\\`*_\[\]<>&#~|$]|^[-+=]|(?<=\d)[.)](?= |$)|:(?=//)", re.MULTILINE)


def _plain(text: str) -> str:
    unindented = re.sub(r"(?m)^[ \t]+", lambda indent: "\xa0" * len(indent[0]), printable(text))
    return _MARKUP.sub(r"\\\g<0>", unindented)


def _page(title: str, samples: Sequence[Json]) -> str:
    lines = [f"# {_plain(title)}"]
    for each in samples:
        if each["sample"] == 0:
            lines += ["", f"## {_plain(' '.join(each['prompt'].split())) or '(no prompt)'}"]
        lines += ["", *(f"> {line}" for line in _plain(each["text"]).split("\n"))]
        for span in each["spans"]:
            copy = f"Copied from {span['file']}, line {span['line']}: {span['text']}"
            lines += ["", f"- {_plain(' '.join(copy.split()))}"]
    return "\n".join(lines) + "\n"


def write_samples(
    folder: Path, model: str, title: str, samples: Sequence[Json], fingerprint: str
) -> None:
    table = pa.Table.from_pylist(samples, SCHEMA)
    artifact.write_table(folder / f"{model}.parquet", table, artifact.stamp("samples", fingerprint))
    artifact.write_text(folder / f"{model}.md", _page(title, samples))


def read_samples(folder: Path, model: str, fingerprint: str | None) -> list[Json]:
    table, _ = artifact.read_table(folder / f"{model}.parquet", "samples", fingerprint)
    return list(table.to_pylist())
