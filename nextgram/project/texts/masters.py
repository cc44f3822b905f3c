"""The user's own file is a corpus's master. What data/local/ holds is a snapshot of it.

DVC replaces a snapshot without asking, as `dvc exp apply` does. So a text that may exist nowhere
else is copied to data/originals/, which neither DVC nor git touches.
"""

import itertools
import json
import shlex
import shutil
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path

from nextgram.corpus.params import read_corpora
from nextgram.runtime import machine
from nextgram.storage.disk import content_hash, edit_mark, replacing
from nextgram.storage.layout import PARAMS
from nextgram.storage.settings import read_yaml

LOCAL, ORIGINALS = Path("data/local"), Path("data/originals")
HASHES = Path(".dvc/tmp/nextgram/hashes")  # safe to delete
RECORDS = LOCAL / ".masters"  # which git ignores, since a path tells of its user


@dataclass(frozen=True)
class Master:
    """Where a corpus's snapshot was taken from."""

    path: str  # from the project's folder, if it lies inside
    hash: str  # of its content at that time
    snapshot: str  # the corpus's `source`
    taken: list[str]  # the hashes of all the snapshots so far, the newest last


def read_master(root: Path, name: str) -> Master | None:
    """The record of a corpus's master. A clone, or a project of release 0.1.0, has none."""
    try:
        return Master(**json.loads((root / RECORDS / f"{name}.json").read_bytes()))
    except (FileNotFoundError, ValueError, TypeError):
        return None


def _write_master(root: Path, name: str, master: Master) -> None:
    with replacing(root / RECORDS / f"{name}.json") as staged:
        staged.write_text(json.dumps(asdict(master), indent=1), "ascii")


def record_master(root: Path, name: str, path: Path, snapshot: Path, taken: str) -> None:
    """Record that `snapshot`, whose content has the hash `taken`, is one of the file `path`."""
    earlier = read_master(root, name)
    master = Master(
        path=str(path.relative_to(root) if path.is_relative_to(root) else path),
        hash=content_hash(path) if path.is_dir() else taken,
        snapshot=snapshot.relative_to(root).as_posix(),
        taken=[*(earlier.taken if earlier else []), taken],
    )
    _write_master(root, name, master)


def changed_master(
    root: Path, name: str, hash_of: Callable[[Path], str] = content_hash
) -> Path | None:
    """A corpus's master, if it was edited since its snapshot, or DVC put an older snapshot back."""
    master = read_master(root, name)
    corpus = read_corpora(read_yaml(root / PARAMS)).get(name)
    if not master or not corpus or corpus.source != master.snapshot:
        return None
    path, snapshot = root / master.path, root / master.snapshot
    if not path.exists() or not snapshot.exists():
        return None
    older = set(master.taken) - {master.taken[-1]}
    return path if hash_of(path) != master.hash or hash_of(snapshot) in older else None


def remembered_hash(root: Path, source: Path) -> str:
    """A source's content hash. It is read again only after an edit, since it may be gigabytes."""
    memo = root / HASHES / edit_mark(source)
    if memo.exists():
        return memo.read_text("ascii")
    found = content_hash(source)
    with suppress(OSError), replacing(memo) as staged:  # a project may be read-only
        staged.write_text(found, "ascii")
    return found


def new_snapshot_command(root: Path, name: str) -> str | None:
    """The command that brings in a corpus's master, if that has changed since its snapshot."""
    master = changed_master(root, name, partial(remembered_hash, root))
    return shlex.join(["nextgram", "add", name, str(master)]) if master else None


def numbered(path: Path) -> Iterator[Path]:
    """A path and then its alternatives: notes.txt, notes-2.txt, notes-3.txt and so on."""
    stem, dot, endings = path.name.partition(".")
    yield path
    for number in itertools.count(2):
        yield path.with_name(f"{stem}-{number}{dot}{endings}")


def keep_original(root: Path, text: Path) -> Path:
    """Copy a file or folder to data/originals/, unless it is there. Nothing is overwritten."""
    digest = content_hash(text)
    places = numbered(root / ORIGINALS / text.name)
    kept = next(each for each in places if not each.exists() or content_hash(each) == digest)
    if not kept.exists():
        with machine.scratch(f"keep-{text.name}", root) as scratch:
            if text.is_dir():
                shutil.copytree(text, scratch / "copy", copy_function=shutil.copyfile)
            else:
                shutil.copyfile(text, scratch / "copy")
            kept.parent.mkdir(exist_ok=True)
            (scratch / "copy").rename(kept)
    return kept


def is_tracked(path: Path) -> bool:
    """Whether DVC may replace this, because a .dvc file stands for it or for a folder above it."""
    above = (each for each in (path, *path.parents) if each.name)
    return any(each.with_name(f"{each.name}.dvc").is_file() for each in above)


def keep_edits(root: Path, name: str, snapshot: Path) -> str | None:
    """Keep a snapshot that may be the only copy of its text. Gives a sentence that says so."""
    master = read_master(root, name)
    if not snapshot.exists():
        return None
    edited = master is not None and content_hash(snapshot) not in master.taken
    if master and not edited and (root / master.path).exists():
        return None
    kept = keep_original(root, snapshot).relative_to(root).as_posix()
    source = snapshot.relative_to(root).as_posix()
    if edited:
        return f"{source} was edited, and DVC may replace it. The edited text is kept in {kept}."
    return f"{source} may have edits, or be the only copy of its text. It is kept in {kept}."


def secure_local_texts(root: Path) -> list[str]:
    """Give a master to each text that release 0.1.0 told its user to edit in data/local/.

    Gives sentences that say what was done. A second call does nothing.
    """
    said = []
    root = root.resolve()
    for name, corpus in read_corpora(read_yaml(root / PARAMS)).items():
        snapshot = root / corpus.source
        if snapshot.exists() and is_tracked(snapshot) and not read_master(root, name):
            kept = keep_original(root, snapshot)
            record_master(root, name, kept, snapshot, content_hash(snapshot))
            shown = kept.relative_to(root).as_posix()
            said.append(
                f"DVC may replace {corpus.source}, so its text is now kept in {shown}. Make later "
                f"edits there, and then run `nextgram add {name} {shlex.quote(shown)}`."
            )
    return said
