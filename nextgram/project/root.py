"""Finding the project that a command was run in, and calling git and DVC there."""

import subprocess
import sys
from pathlib import Path

from nextgram.runtime.errors import UserError


def find_root(start: Path | str | None = None) -> Path:
    """The nearest folder, from `start` upwards, that holds a project."""
    here = Path(start or ".").resolve()
    for folder in (here, *here.parents):
        if (folder / "dvc.yaml").is_file() and (folder / "params.yaml").is_file():
            return folder
    raise UserError(
        f"{here} is not inside a nextgram project.",
        "Change to one, or make one with `nextgram init DIR`.",
    )


def _call(command: list[str], shown: str, root: Path) -> str:
    try:
        done = subprocess.run(command, cwd=root, capture_output=True, check=False)
    except FileNotFoundError:
        raise UserError(f"`{shown}` is needed, and is not on PATH.", "Install git.") from None
    if done.returncode:
        raise UserError(
            f"`{shown}` failed: {done.stderr.decode(errors='replace').strip()}",
            "Mend that, and run the command again.",
        )
    return done.stdout.decode(errors="replace")


def git(root: Path, *arguments: str) -> str:
    """What a git command prints, when it is run in `root`."""
    return _call(["git", "--literal-pathspecs", *arguments], f"git {arguments[0]}", root)


def is_ignored(root: Path, path: str) -> bool:
    """Whether git would pass over a path in `root`."""
    command = ["git", "check-ignore", "--quiet", path]
    return subprocess.run(command, cwd=root, capture_output=True, check=False).returncode == 0


def dvc(root: Path, *arguments: str) -> str:
    """What a DVC command prints, when it is run in `root`."""
    return _call([sys.executable, "-m", "dvc", *arguments], f"dvc {arguments[0]}", root)
