"""Registering a user's text as a corpus, so that it reaches experiments and never reaches git."""

import os
import re
import shutil
import tempfile
from collections import Counter
from pathlib import Path
from urllib.parse import unquote, urlsplit

from nextgram.corpus import documents
from nextgram.corpus.decode import COMPRESSIONS
from nextgram.corpus.download import download, read_pointer, sha256
from nextgram.corpus.files import format_of, list_files
from nextgram.corpus.params import CleanParams, CorpusParams, check_name
from nextgram.project.root import dvc, git
from nextgram.runtime.errors import UserError, note
from nextgram.storage.settings import Settings, editing_yaml, read_yaml, write_yaml

LOCAL, SOURCES = Path("data/local"), Path("data/sources")


def _register(root: Path, name: str, entry: Settings, alone: bool) -> None:
    with editing_yaml(root / "params.yaml") as params:
        if alone or not params.get("corpora"):
            params["corpora"] = {name: entry}
            params.yaml_set_comment_before_after_key("clean", before="\n")
        else:
            # First, which makes it the corpus that commands use by default.
            params["corpora"].insert(0, name, entry)


def _with_document(paths: list[Path], options: Settings) -> Settings:
    """Unless the user says otherwise, a document is a table's row or a text's paragraph."""
    settings = CorpusParams.parse({"source": ".", **options}, "the corpus")
    tabular = all(format_of(path, settings) != "text" for path in paths)
    return {"document": "file" if tabular else "paragraph", **options}


def _settings(source: Path, options: Settings) -> Settings:
    """Try the start of every file, so that a wrong setting shows now and nothing is registered."""
    settings = CorpusParams.parse({"source": str(source), **options}, "the corpus")
    files = list_files(source, settings, Counter())
    clean = CleanParams(lowercase=False)
    if not [file for file in files if next(documents.read(file, settings, clean, Counter()), None)]:
        raise UserError(f"{source} has no text. Add some, or choose another source.")
    return _with_document([file.path for file in files], options)


def _file_name(name: str, original: str) -> str:
    """The corpus's name with the original's endings, which tell its format."""
    packed = "|".join(map(re.escape, COMPRESSIONS))
    endings = re.search(rf"(\.[A-Za-z0-9]{{1,8}})?({packed})?$", original, re.IGNORECASE)
    return name + (endings[0] if endings else "")


def _free(target: Path) -> Path:
    if target.exists():
        raise UserError(f"{target} already exists. Move it away, or choose another name.")
    target.parent.mkdir(parents=True, exist_ok=True)
    return target


def _add_url(root: Path, name: str, url: str, options: Settings) -> Settings:
    file = _file_name(name, unquote(urlsplit(url).path))
    pointer, kept = _free(root / SOURCES / f"{name}.yaml"), _free(root / LOCAL / file)
    with tempfile.TemporaryDirectory(dir=kept.parent) as folder:
        download(url, None, staged := Path(folder, file))
        try:
            entry = _settings(staged, options)
        except UserError as error:
            raise UserError(str(error).replace(str(staged), url)) from None
        staged.replace(kept)  # where fetch looks first
    write_yaml(pointer, {"urls": [url], "sha256": sha256(kept), "file": file})
    git(root, "add", "--", str(pointer))
    return {"source": pointer.relative_to(root).as_posix(), **entry}


def _add_path(root: Path, name: str, source: Path, options: Settings) -> Settings:
    if source.is_file() and (remote := read_pointer(source)):
        entry = _with_document([Path(remote.file)], options)
        if not (pointer := source.resolve()).is_relative_to(root / SOURCES):
            shutil.copyfile(source, pointer := _free(root / SOURCES / f"{name}.yaml"))
        git(root, "add", "--", str(pointer))
        return {"source": pointer.relative_to(root).as_posix(), **entry}

    if (root / LOCAL).is_relative_to(source.resolve()):
        raise UserError(
            f"{source} holds the project's own data. Put the texts in a folder of their own."
        )
    entry = _settings(source, options)
    if (kept := source.resolve()).parent != root / LOCAL:
        kept = _free(root / LOCAL / (name if source.is_dir() else _file_name(name, source.name)))
        with tempfile.TemporaryDirectory(dir=kept.parent) as folder:
            staged = Path(folder, kept.name)
            if source.is_dir():
                _copy_corpus_files(source, staged, options)
            else:
                shutil.copyfile(source, staged)
            staged.replace(kept)
        _keep_out_of_git(root, source.resolve())
    # DVC's cache brings the text to temporary and queued experiments; git gets only its hash.
    dvc(root, "add", "--quiet", "--", str(kept))
    git(root, "add", "--", f"{kept}.dvc")
    return {"source": kept.relative_to(root).as_posix(), **entry}


def _copy_corpus_files(source: Path, target: Path, options: Settings) -> None:
    dropped: Counter[str] = Counter()
    settings = CorpusParams.parse(
        {**options, "source": str(source), "own_split": False}, "the corpus"
    )
    for file in list_files(source, settings, dropped):
        copy = target / file.path.relative_to(source)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file.path, copy)
    for what, count in dropped.items():
        note(f"Left out {what}: {count:,}.")


def _keep_out_of_git(root: Path, original: Path) -> None:
    """An original that lies inside the project must not be swept up by `git add .` later."""
    if original.is_relative_to(root):
        exclude = root / git(root, "rev-parse", "--git-path", "info/exclude").strip()
        exclude.parent.mkdir(exist_ok=True)
        pattern = re.sub(r"[\\*?\[ ]", r"\\\g<0>", original.relative_to(root).as_posix())
        with exclude.open("ab") as file:
            file.write(os.fsencode(f"\n/{pattern}\n"))


def add(root: Path, name: str, source: str, options: Settings, alone: bool = False) -> str:
    """Return the `source` that params.yaml now has. `alone` drops the other corpora."""
    check_name(name)
    taken = {str(other).lower() for other in read_yaml(root / "params.yaml").get("corpora") or ()}
    if name.lower() in taken and not alone:
        raise UserError(
            f"There is a corpus named {name} already. Choose another name, or edit its text where "
            "params.yaml says it is."
        )
    if re.match(r"https?://", source):
        entry = _add_url(root, name, source, options)
    else:
        entry = _add_path(root, name, Path(source).expanduser(), options)
    _register(root, name, entry, alone)
    return entry["source"]
