"""`nextgram.read`: the documents of a text, with no project."""

import os
import re
import shutil
import tempfile
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from nextgram.corpus.download import download, fetch, read_pointer
from nextgram.corpus.opening import open_source
from nextgram.corpus.packing import with_true_ending
from nextgram.corpus.params import CleanParams, CorpusParams, as_settings
from nextgram.corpus.source import Source
from nextgram.corpus.survey import survey
from nextgram.corpus.tally import Tally
from nextgram.corpus.urls import redacted
from nextgram.runtime.errors import Setting, UserError, note
from nextgram.storage.settings import Settings
from nextgram.storage.splits import SPLITS

LONGEST_NAME = 255  # of a file


class _Keyword(Setting):
    """A setting that the user gives as an argument."""

    def as_key(self) -> str:
        return f"`{self.key}={'...' if self.value is None else repr(self.value)}`"


@contextmanager
def _settings_as_keywords() -> Iterator[None]:
    try:
        yield
    except UserError as error:
        remedy = (p if isinstance(p, str) else _Keyword(p.key, p.value) for p in error.remedy_parts)
        raise UserError(error.cause, *remedy) from None


class Documents:
    """The documents of a text. Each pass over them reads it anew, and holds one at a time."""

    def __init__(self, path: str, source: Source) -> None:
        self.path = path
        self.settings: CorpusParams = source.corpus  # as `add` would write them
        self.own_split: bool = source.own_split  # whether it says what is train, valid and test
        self._source, self._reported = source, False

    def __iter__(self) -> Iterator[str]:
        return (text for _, text in self._read())

    def split(self, name: str) -> Iterator[str]:
        """The documents of "train", "valid" or "test". With no split of its own, all are train."""
        if name not in SPLITS:
            raise UserError(f"name is {name!r}.", f"It must be one of {', '.join(SPLITS)}.")
        return (text for split, text in self._read() if split == name)

    def _read(self) -> Iterator[tuple[str, str]]:
        source = self._source
        with _settings_as_keywords():
            yield from source.documents(CleanParams(), tally := Tally())
        if not self._reported:  # no row is lost in silence
            self._reported = True
            tally.dropped.pop("lines of Project Gutenberg's header and licence", None)
            for sentence in [*source.tally.sentences(), *tally.sentences()]:
                note(sentence)

    def __repr__(self) -> str:
        return f"<Documents of {self._source.shown}: {self._source.settings}>"


def _no_path(path: object) -> UserError:
    return UserError(f"path is {path!r:.60}.", "It must name a file, a folder or a URL.")


def _survey(path: str, given: Settings, scratch: Path) -> Source:
    if re.match(r"https?://", path):
        name = re.sub(r"[^\w.-]", "_", unquote(urlsplit(redacted(path)).path).rpartition("/")[2])
        download(path, None, saved := scratch / f"download-{name[-100:]}")
        return survey(with_true_ending(saved), name or "the download", given, scratch)
    file = Path(redacted(path)).expanduser()
    if not path or re.search("[\n\0]", path) or len(file.name.encode()) > LONGEST_NAME:
        raise _no_path(path)  # but perhaps a text itself
    if file.is_file() and (pointer := read_pointer(file)):
        if not pointer.urls:
            raise UserError(f"{path} has no `urls`.", "Give the text itself.")
        fetch(pointer, scratch / "fetched", scratch)
        return survey(scratch / "fetched" / pointer.file, pointer.file, given, scratch)
    with open_source(file, given, scratch) as source:
        return source


def read(path: str | os.PathLike[str], **options: Any) -> Documents:
    """The documents of a file, a folder, an archive or a URL, as `nextgram add` would read them.

    `options` are those of `add`, such as `field="body"` or `document="line"`. The others are chosen
    from a sample of the text, and the result's `settings` has them.
    """
    if not isinstance(path, str | os.PathLike):
        raise _no_path(path)
    path, given = os.fspath(path), as_settings(options)
    scratch = Path(tempfile.mkdtemp(prefix="nextgram-"))
    try:
        with _settings_as_keywords():
            CorpusParams.of_options(path, given)  # before any download
            documents = Documents(redacted(path), _survey(path, given, scratch))
    except BaseException:
        shutil.rmtree(scratch)
        raise
    # What was downloaded or unpacked stays for as long as the documents may be read.
    weakref.finalize(documents, shutil.rmtree, scratch, ignore_errors=True)
    with suppress(OSError):
        scratch.rmdir()
    return documents
