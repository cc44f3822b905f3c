"""Cutting a stream of text into documents, and a long document into rows."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from nextgram.corpus import decode, gutenberg, tables
from nextgram.corpus.files import File, format_of
from nextgram.corpus.normalize import normalize, unwrap
from nextgram.corpus.params import CleanParams, CorpusParams, Document
from nextgram.runtime.errors import UserError

ROW = 1 << 16  # characters, after which a row ends at the next safe cut

# Places where every tokenizer starts a new token, and treats what came before the same whether or
# not more text follows. Rows cut here tokenize apart to the very ids that the whole would get.
SAFE_CUT = re.compile(r"(?<=\S)(?=[ \t\xa0\u3000])|(?<=\S\n)(?=\S)|(?<=[^\W_])(?=\n)")
BETWEEN = {"line": re.compile(r"(\n)"), "paragraph": re.compile(r"(\n\s*\n)")}


class Row(NamedTuple):
    text: str
    first: bool  # of its document
    line: int  # in the source file


def _check_run(text: str, name: str) -> None:
    if len(text) > decode.LONGEST_RUN:
        raise UserError(
            f"{name} runs for over {decode.LONGEST_RUN:,} characters with no space or line end to "
            "cut at. Break it into lines, and set the corpus's `document` to line."
        )


def pieces(blocks: Iterable[str], name: str) -> Iterator[str]:
    """The same text, cut only where white space begins: at a line's end if there is one."""
    held = ""
    for block in blocks:
        if block and len(held) >= decode.BLOCK // 2:
            piece = held.rpartition("\n")[0].rstrip() or "".join(held.rsplit(None, 1)[:-1])
            if piece:
                yield piece
                held = held[len(piece) :]
        held += block
        _check_run(held, name)
    yield held


def _fragments(texts: Iterable[str], document: Document) -> Iterator[tuple[str, bool, int]]:
    """Stretches of text, each with whether it ends a document and the line that it starts on."""
    line = 1
    for piece in texts:
        *ended, unfinished = BETWEEN[document].split(piece) if document in BETWEEN else [piece]
        for text, gap in zip(ended[::2], ended[1::2], strict=True):
            yield text, True, line
            line += text.count("\n") + gap.count("\n")
        yield unfinished, False, line
        line += unfinished.count("\n")
    yield "", True, line


def rows(texts: Iterable[str], document: Document, name: str) -> Iterator[Row]:
    """The documents in `texts`, which `pieces` has cut. None is blank or ends in white space."""
    held, first, line = "", True, 1
    for fragment, ends, fragment_line in _fragments(texts, document):
        if first and not held.strip():
            margin = len(fragment) - len(fragment.lstrip())
            line = fragment_line + fragment.count("\n", 0, margin)
            # A line or a file keeps the indentation that it starts with.
            start = margin if document == "paragraph" else fragment.rfind("\n", 0, margin) + 1
            held, fragment = "", fragment[start:]
        held = unwrap(held + fragment) if document == "paragraph" else held + fragment
        start, end = 0, len(held.rstrip())
        while end - start > ROW and (cut := SAFE_CUT.search(held, start + ROW, end)):
            yield Row(held[start : cut.start()], first, line)
            line += held.count("\n", start, cut.start())
            start, first = cut.start(), False
        if ends:
            if end:
                yield Row(held[start:end], first, line)
            held, first = "", True
        else:
            held = held[start:]
            _check_run(held, name)


def read(
    file: File, corpus: CorpusParams, clean: CleanParams, dropped: Counter[str]
) -> Iterator[Row]:
    """The cleaned documents of one file. Each row of a table is read as a file of its own."""

    def cleaned(texts: Iterable[str]) -> Iterator[Row]:
        kept = gutenberg.strip(texts, file.name, dropped) if clean.gutenberg else texts
        return rows((normalize(text, clean.lowercase) for text in kept), corpus.document, file.name)

    kind = format_of(file.path, corpus)
    if kind == "text":
        yield from cleaned(pieces(decode.blocks(file.path, corpus.encoding), file.name))
    else:
        for number, text in tables.texts(file.path, kind, corpus, dropped):
            yield from (Row(row.text, row.first, number) for row in cleaned([text]))
