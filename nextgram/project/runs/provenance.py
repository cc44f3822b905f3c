"""Whether an answer is still the one that the project asks for, and if not, why.

DVC writes each stage's provenance into dvc.lock: the params that it declares, and a hash of each
input and output. Its code is one of those inputs. A `Run` notes which files an answer has opened.
From those, `out_of_date` follows the stages upstream, and holds each record against the present.
"""

import hashlib
import json
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from nextgram.corpus.params import read_corpora
from nextgram.params import network_names
from nextgram.project.layout import CHECKED, REPORT, REPORTED_PARAMS
from nextgram.project.pipeline.code_hash import code_hashes, last_edit
from nextgram.project.release import recorded_release
from nextgram.project.runs.run import Run
from nextgram.project.runs.stored import LOCK, Stored
from nextgram.project.texts.originals import new_snapshot_command
from nextgram.runtime.errors import UserError
from nextgram.runtime.version import VERSION
from nextgram.storage.disk import ArtifactError, edit_mark, replacing
from nextgram.storage.settings import Settings, flatten

MEMOS = Path(".dvc/tmp/nextgram/memos")  # safe to delete
LARGE = 1 << 28  # bytes; a larger artifact is known by its size, since hashing takes seconds
UNSET = object()

_code_at_start: dict[Path, dict[str, str]] = {}  # by project: the code that this process runs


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


def _records(run: Run) -> list[StageRecord]:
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


def _makers(records: list[StageRecord], path: Path) -> list[StageRecord]:
    """The stages that write a file, the folder around it, or something in it."""
    return [
        record
        for record in records
        if any(path.is_relative_to(out) or out.is_relative_to(path) for out in record.outs)
    ]


def _upstream(records: list[StageRecord], paths: set[Path]) -> list[StageRecord]:
    """Every stage that the files rest on, the earliest first."""
    found: dict[str, StageRecord] = {}

    def visit(path: Path) -> None:
        for record in _makers(records, path):
            if record.name not in seen:
                seen.add(record.name)
                for dep in record.deps:
                    if not dep.is_relative_to(CHECKED):
                        visit(dep)
                found[record.name] = record

    seen: set[str] = set()
    for path in sorted(paths):
        visit(path)
    return list(found.values())


def _opened_artifacts(run: Run) -> set[Path]:
    return {path for path in run.opened.copy() if path.parts[0] in ("artifacts", "data")}


def built_with(run: Run) -> Settings:
    """The params that built all that a run has opened, whatever params.yaml says now."""
    records = _upstream(_records(run), _opened_artifacts(run))
    return {key: value for each in records for key, value in flatten(each.params).items()}


# The present.


def _remembered(root: Path, key: str, compute: Callable[[], Any]) -> Any:
    """A value that is dear to compute, kept for as long as its key stays the same."""
    memo = root / MEMOS / hashlib.sha256(key.encode(errors="replace")).hexdigest()
    with suppress(OSError, ValueError):
        return json.loads(memo.read_bytes())
    value = compute()
    with suppress(OSError), replacing(memo) as staged:  # a project may be read-only
        staged.write_text(json.dumps(value), "ascii")
    return value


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
    return _remembered(root, edit_mark(path), lambda: lock_hash(path))


def _differs(root: Path, path: Path, locked: dict[str, Any], is_artifact: bool) -> bool:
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


def _code_now(root: Path) -> dict[str, str]:
    """For each stage, the MD5 that its file in data/checked would have."""
    stages = sorted(path.stem for path in root.glob("stages/[!_]*.py"))
    key = f"{VERSION} {stages} {Path(__file__)} {last_edit(root)}"
    try:
        hashes = _remembered(root, key, lambda: code_hashes(stages, root))
    except SyntaxError:  # code in the middle of an edit is not the code that was run
        hashes = dict.fromkeys(stages, "")
    return {stage: _md5(f"{digest}\n".encode()) for stage, digest in hashes.items()}


# Each kind of change.


def _shown(value: object) -> str:
    return (
        "unset" if value is UNSET else f"{json.dumps(value, ensure_ascii=False, default=str):.60}"
    )


