"""A text as tokens, and the most frequent tokens of a corpus."""

from nextgram.runtime.errors import UserError
from nextgram.storage.arrays import Array
from nextgram.storage.stamps import Record
from nextgram.tokens.tokenizer import Tokenizer
from nextgram.tokens.vocab import by_count


class TokenList(Record):
    """Ids, and how each is spelt."""

    ids: list[int]
    tokens: list[str]


class FrequentToken(Record):
    """A token and its count in train."""

    id: int
    token: str
    count: int


def token_list(tokenizer: Tokenizer, ids: list[int]) -> TokenList:
    """Spell each id."""
    return TokenList(ids=ids, tokens=[tokenizer.label(token) for token in ids])


def frequent_tokens(tokenizer: Tokenizer, counts: Array, limit: int) -> list[FrequentToken]:
    """The most frequent tokens, given each id's count."""
    return [
        FrequentToken(id=token, token=tokenizer.label(token), count=int(counts[token]))
        for token in by_count(counts)[:limit].tolist()
    ]


def phrase_forms(tokenizer: Tokenizer, text: str) -> list[list[int]]:
    """The ids of a text in mid-sentence and as it stands.

    Most tokenizers glue a space to the word after it, so those differ, and a reader means both.
    """
    text = tokenizer.clean(text)
    if not text.strip():
        raise UserError("There is nothing to look for.", "Give a word or a phrase.")
    bare, spaced = tokenizer.encode(text), tokenizer.encode(f" {text}")
    return [bare] if text[0].isspace() or spaced[-len(bare) :] == bare else [spaced, bare]
