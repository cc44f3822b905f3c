"""A text as tokens, and the most frequent tokens of a corpus."""

import re
from collections.abc import Sequence

from nextgram.runtime.errors import UserError
from nextgram.storage.arrays import Array
from nextgram.storage.stamps import Record
from nextgram.tokens.tokenizer import Tokenizer
from nextgram.tokens.vocab import by_count


class TokenList(Record):
    """Ids, and the text of each."""

    ids: list[int]
    tokens: list[str]


class TokenizedText(TokenList):
    """A text as one tokenizer cuts it."""

    tokenizer: str
    vocabulary: int  # how many tokens the tokenizer has
    text: str  # what the ids decode to; a word tokenizer loses spacing and unknown words
    unknown: list[str]  # the words that the vocabulary lacks


class FrequentToken(Record):
    """A token and its count in train."""

    id: int
    token: str
    count: int


def token_list(tokenizer: Tokenizer, ids: list[int]) -> TokenList:
    """Decode each id."""
    return TokenList(ids=ids, tokens=[tokenizer.label(token) for token in ids])


def parse_ids(listed: str) -> list[int]:
    """Ids as a user types them: apart by spaces or commas, and perhaps in brackets."""
    words = re.findall(r"[^\s,\[\]]+", listed)
    for word in words:
        if not re.fullmatch(r"-?[0-9]{1,18}", word):
            raise UserError(f"{word!r:.60} is not an id.", "Give whole numbers, as in 40,367,2885.")
    return list(map(int, words))


def check_ids(tokenizer: Tokenizer, ids: Sequence[int]) -> None:
    """Refuse an id that no token has."""
    for token in ids:
        if not 0 <= token < tokenizer.size or not tokenizer.exists[token]:
            gaps = "" if tokenizer.exists.all() else ", with a few gaps"
            raise UserError(
                f"{tokenizer.name} has no token with id {token}.",
                f"Its ids run from 0 to {tokenizer.size - 1}{gaps}.",
            )


def decoded(tokenizer: Tokenizer, ids: list[int], unknown: Sequence[str] = ()) -> TokenizedText:
    """From ids back to text."""
    check_ids(tokenizer, ids)
    return TokenizedText(
        ids=ids,
        tokens=[tokenizer.label(token) for token in ids],
        tokenizer=tokenizer.name,
        vocabulary=int(tokenizer.exists.sum()),
        text=tokenizer.decode(ids),
        unknown=list(unknown),
    )


def tokenized(tokenizer: Tokenizer, text: str) -> TokenizedText:
    """From text to ids. The text is cleaned as the corpus was."""
    ids = tokenizer.context(text)[1:].tolist()
    return decoded(tokenizer, ids, tokenizer.unknown_words(tokenizer.clean(text)))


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


def next_word_ids(tokenizer: Tokenizer, prompt: str, word: str) -> list[int]:
    """The ids of a word that follows a prompt: "cat" after "the" gets a space, and "," does not."""
    forms = phrase_forms(tokenizer, word)
    spaced, bare = forms[0], forms[-1]
    if not prompt:
        return spaced if tokenizer.style.prefix_space else bare
    return spaced if word[0].isalnum() and not prompt[-1].isspace() else bare
