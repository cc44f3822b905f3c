"""Writing the model in the ARPA format, which KenLM and speech decoders read.

An ARPA file lists each order's n-grams, a line each: the log10 probability, the words, and below
the top order the log10 back-off weight of that n-gram as a context.

    -1.2041   on the   -0.3010

It has three words of its own. `<s>` begins a document and `</s>` ends one, where we have
end-of-text for both. `<unk>` stands for every word that the file lacks.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote_from_bytes

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nextgram.models.ngram import tables
from nextgram.models.ngram.query import NgramModel
from nextgram.models.ngram.smoothing.registry import smoothed_methods
from nextgram.runtime.errors import UserError
from nextgram.runtime.progress import progress
from nextgram.storage.arrays import Array
from nextgram.storage.disk import replacing
from nextgram.tokens.tokenizer import Tokenizer

BATCH = 1 << 22  # rows whose back-off weights are looked up together
LINES = 1 << 18  # that are formatted together
NEVER = -99 * np.log(10)  # ARPA's log probability for what is never predicted
COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd"}
MARKERS = ("<s>", "</s>", "<unk>", "<UNK>")


class Entries(NamedTuple):
    """Lines of one order, in natural logarithms."""

    ngrams: Array  # [lines, order] places in the list of `_words`
    log_probs: Array  # [lines]
    log_backoffs: Array | None  # [lines]; None at the top order


def word(tokenizer: Tokenizer, token_id: int) -> str:
    """A token as an ARPA word. What would break the format is written as %XX bytes."""
    if token_id == tokenizer.eot:
        return "</s>"
    if token_id == tokenizer.unknown:
        return "<unk>"
    text = tokenizer.bytes_of(token_id).decode(errors="surrogateescape")
    if text in MARKERS:
        return f"%3C{text[1:]}"
    return "".join(
        char
        if char.isprintable() and char not in " %"
        else quote_from_bytes(char.encode(errors="surrogateescape"))
        for char in text
    )


def _words(tokenizer: Tokenizer) -> pa.Array:
    """Each id's word, then `<s>`, then an `<unk>` for tokenizers that have none."""
    own = [word(tokenizer, i) if real else "" for i, real in enumerate(tokenizer.exists.tolist())]
    return pa.array([*own, "<s>", "<unk>"])


def _unigrams(model: NgramModel) -> Entries:
    """Every token, and ARPA's own words. Each has a back-off weight, or pyctcdecode skips it."""
    tokenizer = model.tokenizer
    begin, unknown = tokenizer.size, tokenizer.size + 1
    ids = np.flatnonzero(tokenizer.exists)
    log_probs = np.append(model.unigram, [NEVER, NEVER])  # by place in `_words`
    log_backoffs = np.zeros(len(log_probs), np.float32)
    if model.n > 1:
        log_backoffs[ids] = model.log_backoffs(ids[:, None])
    # End-of-text as a context is <s>, and nothing follows </s>.
    log_backoffs[begin], log_backoffs[tokenizer.eot] = log_backoffs[tokenizer.eot], 0

    listed = np.append(ids, begin)
    if tokenizer.unknown is None:
        # As in KenLM, <unk> is as likely as any token that train lacks: an even share of what the
        # unigrams hold back.
        log_probs[unknown] = model.read(1, 0, ["log_backoff"])["log_backoff"][0] - np.log(len(ids))
        listed = np.append(listed, unknown)
    return Entries(listed[:, None], log_probs[listed], log_backoffs[listed])


def _longer(model: NgramModel, order: int) -> Iterator[Entries]:
    """The n-grams of an order above 1, in batches."""
    eot, begin = model.tokenizer.eot, model.tokenizer.size
    shards, names = tables.shards_of(order, model.facts), tables.token_columns(order)
    held: list[dict[str, Array]] = []
    for shard in shards:
        held.append(model.read(order, shard, [*names, "log_prob"]))
        if shard != shards[-1] and sum(len(part["w1"]) for part in held) < BATCH:
            continue
        columns = {name: np.concatenate([part[name] for part in held]) for name in held[0]}
        held = []
        ngrams = np.column_stack([columns[name] for name in names])
        log_backoffs = model.log_backoffs(ngrams) if order < model.n else None
        ngrams[ngrams[:, 0] == eot, 0] = begin
        yield Entries(ngrams, columns["log_prob"], log_backoffs)


def _log10(natural: Array) -> pa.Array:
    return pa.array((natural / np.log(10)).astype(np.float32)).cast(pa.string())


def _text(words: pa.Array, entries: Entries, rows: slice) -> pa.Buffer:
    """Some of the entries as lines of UTF-8."""
    spelt = pc.binary_join_element_wise(*map(words.take, entries.ngrams[rows].T), " ")
    fields = [_log10(entries.log_probs[rows]), spelt]
    if entries.log_backoffs is not None:
        fields.append(_log10(entries.log_backoffs[rows]))
    lines = pc.binary_join_element_wise(pc.binary_join_element_wise(*fields, "\t"), "", "\n")
    return pc.binary_join(pa.ListArray.from_arrays([0, len(lines)], lines), "")[0].as_buffer()


def write_arpa(model: NgramModel, path: Path) -> list[int]:
    """Write the file, compressed as its name says. Gives the number of entries of each order."""
    if not model.smoothed:
        raise UserError(
            f"ARPA describes models that back off, and one by {model.facts.smoothing} does not.",
            f"Set ngram.smoothing to one of {', '.join(smoothed_methods())}.",
        )
    words, unigrams = _words(model.tokenizer), _unigrams(model)
    sizes = [len(unigrams.ngrams), *(entry.ngrams for entry in model.facts.orders[1:])]
    sections = [iter([unigrams]), *(_longer(model, order) for order in range(2, model.n + 1))]
    if model.n == 1:  # KenLM reads no file without a section of bigrams
        sizes.append(0)
        sections.append(iter([]))

    with (
        replacing(path) as staged,
        pa.output_stream(staged, COMPRESSIONS.get(path.suffix.lower())) as file,
        progress(None, "Writing", total=sum(sizes)) as bar,
    ):
        header = "".join(f"ngram {order}={size}\n" for order, size in enumerate(sizes, 1))
        file.write(f"\\data\\\n{header}".encode())
        for order, section in enumerate(sections, 1):
            file.write(f"\n\\{order}-grams:\n".encode())
            for entries in section:
                for start in range(0, len(entries.ngrams), LINES):
                    file.write(_text(words, entries, slice(start, start + LINES)))
                bar.update(len(entries.ngrams))
        file.write(b"\n\\end\\\n")
    return sizes
