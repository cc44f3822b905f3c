"""A file's bytes as text, in blocks. Nothing is guessed: a wrong byte stops the reading."""

import io
from collections.abc import Iterable, Iterator

import webencodings

from nextgram.corpus.file import File
from nextgram.corpus.packing import open_bytes
from nextgram.corpus.params import find_encoding
from nextgram.corpus.tally import Tally
from nextgram.runtime.errors import Setting, UserError

BLOCK = 1 << 22
LONGEST_RUN = 32_000_000  # characters that are ever held without a place to cut them
BYTE_ORDER_MARK = "\ufeff"
COMMON_ENCODINGS = {
    "utf-8": "most programs",
    "windows-1252": "western Europe",
    "windows-1250": "central Europe",
    "windows-1251": "Cyrillic",
    "macintosh": "old Macs",
    "gb18030": "simplified Chinese",
    "big5": "traditional Chinese",
    "shift_jis": "Japanese",
    "euc-kr": "Korean",
}


def is_binary(text: str) -> bool:
    """Whether these characters are no plain text. A stray NUL, or padding at the end, is none."""
    if text.startswith("%PDF-"):
        return True
    nuls = text.rstrip("\0").count("\0") if "\0" in text else 0
    return nuls > max(2, len(text) // 500) or 0 < len(text) // 4 <= nuls


def _binary(file: File) -> UserError:
    return UserError(
        f"{file.shown} is not plain text: it is a binary file such as a PDF or a Word document, or "
        "UTF-16 without a byte-order mark.",
        "Save it as UTF-8 text, or take it out of the corpus. For UTF-16, use ",
        Setting("encoding", "utf-16le"),
        " or utf-16be.",
    )


def _wrong_byte(file: File, line: int, error: UnicodeDecodeError, encoding: str) -> UserError:
    before = error.object[: error.start]
    if error.encoding.startswith(("utf-8", "utf-16")):  # as a byte-order mark may have ruled
        encoding = error.encoding
    if "16" not in error.encoding and is_binary(error.object.decode("latin-1")):
        return _binary(file)
    failed = find_encoding(encoding).codec_info.name
    others = [
        f"{name} ({where})"
        for name, where in COMMON_ENCODINGS.items()
        if find_encoding(name).codec_info.name != failed
    ]
    line += before.count(b"\n")
    return UserError(
        f"{file.shown}, line {line}: byte 0x{error.object[error.start]:02x} is not valid "
        f"{encoding}.",
        "Take that byte out if it is a stray one, or convert this file. If every file of the "
        "corpus has one other encoding, use ",
        Setting("encoding"),
        f" to name it, such as {', '.join(others)}.",
    )


def blocks(
    file: File, encoding: str, tally: Tally, errors: str = "strict", translate: bool = True
) -> Iterator[str]:
    """The text. A byte-order mark overrides `encoding`, and `errors` is as for `bytes.decode`.

    `translate` makes every line end a newline.
    """
    newlines = io.IncrementalNewlineDecoder(None, translate)
    line = 1
    with open_bytes(file) as stream:
        try:
            raw = iter(lambda: stream.read(BLOCK), b"")
            decoded, _ = webencodings.iter_decode(raw, find_encoding(encoding), errors)
            for block in decoded:
                if is_binary(block):
                    raise _binary(file)
                # Files that were joined bring their marks along.
                text = newlines.decode(block).replace(BYTE_ORDER_MARK, "")
                if "\0" in text:
                    first = line + text.count("\n", 0, text.index("\0"))
                    place = f"{file.name}, line {first}"
                    tally.drop("NUL characters", place, text.count("\0"))
                    text = text.replace("\0", "")
                yield text
                line += text.count("\n")
        except UnicodeDecodeError as error:
            raise _wrong_byte(file, line, error, encoding) from None
    yield newlines.decode("", final=True)


def lines(file: File, encoding: str, tally: Tally, errors: str = "strict") -> Iterator[str]:
    """The text a line at a time, each with its newline."""
    return lines_of(blocks(file, encoding, tally, errors), file.shown)


def lines_as_written(file: File, encoding: str, tally: Tally) -> Iterator[str]:
    """The text a line at a time, each with the end that it has: LF, CRLF or CR."""
    held = ""
    for block in blocks(file, encoding, tally, translate=False):
        *ended, held = io.StringIO(held + block, newline="").readlines() or [""]
        _refuse_if_long(held, file.shown)
        yield from ended
    if held:
        yield held


def _refuse_if_long(line: str, name: str) -> None:
    if len(line) > LONGEST_RUN:
        raise UserError(
            f"{name} has a row of over {LONGEST_RUN:,} characters.",
            "Save so long a text as a text file of its own.",
        )


def lines_of(text: Iterable[str], name: str) -> Iterator[str]:
    """The lines of a text that comes in blocks."""
    held = ""
    for block in text:
        *ended, held = (held + block).split("\n")
        _refuse_if_long(held, name)
        yield from (f"{line}\n" for line in ended)
    if held:
        yield held


def head(file: File, encoding: str, size: int) -> str:
    """The text's first `size` characters."""
    text = ""
    for block in blocks(file, encoding, Tally()):
        text += block
        if len(text) >= size:
            break
    return text[:size]


def whole(file: File, encoding: str, tally: Tally) -> str:
    """All of the text, for a format that cannot be read in parts."""
    text = ""
    for block in blocks(file, encoding, tally):
        text += block
        if len(text) > LONGEST_RUN:
            raise UserError(
                f"{file.shown} has over {LONGEST_RUN:,} characters, and its format is read whole.",
                "Save it as plain text, or as several files in a folder.",
            )
    return text
