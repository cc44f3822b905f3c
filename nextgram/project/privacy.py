"""Keeping a user's text, and all that reveals it, from git and from other accounts."""

import os
import re
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from nextgram.project.root import git, git_top, is_ignored, project_around
from nextgram.runtime.errors import note

# Exists once a project has had a private text. It lacks the permissions that the text lacked.
PRIVATE_MARK = Path("data/local/.private")
UNFINISHED_FILES = ".*.part"


def _withheld(text: Path) -> int:
    """The permission bits of those who cannot read all of a file or folder, as a umask."""
    mask = 0
    for path in (text, *text.rglob("[!.]*")) if text.is_dir() else (text,):
        if path.is_file() or path.is_dir():
            mode = path.stat().st_mode
            mask |= 0 if mode & stat.S_IROTH else stat.S_IRWXO
            mask |= 0 if mode & (stat.S_IRGRP | stat.S_IROTH) else stat.S_IRWXG
    return mask


def restrict_umask(root: Path | None, *texts: Path) -> int:
    """Make new files as private as a project's texts and as `texts`. Gives the former umask."""
    mask = former = os.umask(0o077)
    for text in (*texts, root / PRIVATE_MARK) if root else texts:
        mask |= _withheld(text)
    os.umask(mask)
    return former


@contextmanager
def private_files(root: Path | None, *texts: Path) -> Iterator[None]:
    """`restrict_umask` for the length of a block."""
    former = restrict_umask(root, *texts)
    try:
        yield
    finally:
        os.umask(former)


def restrict_project(root: Path, text: Path) -> None:
    """Close the project to every account that cannot read `text`.

    DVC gives its cache and its checkouts modes of its own, so only the folder can protect them.
    """
    if not (mask := _withheld(text)):
        return
    if (mode := stat.S_IMODE(root.stat().st_mode)) & mask:
        root.chmod(mode & ~mask)
        note(f"The text is private, so the project's folder now has mode {mode & ~mask:o}.")
    (mark := root / PRIVATE_MARK).parent.mkdir(parents=True, exist_ok=True)
    mark.touch()
    mark.chmod(0o644 & ~(mask | _withheld(mark)))


def _exclude(root: Path, pattern: str) -> None:
    """Add a pattern to git's list for this clone, which tells nobody else a file's name."""
    exclude = root / git(root, "rev-parse", "--git-path", "info/exclude").strip()
    exclude.parent.mkdir(exist_ok=True)
    with exclude.open("a+b") as file:
        file.seek(0)
        if (line := os.fsencode(pattern)) not in file.read().splitlines():
            file.write(b"\n" + line + b"\n")


def keep_out_of_git(root: Path, path: Path) -> bool:
    """Hide a path from `git add .` and `dvc exp run`. Gives whether they would have taken it.

    What git tracks already stays tracked: the user has asked for that.
    """
    top, path = git_top(root), path.resolve()
    if not top or path == top or not path.is_relative_to(top) or is_ignored(root, str(path)):
        return False
    if path.is_dir() and git(root, "ls-files", "--", str(path)):
        exposed = bool(git(root, "ls-files", "--others", "--exclude-standard", "--", str(path)))
    else:
        exposed = not git(root, "ls-files", "--", str(path))
    if exposed:
        pattern = re.sub(r"[\\*?\[ ]", r"\\\g<0>", path.relative_to(top).as_posix())
        _exclude(root, "/" + pattern.replace("\n", "?"))
    return exposed


@contextmanager
def private_output(path: Path, *texts: Path, root: Path | None = None) -> Iterator[None]:
    """Write, inside this block, a file or folder `path` that reveals a text, as an export does.

    It gets no permission that `texts` or the project's own texts lack, and the project's git
    repository ignores it. The project is `root`, or else the one around `path` or around the
    current folder. There need be none.
    """
    around = project_around(path.parent)
    root = root or project_around(Path()) or around
    hidden = False
    for project in {root, around}:
        if project and git_top(project):
            _exclude(project, UNFINISHED_FILES)
            hidden |= keep_out_of_git(project, path)
    with private_files(root, *texts):
        yield
    if hidden:
        note(f"Git ignores {path}, which reveals the text. `git add --force` would commit it.")
