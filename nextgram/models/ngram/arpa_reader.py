"""Reading any tool's ARPA file as a model over its words. `arpa.py` describes the format."""

import hashlib
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np

from nextgram.corpus.file import File
from nextgram.corpus.packing import UNPACKERS, open_bytes, packed_ending
from nextgram.models.ngram import arpa_lines
from nextgram.models.ngram.entries import Entries, RepeatedNgramError, build_model, uncounted
from nextgram.models.ngram.params import MAX_ORDER
from nextgram.models.ngram.query import NgramModel
from nextgram.runtime import kernels, machine
from nextgram.runtime.errors import UserError, note
from nextgram.runtime.progress import progress
from nextgram.runtime.tasks import threaded
from nextgram.storage.arrays import Array
from nextgram.storage.stamps import Lineage
from nextgram.tokens.tokenizer import Style
from nextgram.tokens.word_table import WordTable, word_table
from nextgram.tokens.words import WIDE_SPACE, WordTokenizer

BLOCK = 1 << 22  # bytes that are parsed at once
PYTHON_SECONDS = 1e-5  # that a line takes before the kernel is compiled
MISSING_UNKNOWN = -100 * np.log(10)  # KenLM's log probability for an <unk> that a file lacks
HEADER = re.compile(
    rb"^(?:\xef\xbb\xbf)?[ \t]*\\data\\\s*\n((?:\s*ngram[ \t]+\d+[ \t]*=[ \t]*\d+[ \t\r]*\n)*)",
    re.M,
)
HEADING = re.compile(rb"[ \t]*\\(?:(\d{1,9})-grams:|end\\)[ \t\r]*\n")
PROBLEMS = {
    arpa_lines.NO_PROBABILITY: "does not begin with a log probability, which is 0 or less",
    arpa_lines.TOO_FEW_WORDS: "has too few words for its section",
    arpa_lines.NO_UNIGRAM: "has a word that the 1-grams lack",
    arpa_lines.NO_WEIGHT: "has more after its words than one back-off weight",
}


class ArpaError(UserError):
    """A file that is cut short or damaged, and the `line` at which that shows."""

    def __init__(self, path: Path, line: int, problem: str) -> None:
        super().__init__(f"{path}, line {line}: {problem}.", "Get or write the whole file again.")
        self.args, self.line = (path, line, problem), line


class Lines(NamedTuple):
    """Whole lines of one section."""

    order: int
    first: int  # the number of the first in the file
    number: int
    text: bytes


def _blocks(file: IO[bytes]) -> Iterator[bytes]:
    while block := file.read(BLOCK) + file.readline(BLOCK):
        yield block if block.endswith(b"\n") else block + b"\n"


def _header(path: Path, block: bytes) -> tuple[list[int], int]:
    """The number of n-grams of each order, and where the header ends."""
    if not (found := HEADER.search(block)):
        raise UserError(
            f"{path} is one of KenLM's binary files, which only KenLM reads."
            if block.startswith(b"mmap lm ")
            else f"{path} is not an ARPA file: it has no line \\data\\.",
            "Give an ARPA file, or a folder that nextgram saved.",
        )
    pairs = [
        (int(k), int(size)) for k, size in re.findall(rb"(\d{1,18})\s*=\s*(\d{1,18})", found[1])
    ]
    if not 1 <= len(pairs) <= MAX_ORDER or any(k != i for i, (k, _) in enumerate(pairs, 1)):
        line = block.count(b"\n", 0, found.end()) + 1
        raise ArpaError(
            path, line, f"the header must list orders from 1 up, to {MAX_ORDER} at most"
        )
    return [size for _, size in pairs], found.end()


def _headings(block: bytes) -> list[re.Match[bytes]]:
    """Searching for their endings is many times quicker than trying every line."""
    found = {}
    for ending in (b"-grams:", b"\\end\\"):
        at = -1
        while (at := block.find(ending, at + 1)) >= 0:
            if heading := HEADING.match(block, block.rfind(b"\n", 0, at) + 1):
                found[heading.start()] = heading
    return [found[start] for start in sorted(found)]


