"""Tokenizers: text to ids and back.

Every vocabulary has one end-of-text token. It ends each document, and as a context it means that a
new document begins. In a corpus or a prompt, the characters of its name are ordinary text.
"""

import codecs
import hashlib
import json
import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from nextgram.corpus.normalize import normalize, unwrap
from nextgram.runtime.errors import UserError
from nextgram.storage import parquet
from nextgram.storage.arrays import Array
from nextgram.storage.settings import Settings
from nextgram.storage.stamps import Lineage, Record, Stamp

if TYPE_CHECKING:
    import tiktoken

END_OF_TEXT = "<|endoftext|>"
UNKNOWN = "<|unk|>"
CORPUS_UNKNOWN = "<unk>"  # how corpora such as Penn Treebank write the unknown word
SURROGATE = re.compile("[\ud800-\udfff]")
PUNCTUATION = ",.:;?_!\"()'"


@dataclass(frozen=True)
class Style:
    """How a corpus was read, so that prompts can be read the same way."""

    document: str = "file"
    lowercase: bool = False
    prefix_space: bool = False
    join_lines: bool = True  # of a paragraph

    def spaced(self, rows: Iterable[tuple[str, bool]]) -> list[str]:
        """The texts to encode, for rows that each say whether they begin a document."""
        return [f" {text}" if first and self.prefix_space else text for text, first in rows]


class TokenizerFacts(Record):
    """What a tokenizer's file holds besides the tokens."""

    name: str
    eot: int
    pattern: str | None
    style: Style
    settings: Settings = {}
    source_hash: str | None = None


@dataclass(frozen=True, eq=False, repr=False)
class Tokenizer(ABC):
    """A vocabulary, and the rule that cuts text into its tokens."""

    name: str
    tokens: Sequence[bytes | None]  # by id; None where the numbering has a gap
    eot: int
    style: Style = Style()
    pattern: str | None = None  # what byte-pair encoding splits text with first
    lineage: Lineage = field(default_factory=Lineage)  # which every later artifact takes over
    settings: Settings = field(default_factory=dict)  # the params that made it and its text
    source_hash: str | None = None  # of the source that the text was cleaned from

    @property
    def size(self) -> int:
        """One more than the largest id."""
        return len(self.tokens)

    @property
    def unknown(self) -> int | None:
        """The id that stands for every word outside the vocabulary, if text can be lost so."""
        return None

    @property
    def dtype(self) -> type[np.uint16 | np.uint32]:
        """The smallest type that holds every id."""
        return np.uint16 if self.size <= 1 << 16 else np.uint32

    @cached_property
    def lengths(self) -> Array:
        """Each id's length in bytes, which is 0 in a gap."""
        return np.array([len(token or b"") for token in self.tokens])

    @cached_property
    def exists(self) -> Array:
        """For each id, whether a token has it."""
        return self.lengths > 0

    @cached_property
    def fingerprint(self) -> str:
        """A name that two tokenizers share only if they give every text the same ids."""
        style = asdict(self.style)
        del style["join_lines"]  # which changes the text that is encoded, and not its ids
        digest = hashlib.sha256(json.dumps([self.eot, self.pattern, style]).encode())
        digest.update(self.lengths.astype("<i8").tobytes() + b"".join(filter(None, self.tokens)))
        return f"{self.name}-{digest.hexdigest()[:12]}"

    @abstractmethod
    def encode_rows(self, rows: Sequence[str]) -> tuple[Array, Array]:
        """The ids of all rows in one array, and how many belong to each row."""

    @abstractmethod
    def spell(self, ids: Iterable[int]) -> list[str]:
        """What each token adds to the text."""

    def unknown_words(self, text: str) -> list[str]:
        """The words of a text that the vocabulary lacks."""
        return []

    def encode(self, text: str, allow_marker: bool = False, strict: bool = False) -> list[int]:
        """`allow_marker` reads <|endoftext|> as the token; `strict` refuses unknown words."""
        if surrogate := SURROGATE.search(text):
            raise UserError(
                f"The text holds {surrogate[0]!a} at character {surrogate.start()}, which is half "
                "of a surrogate pair and no character.",
                'Take it out, as text.encode(errors="ignore").decode() does.',
            )
        rows = text.split(END_OF_TEXT) if allow_marker else [text]
        if strict and (words := self.unknown_words(" ".join(rows))):
            raise UserError(
                f"{words[0]!r} is not in the vocabulary.", f"Without strict it becomes {UNKNOWN}."
            )
        ids, lengths = self.encode_rows(rows)
        marked: list[int] = np.insert(ids, np.cumsum(lengths)[:-1], self.eot).tolist()
        return marked

    def decode(self, ids: Iterable[int]) -> str:
        """The text that the ids stand for."""
        return "".join(self.spell(ids))

    def bytes_of(self, token_id: int) -> bytes:
        """One token's bytes."""
        if not 0 <= token_id < self.size or not (token := self.tokens[token_id]):
            raise UserError(
                f"{self.name} has no token with id {token_id}.", "`load.vocab` lists the ids."
            )
        return token

    def label(self, token_id: int) -> str:
        """One token alone. Bytes that are only part of a character show as \\xNN."""
        return self.bytes_of(token_id).decode(errors="backslashreplace")

    def clean(self, prompt: str) -> str:
        """A prompt as the corpus would have it. Spaces at its ends are the user's to keep."""
        # Bytes of a command line that the locale could not read are taken as UTF-8.
        with suppress(UnicodeEncodeError):  # `encode` names any other surrogate
            prompt = prompt.encode(errors="surrogateescape").decode(errors="replace")
        prompt = normalize(prompt, self.style.lowercase)
        if self.style.document == "paragraph" and self.style.join_lines:
            return unwrap(prompt)
        return prompt

    def context(self, prompt: str) -> Array:
        """The ids of a document that begins with the prompt, after the begin-of-text context."""
        (text,) = self.style.spaced([(self.clean(prompt), bool(prompt))])
        return np.array([self.eot, *self.encode(text)])

    def save(self, path: Path) -> None:
        """Write the file that `load_tokenizer` reads."""
        facts = TokenizerFacts(
            name=self.name,
            eot=self.eot,
            pattern=self.pattern,
            style=self.style,
            settings=self.settings,
            source_hash=self.source_hash,
        )
        table = pa.table({"id": np.arange(self.size), "bytes": pa.array(self.tokens, pa.binary())})
        stamp = Stamp("tokenizer", self.lineage)
        parquet.write_table(path, table, stamp, facts, use_dictionary=False)


