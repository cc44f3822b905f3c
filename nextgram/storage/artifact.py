"""Writing artifacts with a stamp, and refusing those whose stamp does not fit.

The stamp holds the artifact's kind, its format version and its tokenizer's fingerprint.
"""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from nextgram.runtime.errors import UserError, explain

FORMAT = 1
KEY = "nextgram"
REMEDY = "Run `dvc repro` to restore it or build it again."
ROW_GROUP = 1 << 20

Json = dict[str, Any]


def stamp(kind: str, tokenizer: str | None, **facts: Any) -> Json:
    return {"kind": kind, "format": FORMAT, "tokenizer": tokenizer, **facts}


def check(path: Path, found: object, kind: str, tokenizer: str | None) -> Json:
    """Return the stamp `found` if it is the one expected. A tokenizer of None admits any."""
    if not isinstance(found, dict) or found.get("kind") != kind:
        raise UserError(f"{path} is not a nextgram {kind} file. {REMEDY}")
    if found.get("format") != FORMAT:
        raise UserError(
            f"{path} has format {found.get('format')}, and this nextgram reads format {FORMAT}. "
            "Upgrade nextgram, or run `dvc repro` to build it again."
        )
    if tokenizer is not None and found.get("tokenizer") != tokenizer:
        raise UserError(
            f"{path} was made with tokenizer {found.get('tokenizer')}, but the corpus's tokenizer "
            f"is {tokenizer}. Run `dvc repro` to bring them in step."
        )
    return found


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Name the file when a format's library cannot read it; each raises errors of its own."""
    if not path.exists():
        raise UserError(f"{path} is missing. {REMEDY}")
    try:
        yield
    except Exception as error:
        if explain(error):
            raise
        raise UserError(f"{path} is cut short, damaged or of another format. {REMEDY}") from error


def part(folder: Path, number: int) -> Path:
    return folder / f"part-{number:05}.parquet"


def parts(folder: Path) -> list[Path]:
    """The parts of a table, in order. One that is lost from the middle is missed on reading."""
    return [part(folder, number) for number in range(len(list(folder.glob("part-*"))) or 1)]


def write_table(path: Path, table: pa.Table, mark: Json, **options: Any) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    # Parquet's bytes follow the chunks of the input, so give it one.
    table = table.combine_chunks().replace_schema_metadata({KEY: json.dumps(mark, sort_keys=True)})
    pq.write_table(table, path, row_group_size=ROW_GROUP, **{"compression": "zstd", **options})


def read_table(
    path: Path, kind: str, tokenizer: str | None, columns: Sequence[str] | None = None
) -> tuple[pa.Table, Json]:
    with reading(path), pq.ParquetFile(path) as file:
        found = json.loads((file.metadata.metadata or {}).get(KEY.encode(), "null"))
        mark = check(path, found, kind, tokenizer)
        return file.read(columns, use_threads=False), mark


def fingerprint_of(tokenizer: Path) -> str:
    """A tokenizer's fingerprint, without reading its tokens."""
    return str(read_table(tokenizer, "tokenizer", None, [])[1]["tokenizer"])


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A place to write that becomes `path` only once it is whole."""
    path.parent.mkdir(parents=True, exist_ok=True)
    staged = path.with_name(f".{path.name}.part")
    try:
        yield staged
        staged.replace(path)
    finally:
        staged.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode())


def write_json(path: Path, content: Json) -> None:
    write_text(path, json.dumps(content, indent=1, ensure_ascii=False, allow_nan=False) + "\n")


def read_json(path: Path, kind: str, tokenizer: str | None) -> Json:
    with reading(path):
        return check(path, json.loads(path.read_bytes()), kind, tokenizer)
