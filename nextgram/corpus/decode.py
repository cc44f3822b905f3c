"""A file's bytes as text, in blocks. Nothing is guessed: a wrong byte stops the reading."""

import io
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa
import webencodings

from nextgram.runtime.errors import UserError

BLOCK = 1 << 22
LONGEST_RUN = 32_000_000  # characters that are ever held without a place to cut them
COMPRESSIONS = {".gz": "gzip", ".zst": "zstd", ".zstd": "zstd", ".bz2": "bz2"}


def _binary(path: Path) -> UserError:
    return UserError(
        f"{path} is not plain text: it is a binary file such as a PDF or a Word document, or "
        "UTF-16 without a byte-order mark. Save it as UTF-8 text or take it out of the corpus; "
        "for UTF-16, set the corpus's `encoding` to utf-16le or utf-16be."
    )


def _raw_blocks(path: Path) -> Iterator[bytes]:
    compression = COMPRESSIONS.get(path.suffix.lower())
    with path.open("rb") as file:
        stream = pa.input_stream(file, compression=compression) if compression else file
        try:
            while block := stream.read(BLOCK):
                yield block
        except OSError as error:
            raise UserError(f"{path} is cut short or damaged ({error}). Get it again.") from None


def blocks(path: Path, encoding: str) -> Iterator[str]:
    """The text, with every line end as a newline. A byte-order mark overrides `encoding`."""
    newlines = io.IncrementalNewlineDecoder(None, translate=True)
    line = 1
    try:
        decoded, _ = webencodings.iter_decode(_raw_blocks(path), encoding, errors="strict")
        for number, block in enumerate(decoded):
            if "\0" in block or (number == 0 and block.startswith("%PDF-")):
                raise _binary(path)
            yield (text := newlines.decode(block))
            line += text.count("\n")
    except UnicodeDecodeError as error:
        if error.object.startswith(b"%PDF-") or (
            b"\0" in error.object and "16" not in error.encoding
        ):
            raise _binary(path) from None
        line += error.object.count(b"\n", 0, error.start)
        raise UserError(
            f"{path}, line {line}: byte 0x{error.object[error.start]:02x} is not valid "
            f"{encoding}. Save the file as UTF-8, or set the corpus's `encoding` to the one it has "
            "(older Windows programs write windows-1252)."
        ) from None
    yield newlines.decode("", final=True)


def lines(path: Path, encoding: str) -> Iterator[str]:
    held = ""
    for block in blocks(path, encoding):
        *whole, held = (held + block).split("\n")
        if len(held) > LONGEST_RUN:
            raise UserError(
                f"{path} has a row of over {LONGEST_RUN:,} characters. Save so long a text as a "
                "text file of its own."
            )
        yield from (f"{line}\n" for line in whole)
    if held:
        yield held