def _changed_params(run: Run, record: StageRecord) -> Iterator[str]:
    then, prefixes = flatten(record.params), tuple(f"{key}." for key in record.params)
    now = {k: v for k, v in flatten(run.values).items() if f"{k}.".startswith(prefixes)}
    for key in then | now:
        old, new = then.get(key, UNSET), now.get(key, UNSET)
        if old != new and key not in run.overridden:
            yield f"{key} was {_shown(old)} and is now {_shown(new)}"


def _changed_inputs(run: Run, records: list[StageRecord], record: StageRecord) -> Iterator[str]:
    made = {path: out["md5"] for each in records for path, out in each.outs.items()}
    for path, locked in record.deps.items():
        if path.is_relative_to(CHECKED):
            continue
        if path in made:
            if made[path] != locked["md5"]:
                yield f"{path} was built anew after {record.name} read it"
        elif run.rev is None:
            is_artifact = bool(_makers(records, path))
            if _differs(run.root, path, locked, is_artifact):
                yield f"{path} has changed" if is_artifact else f"the text in {path} has changed"


def _changed_code(run: Run, records: list[StageRecord]) -> list[str]:
    if (release := recorded_release(run.root)) not in (None, VERSION):
        return [f"nextgram {release} built it, and {VERSION} is installed"]
    now = _code_now(run.root)
    stages = [
        dep.name
        for record in records
        for dep, locked in record.deps.items()
        if dep.parent == CHECKED and now.get(dep.name, locked["md5"]) != locked["md5"]
    ]
    return [f"the code of {', '.join(dict.fromkeys(stages))} has changed"] if stages else []


def _unlike_the_lock(run: Run, records: list[StageRecord], opened: set[Path]) -> Iterator[str]:
    """Git may have changed the lock and left the artifacts, or a stage was run by hand."""
    for path in sorted(opened):
        if not (makers := _makers(records, path)):
            yield f"dvc.lock has no record of {path}"
        for out, locked in (each for record in makers for each in record.outs.items()):
            if path.is_relative_to(out) and _differs(run.root, out, locked, is_artifact=True):
                yield f"{out} is not the one in dvc.lock"


def _changed_corpora(run: Run) -> Iterator[str]:
    """The report alone is about all corpora."""
    if REPORT in run.opened and (file := Stored(run.root, None).output(REPORTED_PARAMS)):
        reported = list(json.loads(file.read_bytes())["corpora"])
        if reported != list(read_corpora(run.values)):
            yield f"its corpora are {', '.join(reported)}"


def changes(run: Run) -> list[str]:
    """Why what a run has opened is not what `dvc repro` would build now, if it is not.

    A past run whose own stages disagree stopped early. What it left in place is another run's
    answer, and is refused.
    """
    records, opened = _records(run), _opened_artifacts(run)
    if not records:  # DVC has recorded no run
        return []
    upstream, found = _upstream(records, opened), []
    for record in upstream:
        found += [*_changed_params(run, record), *_changed_inputs(run, records, record)]

    if run.rev is None:
        found += [*_unlike_the_lock(run, records, opened), *_changed_corpora(run)]
    elif found:
        raise ArtifactError(f"these artifacts are left over from an earlier run ({found[0]}).")
    return list(dict.fromkeys([*found, *_changed_code(run, upstream)]))


def out_of_date(run: Run) -> str | None:
    """What to tell a user beside an answer: all that has changed, and how to catch up."""
    try:
        _ = run.params
    except UserError as error:
        return f"This was built before params.yaml got an error: {error}"
    code = _code_now(run.root)
    loaded_code = _code_at_start.setdefault(run.root, code)
    found, commands = changes(run), ["dvc repro"]
    if run.rev is not None:
        return (
            f"{run.rev} was built with other code than answers now ({found[0]})." if found else None
        )

    if recorded_release(run.root) not in (None, VERSION):
        commands.insert(0, "nextgram upgrade")
    opened = {part for path in _opened_artifacts(run) for part in path.parts[1:3]}
    for name in run.params.corpora:
        if (name in opened or REPORT in run.opened) and (
            add := new_snapshot_command(run.root, name)
        ):
            found.append(f"your own file of {name} differs from the project's snapshot")
            commands.insert(-1, add)
    if found:
        return f"Out of date: {'; '.join(found)}. Run `{' && '.join(commands)}` to catch up."

    if loaded_code != code:
        return "Out of date: the code has changed since this process loaded it. Start it again."
    return None
