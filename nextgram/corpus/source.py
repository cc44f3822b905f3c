"""Opening a text that is no part of a corpus: a file, a folder, an archive or a pipe."""

import io
import json
import shutil
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import IO, Any, NamedTuple, cast

from nextgram.corpus.file import File
from nextgram.corpus.formats import FORMATS, format_of, is_table
from nextgram.corpus.listing import list_files
from nextgram.corpus.packing import compression_of, open_bytes
from nextgram.corpus.params import CorpusParams
from nextgram.corpus.survey import apparent_format
from nextgram.corpus.tally import Tally
from nextgram.runtime.errors import Setting, UserError, note
from nextgram.storage.settings import Settings

STANDARD_INPUT = Path("-")
HEAD = 1 << 20  # bytes of a pipe that tell its format
HEAD_LINES = 100  # and those of its lines that tell JSON Lines
READ_IN_ONE_PASS = ("text", "jsonl", "csv")  # a pipe in any other format is saved to a file first


class Source(NamedTuple):
    """The files of a text, and how to read them."""

    shown: str  # what messages call it
    files: list[File]
    reading: CorpusParams
    tally: Tally


class _Rejoined(io.RawIOBase):
    """A pipe's bytes from its start, though its head has been taken out of it."""

    def __init__(self, head: bytes, rest: IO[bytes]) -> None:
        self.head, self.rest, self.given = io.BytesIO(head), cast(io.BufferedIOBase, rest), 0

    def tell(self) -> int:
        return self.given

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        # Only what has come so far: a signal is not handled while `read` waits for the rest.
        block = self.head.read(len(buffer)) or self.rest.read1(len(buffer))
        buffer[: len(block)] = block
        self.given += len(block)
        return len(block)


def _is_object(line: str) -> bool:
    try:
        return isinstance(json.loads(line), dict)
    except (ValueError, RecursionError):
        return False


def _piped_format(file: File, head: bytes, encoding: str) -> str:
    """A pipe has no ending to go by. A record on its first line, or on half, means JSON Lines."""
    if head.startswith(b"PAR1") and b"\0" in head:
        return "parquet"
    lines = head.decode("utf-8-sig", "replace").split("\n")[:HEAD_LINES]
    records = [_is_object(line) for line in lines if line.strip()]
    if records and (records[0] or 2 * sum(records) >= len(records)):
        return "jsonl"
    return apparent_format(replace(file, stream=io.BytesIO(head)), encoding)


def _format(files: list[File], corpus: CorpusParams, by_row: bool) -> str:
    """The format for these files, if the user names none."""
    if by_row:  # as `add` would choose, though a corpus of raw markup still scores raw markup
        found = apparent_format(files[0], corpus.encoding) if len(files) == 1 else "by_ending"
        has_rows = any(is_table(file.name, found) for file in files)
        return "text" if corpus.format == "text" and not has_rows else found
    # That the corpus was a web page under another ending does not make this file one.
    if corpus.format in FORMATS and FORMATS[corpus.format].opening and len(files) == 1:
        return apparent_format(files[0], corpus.encoding)
    return corpus.format


@contextmanager
def _unpacked(file: File, pipe: IO[bytes]) -> Iterator[IO[bytes]]:
    """A pipe's bytes, unpacked if they begin as a compressed file does."""
    if pipe.isatty():
        raise UserError(
            f"Nothing is piped into {file.shown}.", "Name a file, or use `cat FILE | nextgram ...`."
        )
    head = pipe.read(HEAD)
    stream = io.BufferedReader(_Rejoined(head, pipe))
    with open_bytes(replace(file, name=f"piped{compression_of(head)}", stream=stream)) as unpacked:
        yield unpacked


def _open_pipe(
    file: File, pipe: IO[bytes], format: str | None, encoding: str, by_row: bool
) -> tuple[File, str]:
    """The file to read in place of a pipe, and its format."""
    head = pipe.read(HEAD)
    if head.startswith(b"PK\3\4") or head.startswith((b"ustar\0", b"ustar  \0"), 257):
        raise UserError(
            f"{file.shown} is an archive, which is not read from a pipe.",
            "Give the name of the .zip or .tar file.",
        )
    format = format or _piped_format(file, head, encoding)
    note(f"Reading {file.shown} as {format}. --format names another way.")
    stream = io.BufferedReader(_Rejoined(head, pipe))
    if by_row and format in READ_IN_ONE_PASS:
        return replace(file, stream=stream), format
    file.path.parent.mkdir(parents=True, exist_ok=True)
    with file.path.open("wb") as copy:
        shutil.copyfileobj(stream, copy)
    return file, format


@contextmanager
def open_source(
    path: Path, corpus: CorpusParams, options: Settings, scratch: Path, by_row: bool = False
) -> Iterator[Source]:
    """A text, to be read with the corpus's settings except where the user's `options` differ.

    `by_row` is for one pass that keeps every row's fields. The folder `scratch` is made only if
    an archive or a pipe needs it.
    """
    # `include` and `own_split` suit the corpus's own files alone.
    defaults = corpus.model_dump() | {"include": None, "own_split": False}
    if by_row:  # an old encoding takes any bytes, and would garble UTF-8 rows without a word
        del defaults["encoding"]
    reading, tally = CorpusParams.parse(defaults | options, "the text"), Tally()
    shown = "standard input" if path == STANDARD_INPUT else str(path)
    with ExitStack() as stack:
        stack.callback(shutil.rmtree, scratch, ignore_errors=True)
        if path == STANDARD_INPUT or path.is_fifo() or path.is_char_device():
            pipe = (
                sys.stdin.buffer if path == STANDARD_INPUT else stack.enter_context(path.open("rb"))
            )
            piped = File(scratch / "piped", Path(shown).stem, shown)
            pipe = stack.enter_context(_unpacked(piped, pipe))
            file, format = _open_pipe(piped, pipe, options.get("format"), reading.encoding, by_row)
            files = [file]
        else:
            files = list_files(path, reading, scratch, tally)
            format = options.get("format") or _format(files, reading, by_row)
        if (
            by_row
            and "field" in options
            and all(format_of(f.name, format) == "text" for f in files)
        ):
            raise UserError(
                f"{shown} is read as plain text, which has no field {options['field']!r}.",
                "If it is a table, say which kind, as with ",
                Setting("format", "csv"),
                ".",
            )
        files = [replace(file, with_fields=by_row) for file in files]
        yield Source(shown, files, reading.model_copy(update={"format": format}), tally)
