"""Writing the model in the ARPA format, which KenLM and speech decoders read."""

from collections.abc import Iterator
from pathlib import Path
from urllib.parse import quote_from_bytes

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nextgram.models.ngram import tables
from nextgram.models.ngram.query import NgramModel
from nextgram.runtime.errors import UserError
from nextgram.runtime.progress import progress
from nextgram.storage.arrays import Array
from nextgram.tokens.tokenizer import Tokenizer

BATCH = 1 << 22  # rows whose back-off weights are looked up together
NEVER = -99.0  # ARPA's log probability for what is never predicted
MARKERS = ("<s>", "</s>", "<unk>", "<UNK>")


def word(tokenizer: Tokenizer, token_id: int) -> str:
    """A token as an ARPA word. What would break the format is written as %XX bytes."""
    if token_id in (tokenizer.eot, tokenizer.unknown):
        return "</s>" if token_id == tokenizer.eot else "<unk>"
    text = tokenizer.bytes_of(token_id).decode(errors="surrogateescape")
    if text in MARKERS:
        return f"%3C{text[1:]}"
    return "".join(
        char
        if char.isprintable() and char not in " %"
        else quote_from_bytes(char.encode(errors="surrogateescape"))
        for char in text
    )


def _batches(model: NgramModel, order: int) -> Iterator[tuple[Array, Array]]:
    """N-grams `[rows, order]` and their log probabilities."""
    held: list[dict[str, Array]] = []
    shards, names = tables.shards_of(order, model.facts), tables.token_columns(order)
    for shard in shards:
        held.append(model.read(order, shard, [*names, "log_prob"]))
        if shard == shards[-1] or sum(len(rows["w1"]) for rows in held) >= BATCH:
            joined = {name: np.concatenate([rows[name] for rows in held]) for name in held[0]}
            yield np.column_stack([joined[name] for name in names]), joined["log_prob"]
            held = []


def _log10(natural: Array) -> pa.Array:
    return pa.array((natural / np.log(10)).astype(np.float32)).cast(pa.string())


def _lines(words: pa.Array, ngrams: Array, log_probs: Array, backoffs: Array | None) -> pa.Buffer:
    text = pc.binary_join_element_wise(*(words.take(column) for column in ngrams.T), " ")
    fields = [_log10(log_probs), text, *([] if backoffs is None else [_log10(backoffs)])]
    lines = pc.binary_join_element_wise(pc.binary_join_element_wise(*fields, "\t"), "", "\n")
    return pc.binary_join(pa.ListArray.from_arrays([0, len(lines)], lines), "")[0].as_buffer()


def write_arpa(model: NgramModel, path: Path) -> list[int]:
    """Return the number of entries of each order."""
    if not model.smoothed:
        raise UserError(
            "ARPA describes models that back off, and an mle model does not. "
            "Set ngram.smoothing to kneser_ney and run `dvc repro`."
        )
    tokenizer = model.tokenizer
    begin, unknown = tokenizer.size, tokenizer.size + 1  # words that ARPA has and we do not
    names = [word(tokenizer, i) if real else "" for i, real in enumerate(tokenizer.exists.tolist())]
    words = pa.array([*names, "<s>", "<unk>"])
    extra = np.array([begin, unknown][: 1 + (tokenizer.unknown is None)])
    sizes = [int(tokenizer.exists.sum()) + len(extra)]
    sizes += [entry.ngrams for entry in model.facts.orders[1:]]
    sizes += [0] * (model.n == 1)  # KenLM reads no file without a bigram section

    with path.open("wb") as file, progress(None, "Writing", total=sum(sizes)) as bar:
        header = "".join(f"ngram {order}={size}\n" for order, size in enumerate(sizes, 1))
        file.write(f"\\data\\\n{header}".encode())
        for order in range(1, len(sizes) + 1):
            file.write(f"\n\\{order}-grams:\n".encode())
            for ngrams, log_probs in _batches(model, order) if order <= model.n else ():
                backoffs = model.log_backoffs(ngrams) if order < model.n else None
                if order == 1:
                    ngrams = np.concatenate([ngrams, extra[:, None]])
                    log_probs = np.append(log_probs, np.full(len(extra), NEVER * np.log(10)))
                    if backoffs is not None:  # end-of-text as a context is <s>
                        ends = np.flatnonzero(ngrams[:, 0] == tokenizer.eot)[0]
                        backoffs = np.append(backoffs, [backoffs[ends], 0][: len(extra)])
                else:
                    ngrams[ngrams[:, 0] == tokenizer.eot, 0] = begin
                if backoffs is not None:
                    backoffs[ngrams[:, -1] == tokenizer.eot] = 0
                for start in range(0, len(ngrams), 1 << 18):
                    rows = slice(start, start + (1 << 18))
                    weights = None if backoffs is None else backoffs[rows]
                    file.write(_lines(words, ngrams[rows], log_probs[rows], weights))
                bar.update(len(ngrams))
        file.write(b"\n\\end\\\n")
    return sizes
