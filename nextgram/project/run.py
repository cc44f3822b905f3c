"""One run of the pipeline to read from: the workspace, a git revision or an experiment."""

import logging
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

from nextgram.runtime.errors import UserError
from nextgram.storage.layout import Corpus
from nextgram.storage.settings import read_yaml, unknown_name
from nextgram.corpus.params import read_corpora
from nextgram.models.catalog import Models
from nextgram.project.root import find_root

COPIES = ".dvc/tmp/nextgram"  # files of past runs, by commit; safe to delete


@contextmanager
def quiet_dvc() -> Iterator[None]:
    """DVC logs a traceback for faults that get a message here."""
    logging.disable(logging.ERROR)
    try:
        yield
    finally:
        logging.disable(logging.NOTSET)


class Run:
    def __init__(self, rev: str | None = None, root: Path | str | None = None) -> None:
        self.root, self.rev = find_root(root), rev

    @cached_property
    def _commit(self) -> str:
        from dvc.exceptions import DvcException
        from dvc.repo import Repo
        from dvc.scm import resolve_rev

        try:
            with Repo(str(self.root)) as repo:
                return str(resolve_rev(repo.scm, self.rev))
        except DvcException:
            raise UserError(
                f"{self.rev!r} is not one git revision or experiment of this project. "
                "`nextgram compare` lists the experiments."
            ) from None

    @cached_property
    def _files(self) -> Any:
        from dvc.api import DVCFileSystem

        return DVCFileSystem(str(self.root), rev=self._commit)

    def _copy_out(self, path: str, target: Path) -> None:
        from dvc.exceptions import DvcException

        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=target.parent) as folder, quiet_dvc():
            try:
                self._files.get(f"/{path}", staged := f"{folder}/copy", recursive=True)
                shutil.move(staged, target)
            except (FileNotFoundError, DvcException):
                raise UserError(
                    f"{self.rev} never built {path}, or it is not in DVC's cache. Check that "
                    "revision out and run `dvc repro`, or get its files from a remote with "
                    "`dvc fetch --all-commits` or `dvc exp pull`."
                ) from None

    def locate(self, path: str, builder: str) -> Path:
        if self.rev is None:
            if not (self.root / path).exists():
                raise UserError(f"{path} is missing. Build it with `dvc repro {builder}`.")
            return self.root / path
        if not (copy := self.root / COPIES / self._commit / path).exists():
            self._copy_out(path, copy)
        return copy

    @cached_property
    def params(self) -> dict[str, Any]:
        return read_yaml(self.locate("params.yaml", "report"))

    def corpus(self, name: str | None) -> Corpus:
        """The named corpus, or the first that params.yaml lists."""
        corpora = read_corpora(self.params)
        if name is not None and name not in corpora:
            raise UserError(f"{name!r} is not a corpus. {unknown_name(name, corpora)}")
        return Corpus(name or next(iter(corpora)), self.locate)

    def models(self, corpus: str | None) -> Models:
        return Models(self.corpus(corpus), self.params.get("networks") or [])
