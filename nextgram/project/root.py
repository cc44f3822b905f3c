"""Finding the project that a command was run in, and calling git and DVC there."""

import os
import subprocess
import sys
from pathlib import Path

from nextgram.runtime.errors import UserError
from nextgram.storage.disk import BUILD_AGAIN, ArtifactError

# DVC's git library opens no other formats, whatever the user's defaults for a new repository are.
GIT_FORMATS = {"GIT_DEFAULT_REF_FORMAT": "files", "GIT_DEFAULT_HASH": "sha1"}
AUTHOR = {"user.name": "nextgram", "user.email": "nextgram@localhost"}  # if git knows of none


def project_around(path: Path) -> Path | None:
    """The nearest folder, from `path` upwards, that holds a project."""
    here = path.resolve()
    for folder in (here, *here.parents):
        if (folder / "dvc.yaml").is_file() and (folder / "params.yaml").is_file():
            return folder
    return None


def find_root(start: Path | str | None = None) -> Path:
    """The project around `start`, or around the current folder."""
    here = Path(start or ".").resolve()
    if root := project_around(here):
        return root
    raise UserError(
        f"{here} is not inside a nextgram project.",
        "Change to one, or make one with `nextgram init DIR`. A saved model needs none: give "
        "`--model PATH`, or in Python use `load.exported(PATH)`.",
    )


def _call(command: list[str], shown: str, root: Path) -> str:
    try:
        done = subprocess.run(
            command, cwd=root, env=os.environ | GIT_FORMATS, capture_output=True, check=False
        )
    except FileNotFoundError:
        raise UserError(f"`{shown}` is needed, and is not on PATH.", "Install git.") from None
    if done.returncode:
        raise UserError(
            f"`{shown}` failed: {done.stderr.decode(errors='replace').strip()}",
            "Fix that, and run the command again.",
        )
    return done.stdout.decode(errors="replace")


def git(root: Path, *arguments: str) -> str:
    """What a git command prints, when it is run in `root`."""
    return _call(["git", "--literal-pathspecs", *arguments], f"git {arguments[0]}", root)


def git_top(root: Path) -> Path | None:
    """The top folder of the git repository around `root`, if there is one."""
    try:
        return (root / git(root, "rev-parse", "--show-cdup").strip()).resolve()
    except UserError:
        return None


def is_ignored(root: Path, path: str) -> bool:
    """Whether git would pass over a path in `root`."""
    command = ["git", "check-ignore", "--quiet", "--", path]
    return subprocess.run(command, cwd=root, capture_output=True, check=False).returncode == 0


def require_repository_for_dvc(root: Path) -> None:
    """Refuse a git repository of a format that DVC cannot open."""

    def extension(name: str) -> str:
        return git(root, "config", "--default", "", "--get", f"extensions.{name}").strip()

    if extension("objectFormat") == "sha256":
        raise UserError(
            "This git repository uses SHA-256, which DVC cannot open.",
            "Put the project outside it, or in one made by `git init --object-format=sha1`.",
        )
    if extension("refStorage") == "reftable":
        raise UserError(
            "This git repository keeps its refs in a reftable, which DVC cannot open.",
            "Convert it with `git refs migrate --ref-format=files`.",
        )


def dvc(root: Path, *arguments: str) -> str:
    """What a DVC command prints, when it is run in `root`."""
    return _call([sys.executable, "-m", "dvc", *arguments], f"dvc {arguments[0]}", root)


def with_project_remedy(error: ArtifactError) -> ArtifactError:
    """The library says to build an artifact again. In a project, DVC does that."""
    if error.remedy == BUILD_AGAIN:
        error.remedy_parts = ("Run `dvc repro` to build what is due.",)
    return error
