"""dvc.lock, where DVC writes each stage's provenance: its params, and a hash of each input and
output. A stage's code is one of its inputs."""

import hashlib
import json
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from nextgram.corpus.params import read_corpora
from nextgram.params import network_names
from nextgram.project.layout import CHECKED
from nextgram.project.memo import remembered
from nextgram.project.pipeline.code_hash import code_hashes, last_edit
from nextgram.project.pipeline.word_list import WORDS
from nextgram.project.runs.run import Run
from nextgram.project.runs.stored import LOCK, Stored
from nextgram.runtime.version import VERSION
from nextgram.storage.disk import edit_mark

LARGE = 1 << 28  # bytes; a larger artifact is known by its size, since hashing takes seconds


@dataclass(frozen=True)
class StageRecord:
    """One entry of dvc.lock."""

    name: str  # such as ngrams@verdict
    params: dict[str, Any]  # by the keys that the stage declares
    deps: dict[Path, dict[str, Any]]  # each with its md5 and its size
    outs: dict[Path, dict[str, Any]]


@lru_cache(maxsize=8)
def _parsed(text: str) -> dict[str, Any]:
    try:
        return YAML(typ="safe").load(text) or {}
    except YAMLError:  # such as the marks of a merge conflict
        return {}


def read_records(run: Run) -> list[StageRecord]:
    """The stages of a run. The lock also keeps removed stages, corpora and networks."""
    stored = Stored(run.root, run.commit if run.rev else None)
    defined = _parsed(stored.text(Path("dvc.yaml"))).get("stages", {})
    corpora, networks = read_corpora(run.values), network_names(run.values)
    in_use = {"", *corpora, *(f"{corpus}-{name}" for corpus in corpora for name in networks)}
    return [
        StageRecord(
            name,
            entry.get("params", {}).get("params.yaml", {}),
            {Path(each["path"]): each for each in entry.get("deps", [])},
            {Path(each["path"]): each for each in entry.get("outs", [])},
        )
        for name, entry in _parsed(stored.text(LOCK)).get("stages", {}).items()
        if name.partition("@")[0] in defined and name.partition("@")[2] in in_use
    ]


def makers(records: list[StageRecord], path: Path) -> list[StageRecord]:
    """The stages that write a file, the folder around it, or something in it."""
    return [
        record
        for record in records
        if any(path.is_relative_to(out) or out.is_relative_to(path) for out in record.outs)
    ]


def upstream(records: list[StageRecord], paths: set[Path]) -> list[StageRecord]:
    """Every stage that the files rest on, the earliest first."""
    found: dict[str, StageRecord] = {}
    seen: set[str] = set()

    def visit(path: Path) -> None:
        for record in makers(records, path):
            if record.name not in seen:
                seen.add(record.name)
                for dep in record.deps:
                    if not dep.is_relative_to(CHECKED) and dep != WORDS:
                        visit(dep)
                found[record.name] = record

    for path in sorted(paths):
        visit(path)
    return list(found.values())


# The workspace, as the lock would record it now.


def _md5(content: bytes) -> str:
    return hashlib.md5(content, usedforsecurity=False).hexdigest()


def _files(path: Path) -> list[Path]:
    files = (each for each in path.rglob("*") if each.is_file()) if path.is_dir() else [path]
    passed_over = {".DS_Store", ".git", "__pycache__"}  # by DVC
    return [each for each in files if passed_over.isdisjoint(each.relative_to(path).parts)]


def lock_hash(path: Path) -> str:
    """What dvc.lock would have: a file's MD5, or that of a folder's list of files."""
    if not path.is_dir():
        with path.open("rb") as file:
            return hashlib.file_digest(file, lambda: hashlib.md5(usedforsecurity=False)).hexdigest()
    files = {file.relative_to(path).as_posix(): file for file in _files(path)}
    listing = [{"md5": lock_hash(files[name]), "relpath": name} for name in sorted(files)]
    return f"{_md5(json.dumps(listing).encode())}.dir"


def present_hash(root: Path, path: Path) -> str:
    """`lock_hash`, read again only after an edit."""
    return remembered(root, f"md5 {edit_mark(path)}", lambda: lock_hash(path))


def differs(root: Path, path: Path, locked: dict[str, Any], is_artifact: bool) -> bool:
    """Whether a file or folder of the workspace is another than the one in the lock."""
    path = root / path
    if not path.exists():
        return False
    size = sum(file.stat().st_size for file in _files(path))
    if size != locked.get("size", size):
        return True
    if is_artifact and size > LARGE:
        return False
    return present_hash(root, path) != locked.get("md5")


def code_md5(digest: str) -> str:
    """The MD5 of the file in data/checked that holds a stage's code hash."""
    return _md5(f"{digest}\n".encode())


def code_now(root: Path) -> dict[str, str]:
    """For each stage, the MD5 that its file in data/checked would have."""
    stages = sorted(path.stem for path in root.glob("stages/[!_]*.py"))
    key = f"{VERSION} {stages} {Path(__file__)} {last_edit(root)}"
    try:
        hashes = remembered(root, key, lambda: code_hashes(stages, root))
    except SyntaxError:  # code in the middle of an edit is not the code that was run
        hashes = dict.fromkeys(stages, "")
    return {stage: code_md5(digest) for stage, digest in hashes.items()}