class ByteTokenizer(Tokenizer):
    """One token for each byte of UTF-8."""

    def encode_rows(self, rows: Sequence[str]) -> tuple[Array, Array]:
        encoded = [row.encode() for row in rows]
        ids = np.frombuffer(b"".join(encoded), np.uint8).astype(np.uint32)
        return ids, np.array([len(row) for row in encoded])

    def spell(self, ids: Iterable[int]) -> list[str]:
        """A character that spans tokens goes to the last of them."""
        decoder = codecs.getincrementaldecoder("utf-8")("replace")
        texts = [decoder.decode(self.bytes_of(token_id)) for token_id in ids]
        if texts:
            texts[-1] += decoder.decode(b"", final=True)
        return texts


class BytePairTokenizer(ByteTokenizer):
    """Bytes, merged pair by pair into longer tokens, lowest id first."""

    # One call on rows joined by a token of their own is far quicker than a call for each row.
    JOINT = "\0"

    @cached_property
    def _encoding(self) -> "tiktoken.Encoding":
        import tiktoken

        assert self.pattern is not None
        # From end-of-text on, ids belong to special tokens, which no text is merged into.
        ranks = {token: rank for rank, token in enumerate(self.tokens[: self.eot]) if token}
        return tiktoken.Encoding(
            self.name,
            pat_str=self.pattern,
            mergeable_ranks=ranks,
            special_tokens={self.JOINT: self.size},
        )

    def _encode(self, text: str, joints: set[str]) -> Array:
        try:
            return self._encoding.encode_to_numpy(
                text, allowed_special=joints, disallowed_special=()
            )
        except ValueError:
            raise UserError(
                "The text has a run of about a million spaces or other like characters, which "
                f"{self.name} cannot take.",
                "Shorten the run, or set tokenize.tokenizer to byte.",
            ) from None

    def encode_rows(self, rows: Sequence[str]) -> tuple[Array, Array]:
        if len(rows) == 1 or any(self.JOINT in row for row in rows):
            encoded = [self._encode(row, set()) for row in rows]
            return np.concatenate(encoded), np.array([len(ids) for ids in encoded])
        ids = self._encode(self.JOINT.join(rows), {self.JOINT})
        joints = ids == self.size
        return ids[~joints], np.diff(np.flatnonzero(joints), prepend=-1, append=len(ids)) - 1


def split_words(rows: Sequence[str] | pa.Array, name: str) -> tuple[pa.Array, Array]:
    """The words of all rows, and the row that each comes from."""
    import pyarrow.compute as pc

    texts = pa.array(rows, pa.string())
    if name == "word":
        texts = pc.replace_substring_regex(texts, f"([{PUNCTUATION}]|--)", r" \1 ")
    lists = pc.utf8_split_whitespace(texts)
    words = lists.flatten()
    real = pc.not_equal(words, "")
    return words.filter(real), pc.list_parent_indices(lists).filter(real).to_numpy()


class WordTokenizer(Tokenizer):
    """The sorted words of the training text, then end-of-text, then the unknown word."""

    @property
    def unknown(self) -> int:
        return self.eot + 1

    @cached_property
    def _words(self) -> pa.Array:
        return pa.array(self.tokens[: self.eot], pa.binary()).cast(pa.string())

    def _look_up(self, words: pa.Array) -> Array:
        import pyarrow.compute as pc

        return np.asarray(pc.index_in(words, self._words).fill_null(self.unknown), np.uint32)

    def encode_rows(self, rows: Sequence[str]) -> tuple[Array, Array]:
        words, row = split_words(rows, self.name)
        return self._look_up(words), np.bincount(row, minlength=len(rows))

    def unknown_words(self, text: str) -> list[str]:
        words, _ = split_words([text], self.name)
        lacking = words.filter(self._look_up(words) == self.unknown).unique().to_pylist()
        return [word for word in lacking if word != CORPUS_UNKNOWN]

    def spell(self, ids: Iterable[int]) -> list[str]:
        tight = set(PUNCTUATION) if self.name == "word" else set()
        words = enumerate(map(self.label, ids))
        return [word if place == 0 or word in tight else f" {word}" for place, word in words]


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
