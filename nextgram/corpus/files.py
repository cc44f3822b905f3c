"""Which files make up a corpus, in which order, of which format and for which split."""

import os
import re
import unicodedata
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from nextgram.corpus.decode import COMPRESSIONS
from nextgram.corpus.params import CorpusParams
from nextgram.runtime.errors import UserError
from nextgram.storage.layout import SPLITS

FORMATS = {
    **dict.fromkeys((".jsonl", ".ndjson", ".json"), "jsonl"),
    **dict.fromkeys((".csv", ".tsv"), "csv"),
    **dict.fromkeys((".parquet", ".pq"), "parquet"),
}
SPLIT_WORDS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("valid", "validation", "val", "dev"), "valid"),
    **dict.fromkeys(("test", "testing"), "test"),
}
HIDDEN = ("thumbs.db", "desktop.ini", "__macosx", "__pycache__")  # besides names with a dot first


class File(NamedTuple):
    path: Path
    name: str  # within the corpus, and the same on every system
    split: str | None = None


def format_of(path: Path, params: CorpusParams) -> str:
    if params.format != "auto":
        return params.format
    inner = path.with_suffix("") if path.suffix.lower() in COMPRESSIONS else path
    return FORMATS.get(inner.suffix.lower(), "text")


def _file(path: Path, root: Path) -> File:
    name = os.fsencode(path.relative_to(root).as_posix()).decode(errors="replace")
    return File(path, unicodedata.normalize("NFC", name))


def _walk(folder: Path, dropped: Counter[str]) -> list[Path]:
    found = []
    for path in folder.iterdir():
        if path.name.startswith(".") or path.name.lower() in HIDDEN:
            dropped["hidden files and folders"] += 1
        elif not path.is_dir():
            found.append(path)
        elif path.is_symlink():  # DVC does not look inside one, so it would miss a change there
            dropped["links to folders"] += 1
        else:
            found += _walk(path, dropped)
    return found


def _split_named(file: File) -> str | None:
    words = re.split(r"[^a-z]+", file.name.split("/")[0].lower())
    named = {SPLIT_WORDS[word] for word in words if word in SPLIT_WORDS}
    return named.pop() if len(named) == 1 else None


def list_files(source: Path, params: CorpusParams, dropped: Counter[str]) -> list[File]:
    if not source.exists():
        raise UserError(f"{source} does not exist. Check the path.")
    if not source.is_dir():
        return [_file(source, source.parent)]
    files = sorted((_file(path, source) for path in _walk(source, dropped)), key=lambda f: f.name)
    named = [file._replace(split=_split_named(file)) for file in files]
    splits = {file.split for file in named} - {None}
    if not params.own_split or "train" not in splits or len(splits) < 2:
        return files
    for file in (file for file in named if file.split is None):
        if not file.name.lower().startswith(("readme", "licence", "license")):
            raise UserError(
                f"{source} has its own train and held-out files, but {file.name} belongs to no "
                "split. Put train, valid or test in its name, take it out, or set the corpus's "
                "`own_split` to false to read the folder as one text."
            )
        dropped["readme and licence files"] += 1
    return [file for split in SPLITS for file in named if file.split == split]