def _sections(path: Path, blocks: Iterator[bytes], line: int, n: int) -> Iterator[Lines]:
    """The lines between the headings, up to \\end\\."""
    order = 0
    for block in blocks:
        start = 0
        for heading in [*_headings(block), None]:
            text = block[start : heading.start() if heading else None]
            number = int(np.count_nonzero(np.frombuffer(text, np.uint8) == arpa_lines.LINE_END))
            if order:
                yield Lines(order, line, number, text)
            elif text.strip():
                blank = text.count(b"\n", 0, len(text) - len(text.lstrip()))
                raise ArpaError(path, line + blank, "\\1-grams: should stand here")
            line += number
            if heading:
                if not heading[1]:
                    return
                if int(heading[1]) != order + 1 or order == n:
                    raise ArpaError(
                        path, line, "this section is not the next that the header lists"
                    )
                order, line, start = order + 1, line + 1, heading.end()
    raise ArpaError(path, line - 1, "the file is cut short: it ends without \\end\\")


def _parse(path: Path, table: WordTable, fast: bool, lines: Lines) -> tuple[Entries, Array]:
    """The entries, with words numbered as in the table, and the line of each."""
    ngrams = np.zeros((lines.number, lines.order), np.int32)
    arrays = [ngrams, np.zeros(lines.number, np.float32), np.zeros(lines.number, np.float32)]
    line, problem = kernels.call(
        arpa_lines.read_lines, table, lines.text, lines.order, *arrays, fast=fast
    )
    if problem:
        text = lines.text.split(b"\n")[line].strip().decode(errors="replace")
        raise ArpaError(path, lines.first + line, f"{text!r:.80} {PROBLEMS[problem]}")
    rows = np.flatnonzero(ngrams[:, 0] != arpa_lines.BLANK)
    return Entries(*arrays).taken(rows), lines.first + rows


def _note_words_of_no_text(path: Path, words: list[bytes]) -> None:
    def is_plain(content: bytes) -> bool:
        text = content.decode(errors="ignore")
        whole = text.encode() == content and not WIDE_SPACE.search(text)
        return whole and unicodedata.is_normalized("NFC", text)

    if lost := [word for word in words if not word.isascii() and not is_plain(word)]:
        note(
            f"{len(lost):,} words of {path} will match no text, such as {lost[0]!r:.60}. Texts are "
            "read as UTF-8 in Unicode's form NFC, and split at every kind of space."
        )


class _Reader:
    """The words of a file, which its 1-grams give, and its n-grams as a tokenizer's ids."""

    def __init__(self, path: Path, unigrams: list[Lines], fast: bool) -> None:
        rows = (line.split(None, 2) for lines in unigrams for line in lines.text.split(b"\n"))
        listed = {row[1] for row in rows if len(row) > 1}
        unknown = b"<UNK>" if b"<unk>" not in listed and b"<UNK>" in listed else b"<unk>"
        self.lacks_unknown, self.lacking = unknown not in listed, {b"<s>", b"</s>"} - listed
        words = listed - {b"<s>", b"</s>", unknown}
        self.tokenizer = WordTokenizer.of("whitespace", words, Style(document="line"), True)
        # In the table, <s> comes last, and the others have the tokenizer's ids.
        table = word_table([*self.tokenizer.words, b"</s>", unknown, b"<s>"], fast)
        self.parse, self.begin = partial(_parse, path, table, fast), self.tokenizer.size

    def read(self, lines: Lines) -> tuple[int, int, Entries, Array]:
        """The order, the number of entries, those that a text can reach, and their lines."""
        entries, numbers = self.parse(lines)
        ngrams, eot, size = entries.ngrams, self.tokenizer.eot, len(numbers)
        if lines.order > 1:
            inner = [ngrams[:, k] == self.begin for k in range(1, lines.order)]
            inner += [ngrams[:, k] == eot for k in range(lines.order - 1)]
            if (lost := np.logical_or.reduce(inner)).any():
                entries, numbers = entries.taken(np.flatnonzero(~lost)), numbers[~lost]
            entries.ngrams[entries.ngrams[:, 0] == self.begin, 0] = eot
            entries.log_backoffs[entries.ngrams[:, -1] == eot] = 0  # type: ignore[index]
        return lines.order, size, entries, numbers

    def by_id(self, unigrams: Entries) -> Entries:
        """The unigrams in the order of their ids, with <s> and </s> as one end-of-text."""
        log_probs, log_backoffs = np.zeros((2, self.begin + 1), np.float32)
        log_probs[self.tokenizer.unknown] = MISSING_UNKNOWN
        ids = unigrams.ngrams[:, 0]
        log_probs[ids], log_backoffs[ids] = unigrams.log_probs, unigrams.log_backoffs
        log_backoffs[self.tokenizer.eot] = log_backoffs[self.begin]
        if (times := np.bincount(ids)).max() > 1:
            raise RepeatedNgramError([int(times.argmax())])
        return Entries(
            np.arange(self.begin, dtype=np.int32)[:, None], log_probs[:-1], log_backoffs[:-1]
        )


