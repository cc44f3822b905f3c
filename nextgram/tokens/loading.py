"""Reading a corpus's tokenizer back from its file."""

from pathlib import Path

from nextgram.storage import parquet
from nextgram.storage.stamps import Lineage, Stamp
from nextgram.tokens.byte_pairs import BytePairTokenizer, ByteTokenizer
from nextgram.tokens.tokenizer import Tokenizer, TokenizerFacts
from nextgram.tokens.words import WordTokenizer


def read_lineage(path: Path) -> Lineage:
    """The lineage of a tokenizer's file, without reading its tokens."""
    return parquet.read_facts(path, Stamp("tokenizer", None), Lineage)


def load_tokenizer(path: Path) -> Tokenizer:
    """Read a corpus's tokenizer. Its lineage is what the corpus's other artifacts must have."""
    lineage = read_lineage(path)
    stamp = Stamp("tokenizer", lineage)
    facts = parquet.read_facts(path, stamp, TokenizerFacts)
    tokens = parquet.read_table(path, stamp, ["bytes"])["bytes"].to_pylist()
    settings = {
        "tokenize.tokenizer": facts.name,
        "tokenize.prefix_space": facts.style.prefix_space,
        "clean.lowercase": facts.style.lowercase,
        **facts.settings,
    }
    kinds = {"word": WordTokenizer, "whitespace": WordTokenizer, "byte": ByteTokenizer}
    kind = kinds.get(facts.name, BytePairTokenizer)
    if kind is WordTokenizer:  # a file that names no limit was made without one
        settings.setdefault("vocab.max_size", None)
    return kind(
        facts.name,
        tokens,
        facts.eot,
        facts.style,
        facts.pattern,
        lineage,
        settings,
        facts.source_hash,
    )
