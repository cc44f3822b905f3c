"""Tokenizers: text to ids and back.

Every vocabulary has one end-of-text token. It ends each document, and as a context it means that a
new document begins. In a corpus or a prompt, the characters of its name are ordinary text.
"""

import codecs
import hashlib
import json
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from nextgram.storage import artifact
from nextgram.storage.arrays import Array
from nextgram.runtime.errors import UserError
from nextgram.corpus.normalize import normalize, unwrap

if TYPE_CHECKING:
    import tiktoken

END_OF_TEXT = "<|endoftext|>"
UNKNOWN = "<|unk|>"
PUNCTUATION = ",.:;?_!\"()'"


@dataclass(frozen=True)
class Style:
    """How a corpus was read, so that prompts can be read the same way."""

    document: str = "file"
    lowercase: bool = False
    prefix_space: bool = False

    def spaced(self, rows: Iterable[tuple[str, bool]]) -> list[str]:
        """The texts to encode, for rows that each say whether they begin a document."""
        return [f" {text}" if first and self.prefix_space else text for text, first in rows]


@dataclass(frozen=True, eq=False, repr=False)
class Tokenizer(ABC):
    name: str
    tokens: Sequence[bytes | None]  # by id; None where the numbering has a gap
    eot: int
    style: Style = Style()
    pattern: str | None = None  # what byte-pair encoding splits text with first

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
        return np.uint16 if self.size <= 1 << 16 else np.uint32

    @cached_property
    def lengths(self) -> Array:
        """Each id's length in bytes, which is 0 in a gap."""
        return np.array([len(token or b"") for token in self.tokens])

    @cached_property
    def exists(self) -> Array:
        return self.lengths > 0

    @cached_property
    def fingerprint(self) -> str:
        digest = hashlib.sha256(json.dumps([self.eot, self.pattern, asdict(self.style)]).encode())
        digest.update(self.lengths.astype("<i8").tobytes() + b"".join(filter(None, self.tokens)))
        return f"{self.name}-{digest.hexdigest()[:12]}"

    @abstractmethod
    def encode_rows(self, rows: Sequence[str]) -> tuple[Array, Array]:
        """The ids of all rows in one array, and how many belong to each row."""

    @abstractmethod
    def spell(self, ids: Iterable[int]) -> list[str]:
        """What each token adds to the text."""

    def unknown_words(self, text: str) -> list[str]:
        return []

    def encode(self, text: str, allow_marker: bool = False, strict: bool = False) -> list[int]:
        """`allow_marker` reads <|endoftext|> as the token; `strict` refuses unknown words."""
        rows = text.split(END_OF_TEXT) if allow_marker else [text]
        if strict and (words := self.unknown_words(" ".join(rows))):
            raise UserError(
                f"{words[0]!r} is not in the vocabulary. Without strict it becomes {UNKNOWN}."
            )
        ids, lengths = self.encode_rows(rows)
        marked: list[int] = np.insert(ids, np.cumsum(lengths)[:-1], self.eot).tolist()
        return marked

    def decode(self, ids: Iterable[int]) -> str:
        return "".join(self.spell(ids))

    def bytes_of(self, token_id: int) -> bytes:
        if not 0 <= token_id < self.size or not (token := self.tokens[token_id]):
            raise UserError(f"{self.name} has no token with id {token_id}.")
        return token

    def label(self, token_id: int) -> str:
        """One token alone. Bytes that are only part of a character show as \\xNN."""
        return self.bytes_of(token_id).decode(errors="backslashreplace")

    def clean(self, prompt: str) -> str:
        """A prompt as the corpus would have it. Spaces at its ends are the user's to keep."""
        # Bytes of a command line that the locale could not read are taken as UTF-8.
        prompt = prompt.encode(errors="surrogateescape").decode(errors="replace")
        prompt = normalize(prompt, self.style.lowercase)
        return unwrap(prompt) if self.style.document == "paragraph" else prompt

    def context(self, prompt: str) -> Array:
        """The ids of a document that begins with the prompt, after the begin-of-text context."""
        (text,) = self.style.spaced([(self.clean(prompt), bool(prompt))])
        return np.array([self.eot, *self.encode(text)])

    def save(self, path: Path) -> None:
        mark = artifact.stamp(
            "tokenizer",
            self.fingerprint,
            name=self.name,
            eot=self.eot,
            pattern=self.pattern,
            style=asdict(self.style),
        )
        table = pa.table({"id": np.arange(self.size), "bytes": pa.array(self.tokens, pa.binary())})
        artifact.write_table(path, table, mark, use_dictionary=False)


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
                f"The text has a run of about a million spaces or other like characters, which "
                f"{self.name} cannot take. Shorten the run, or set tokenize.tokenizer to byte."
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
        return list(words.filter(self._look_up(words) == self.unknown).unique().to_pylist())

    def spell(self, ids: Iterable[int]) -> list[str]:
        tight = set(PUNCTUATION) if self.name == "word" else set()
        words = enumerate(map(self.label, ids))
        return [word if place == 0 or word in tight else f" {word}" for place, word in words]


def load_tokenizer(path: Path) -> Tokenizer:
    table, mark = artifact.read_table(path, "tokenizer", None, ["bytes"])
    kinds = {"word": WordTokenizer, "whitespace": WordTokenizer, "byte": ByteTokenizer}
    tokenizer: Tokenizer = kinds.get(mark["name"], BytePairTokenizer)(
        mark["name"],
        table["bytes"].to_pylist(),
        mark["eot"],
        Style(**mark["style"]),
        mark["pattern"],
    )
    return tokenizer
