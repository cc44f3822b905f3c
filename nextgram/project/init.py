"""Making a new pipeline project, which uses the installed library."""

import re
import shutil
import unicodedata
from pathlib import Path
from urllib.parse import urlsplit

from nextgram.corpus.params import check_name
from nextgram.project.add import add
from nextgram.project.root import git
from nextgram.runtime.errors import UserError
from nextgram.storage.disk import write_text
from nextgram.storage.settings import Settings

LIBRARY = Path(__file__).parent.parent
# The wheel carries these under nextgram/template. A checkout has them beside the library.
TEMPLATE = LIBRARY / "template" if (LIBRARY / "template").is_dir() else LIBRARY.parent
FILES = (
    "stages",
    "dvc.yaml",
    "params.yaml",
    ".dvc/config",
    ".dvc/.gitignore",
    ".dvcignore",
    ".gitattributes",
    ".gitignore",
)
# DVC cannot watch an installed library, so there the check stage looks at it on every run.
LIBRARY_IN_CHECKOUT = "deps: [params.yaml, stages, nextgram]"
LIBRARY_INSTALLED = "always_changed: true"
BOOKS = ("data/sources/the-verdict.yaml", "data/sources/frankenstein.yaml")


def ensure_repository(root: Path, paths: list[str]) -> None:
    """DVC needs a git repository. Experiments need a first commit, and a name to commit under."""
    if not (root / ".git").exists():
        git(root, "init", "--quiet")
    for key, fallback in (("user.name", "nextgram"), ("user.email", "nextgram@localhost")):
        if not git(root, "config", "--default", "", "--get", key).strip():
            git(root, "config", key, fallback)
    git(root, "add", "--", *paths)
    git(root, "commit", "--quiet", "--message", "Start a nextgram project", "--", *paths)


def name_for(source: str) -> str:
    """A corpus name made of a file's name."""
    path = Path(urlsplit(source).path) if "://" in source else Path(source).resolve()
    plain = (
        unicodedata.normalize("NFKD", path.name.split(".")[0]).encode("ascii", "ignore").decode()
    )
    name = re.sub(r"[^A-Za-z0-9_]+", "-", plain).strip("-").lower()[:64]
    try:
        check_name(name)
    except UserError:
        return "corpus"
    return name


def _copy(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    if source.is_dir():
        skip = shutil.ignore_patterns("__pycache__", "template")
        shutil.copytree(source, target, ignore=skip, copy_function=shutil.copyfile)
    else:
        shutil.copyfile(source, target)


def init(root: Path, corpus: str | None, name: str | None, options: Settings) -> None:
    """Nothing that is in `root` is changed, and a failure takes back all that was made."""
    root = root.resolve()
    sources = {path: TEMPLATE / path for path in (FILES if corpus else FILES + BOOKS)}
    ours = sorted({path.split("/")[0] for path in sources} | {"data", "artifacts", "dvc.lock"})
    if in_the_way := [
        path for path in ours if (root / path).exists() or (root / path).is_symlink()
    ]:
        raise UserError(
            f"{root} already has {', '.join(in_the_way)}, and init overwrites nothing. "
            "Choose a new or empty folder."
        )
    new_root, new_repository = not root.exists(), not (root / ".git").exists()
    try:
        for path, source in sources.items():
            _copy(source, root / path)
        pipeline = (root / "dvc.yaml").read_text("utf-8")
        write_text(root / "dvc.yaml", pipeline.replace(LIBRARY_IN_CHECKOUT, LIBRARY_INSTALLED))
        if new_repository:
            git(root, "init", "--quiet")
        if corpus:
            add(root, name or name_for(corpus), corpus, options, alone=True)
        ensure_repository(root, [path for path in ours if (root / path).exists()])
    except BaseException:
        for made in [root] if new_root else [root / p for p in [*ours, *[".git"] * new_repository]]:
            if made.is_dir():
                shutil.rmtree(made, ignore_errors=True)
            elif made.exists():
                made.unlink()
        raise
