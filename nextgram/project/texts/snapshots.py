"""Putting a text into the project, so that it reaches experiments and never reaches git."""

import errno
import os
import re
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from nextgram.corpus.download import Pointer, read_pointer, sha256
from nextgram.corpus.listing import walk
from nextgram.corpus.tally import Tally
from nextgram.project.root import dvc, git
from nextgram.project.texts import masters
from nextgram.project.texts.incoming import Incoming, file_name
from nextgram.project.texts.masters import LOCAL
from nextgram.runtime.errors import UserError, note
from nextgram.storage.disk import content_hash
from nextgram.storage.settings import write_yaml

SOURCES = Path("data/sources")
# What the pipeline makes, and so replaces.
OUTPUTS = ("artifacts", "data/raw", "data/text", "data/tokens")


@dataclass(frozen=True)
class Shelf:
    """The place of one corpus in a project."""

    root: Path
    name: str
    current: Path | None  # its source so far, unless another corpus reads that too
    others: set[Path]  # the sources of the other corpora
    scratch: Path

    def free_place(self, wanted: Path, is_ours: Callable[[Path], bool]) -> Path:
        """`wanted`, or a name like it if something of the user's or another corpus's is there."""
        places = (each for each in masters.numbered(wanted) if each not in self.others)
        return next(each for each in places if not os.path.lexists(each) or is_ours(each))

    def is_snapshot(self, path: Path) -> bool:
        """Whether this is the corpus's snapshot, or one that a stopped `add` left."""
        master = masters.read_master(self.root, self.name)
        if master and path == self.root / master.snapshot and path not in self.others:
            return True
        return (
            path == self.current and path.parent == self.root / LOCAL and masters.is_tracked(path)
        )

    def clear(self, snapshot: Path, replacement: str | None = None) -> None:
        """Take a snapshot away. It is kept if it has edits that the `replacement` hash lacks."""
        if not snapshot.exists():
            return
        differs = content_hash(snapshot) != replacement
        if differs and (said := masters.keep_edits(self.root, self.name, snapshot)):
            note(said)
        snapshot.rename(self.scratch / f"old-{snapshot.name}")

    def retire_current(self) -> None:
        """Remove the earlier snapshot, once params.yaml names another source."""
        old = self.current
        if old and old.parent == self.root / LOCAL and masters.is_tracked(old):
            self.clear(old)
            git(
                self.root,
                "rm",
                "--quiet",
                "--cached",
                "--force",
                "--ignore-unmatch",
                "--",
                f"{old}.dvc",
            )
            Path(f"{old}.dvc").unlink()


def _copy(source: Path, target: Path, include: list[str] | None) -> None:
    """Copy a file, or those of a folder's files that may hold text."""
    paths = list(walk(source, include, Tally())) if source.is_dir() else [source]
    # DVC's cache takes a second copy.
    if 2 * sum(path.stat().st_size for path in paths) > shutil.disk_usage(target.parent).free:
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
    for path in paths:
        copy = target / path.relative_to(source)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, copy)


def _track(root: Path, snapshot: Path) -> None:
    """DVC's cache brings the text to temporary and queued experiments; git gets only its hash."""
    try:
        dvc(root, "add", "--quiet", "--", str(snapshot))
    except UserError as error:
        # DVC takes a full disk for a bug of its own. Its exit status does not tell.
        if re.search(r"No space left|disk is full|quota exceeded|File too large", error.cause):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC)) from None
        raise
    git(root, "add", "--", f"{snapshot}.dvc")


def _keep_out_of_git(root: Path, master: Path) -> None:
    """A master that lies in the repository must not be swept up by `git add .` later."""
    top = (root / git(root, "rev-parse", "--show-cdup").strip()).resolve()
    if master == top or not master.is_relative_to(top):
        return
    if not master.is_relative_to(root) and git(root, "ls-files", "--", str(master)):
        return  # the rest of the repository has chosen to keep it
    exclude = root / git(root, "rev-parse", "--git-path", "info/exclude").strip()
    exclude.parent.mkdir(exist_ok=True)
    pattern = re.sub(r"[\\*?\[ ]", r"\\\g<0>", master.relative_to(top).as_posix())
    line = os.fsencode("/" + pattern.replace("\n", "?"))
    with exclude.open("a+b") as file:
        file.seek(0)
        if line not in file.read().splitlines():
            file.write(b"\n" + line + b"\n")


def take_snapshot(shelf: Shelf, text: Incoming, include: list[str] | None) -> tuple[Path, Path]:
    """Copy a text into data/local/, and have DVC track it. Gives that snapshot and its master."""
    assert text.path is not None
    root, master = shelf.root, text.path.resolve()
    is_output = any(master.is_relative_to(root / each) for each in OUTPUTS)
    if text.only_copy or is_output or (master.is_relative_to(root) and masters.is_tracked(master)):
        master = masters.keep_original(root, master)
    name = shelf.name if master.is_dir() else file_name(shelf.name, text.path.name)
    snapshot = shelf.free_place(root / LOCAL / name, shelf.is_snapshot)
    _copy(master, staged := shelf.scratch / "snapshot", include)
    taken = content_hash(staged)
    _keep_out_of_git(root, master)

    snapshot.parent.mkdir(exist_ok=True)
    shelf.clear(snapshot, replacement=taken)
    masters.record_master(root, shelf.name, master, snapshot, taken)
    staged.rename(snapshot)
    _track(root, snapshot)
    return snapshot, master


def _keep_download(shelf: Shelf, path: Path, pointer: Pointer) -> Path:
    """Keep a download where the fetch stage looks first. No earlier edition is overwritten."""

    def is_same(other: Path) -> bool:
        return other.is_file() and not masters.is_tracked(other) and sha256(other) == pointer.sha256

    copy = shelf.free_place(shelf.root / LOCAL / pointer.file, is_same)
    copy.parent.mkdir(exist_ok=True)
    return path.replace(copy)


def keep_pointer(shelf: Shelf, text: Incoming) -> Path:
    """Put a pointer into data/sources/, where git keeps it. Gives its path."""
    root, pointer = shelf.root, text.pointer
    assert pointer is not None
    if text.path and not text.pointer_file:
        pointer = pointer.model_copy(
            update={"file": _keep_download(shelf, text.path, pointer).name}
        )

    def is_ours(path: Path) -> bool:
        return path == shelf.current or read_pointer(path) == pointer

    if text.pointer_file and text.pointer_file.is_relative_to(root / SOURCES):
        kept = text.pointer_file
    else:
        kept = shelf.free_place(root / SOURCES / f"{shelf.name}.yaml", is_ours)
        write_yaml(kept, pointer.model_dump(exclude_none=True))
    git(root, "add", "--", str(kept))
    return kept
