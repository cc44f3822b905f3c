"""Making a corpus's tokenizer. Whatever is learned comes from the train split alone."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from nextgram.corpus.text import CleanText
from nextgram.tokens.byte_pairs import BytePairTokenizer, ByteTokenizer
from nextgram.tokens.encode import spaced
from nextgram.tokens.params import TokenizeParams, VocabParams
from nextgram.tokens.published import GPT2_PATTERN, read_published
from nextgram.tokens.tokenizer import CORPUS_UNKNOWN, END_OF_TEXT, UNKNOWN, Style, Tokenizer
from nextgram.tokens.words import WordTokenizer, split_words

Batches = Iterable[list[str]]

BPE_CHUNK = 10_000  # characters; one endless word would stall or crash the trainer


def byte_tokenizer(style: Style) -> Tokenizer:
    """The 256 bytes, then end-of-text."""
    tokens = [*(bytes([byte]) for byte in range(256)), END_OF_TEXT.encode()]
    return ByteTokenizer("byte", tokens, 256, style)


def learn_words(name: str, batches: Batches, vocab: VocabParams, style: Style) -> Tokenizer:
    """The `max_size` most frequent of the words that occur `min_count` times or more.

    Of words that are as frequent, the first in sorted order are kept. A text's own <unk> is the
    unknown word.
    """

    def merged(tables: list[pa.Table]) -> pa.Table:
        sums = pa.concat_tables(tables).group_by("values").aggregate([("counts", "sum")])
        return pa.table({"values": sums["values"], "counts": sums["counts_sum"]})

    tables: list[pa.Table] = []
    for rows in batches:
        tables.append(pa.Table.from_struct_array(split_words(rows, name)[0].value_counts()))
        if len(tables) > 32:
            tables = [merged(tables)]
    counts = merged(tables).sort_by([("counts", "descending"), ("values", "ascending")])
    often = counts["values"].filter(counts["counts"].to_numpy() >= vocab.min_count)
    kept = often.filter(pc.not_equal(often, CORPUS_UNKNOWN))[: vocab.max_size]
    words = kept.sort().cast(pa.binary()).to_pylist()
    tokens = [*words, END_OF_TEXT.encode(), UNKNOWN.encode()]
    limited = vocab.min_count > 1 or vocab.max_size is not None
    return WordTokenizer(name, tokens, len(words), style, lacks_rare_words=limited)


def learn_bpe(batches: Batches, size: int, style: Style) -> Tokenizer:
    """Merge the most frequent pair of tokens until there are `size`, end-of-text included."""
    import rustbpe

    trainer = rustbpe.Tokenizer()
    texts = (
        row[start : start + BPE_CHUNK]
        for rows in batches
        for row in rows
        for start in range(0, len(row), BPE_CHUNK)
    )
    trainer.train_from_iterator(texts, size - 1, pattern=GPT2_PATTERN)
    ranked = sorted(trainer.get_mergeable_ranks(), key=lambda entry: entry[1])
    tokens = list(dict.fromkeys(bytes(token) for token, _ in ranked))
    return BytePairTokenizer(
        "bpe", [*tokens, END_OF_TEXT.encode()], len(tokens), style, GPT2_PATTERN
    )


def make_tokenizer(
    params: TokenizeParams,
    vocab: VocabParams,
    text: CleanText,
    published: Path | None = None,
    document: str | None = None,
) -> Tokenizer:
    """The tokenizer for a cleaned text. `published` is a folder that may have its download.

    `document` says what the documents are, where the text itself does not know.
    """
    summary = text.summary
    style = Style(
        document or summary.document, summary.lowercase, params.prefix_space, summary.join_lines
    )
    train = (spaced(rows, style) for rows in text.read_split("train", ["text", "first"]))
    match params.tokenizer:
        case "byte":
            tokenizer = byte_tokenizer(style)
        case "word" | "whitespace":
            tokenizer = learn_words(params.tokenizer, train, vocab, style)
        case "bpe":
            tokenizer = learn_bpe(train, params.vocab_size, style)
        case _:
            tokenizer = read_published(params.tokenizer, published, style)
    return replace(tokenizer, lineage=text.lineage.with_tokenizer(tokenizer.fingerprint))