def _read(path: Path, file: IO[bytes]) -> tuple[_Reader, list[Entries], list[Array]]:
    """The file's words, and for each order the entries and their lines."""
    blocks = _blocks(file)
    sizes, start = _header(path, head := next(blocks, b""))
    needed = sum(size * (60 + 6 * order) for order, size in enumerate(sizes, 1))
    machine.require_memory(needed, f"Reading {path}", "Prune it with the tool that made it.")
    line = head.count(b"\n", 0, start) + 1
    sections, opening = _sections(path, chain([head[start:]], blocks), line, len(sizes)), []
    for lines in sections:
        opening.append(lines)
        if lines.order > 1:
            break
    fast = kernels.repays_compiling(sum(sizes) * PYTHON_SECONDS)
    reader = _Reader(path, [lines for lines in opening if lines.order == 1], fast)

    found, ends = [0] * len(sizes), [line] * len(sizes)
    parts = [[reader.read(Lines(order, line, 0, b""))[2:]] for order in range(1, len(sizes) + 1)]
    with progress(None, "Reading", total=sum(sizes), leave=False) as bar:
        for order, size, entries, numbers in threaded(reader.read, chain(opening, sections), 2):
            parts[order - 1].append((entries, numbers))
            found[order - 1] += size
            ends[order - 1 :] = [max(ends[order - 1], numbers.max(initial=0))] * len(
                ends[order - 1 :]
            )
            bar.update(size)
    for order, (size, has, end) in enumerate(zip(sizes, found, ends, strict=True), 1):
        if has != size:
            raise ArpaError(
                path, int(end), f"the {order}-grams end after {has:,}, and not {size:,}"
            )
    if reader.lacking:
        raise ArpaError(
            path, int(ends[0]), f"the 1-grams end without {min(reader.lacking).decode()}"
        )

    orders, numbers_by_order = [], []
    while parts:
        of_order, line_numbers = zip(*parts.pop(0), strict=True)
        orders.append(Entries(*(np.concatenate([e[k] for e in of_order]) for k in range(3))))
        numbers_by_order.append(np.concatenate(line_numbers))
    return reader, orders, numbers_by_order


def read_arpa(path: Path) -> NgramModel:
    """The model in a file, plain or compressed."""
    if not path.is_file():
        raise UserError(f"{path} is no file.", "Give the path of an ARPA file.")
    with path.open("rb") as file:
        ending = packed_ending(file.read(512))
    with open_bytes(File(path, f"model{ending if ending in UNPACKERS else ''}", str(path))) as file:
        reader, orders, lines = _read(path, file)
    while len(orders) > 1 and not len(orders[-1].ngrams) and not np.any(orders[-2].log_backoffs):
        orders.pop()

    tokenizer = reader.tokenizer
    _note_words_of_no_text(path, tokenizer.words)
    seen = np.ones(tokenizer.size, bool)
    seen[tokenizer.unknown] = len(orders) > 1 and (orders[1].ngrams == tokenizer.unknown).any()
    digest = hashlib.sha256(orders[0].log_probs.data).hexdigest()[:12]
    tokenizer = replace(tokenizer, lineage=Lineage(text=digest, tokenizer=tokenizer.fingerprint))
    try:
        listed = [reader.by_id(orders[0]), *orders[1:]]
        return build_model(listed, seen, tokenizer, uncounted("from an ARPA file", verbatim=True))
    except RepeatedNgramError as error:
        order = len(error.ngram)
        first, again, *_ = lines[order - 1][(orders[order - 1].ngrams == error.ngram).all(axis=1)]
        raise ArpaError(path, int(again), f"it repeats the n-gram of line {first}") from None
