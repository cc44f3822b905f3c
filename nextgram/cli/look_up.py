"""tokens, find and neighbors: the commands that look a text up."""

import numpy as np
from rich.columns import Columns
from rich.text import Text

from nextgram.storage.arrays import Array
from nextgram.storage.artifact import Json
from nextgram.runtime.errors import UserError
from nextgram.cli.output import Answer, bar, chips, place, plain, table
from nextgram.models.catalog import Models
from nextgram.views.neighbors import nearest
from nextgram.phrases.index import PhraseIndex
from nextgram.generation.samples import note_unknown_words
from nextgram.storage.tensor_files import read_arrays
from nextgram.tokens.tokenizer import Tokenizer
from nextgram.tokens.vocab import read_counts

AROUND = 8  # tokens shown on each side of a phrase


def tokens(models: Models, text: str) -> Answer:
    tokenizer = models.tokenizer
    note_unknown_words(tokenizer, text)
    ids = tokenizer.context(text)[1:].tolist()
    labels = [tokenizer.label(token) for token in ids]
    cells = [
        Text.assemble(chips([label], first), "\n", (str(token), "dim"))
        for first, (label, token) in enumerate(zip(labels, ids, strict=True))
    ]
    about = f"{models.corpus.name}, {tokenizer.name}, {len(ids):,} tokens"
    return Answer({"ids": ids, "tokens": labels}, [Columns(cells)], about)


def _forms(tokenizer: Tokenizer, text: str) -> list[list[int]]:
    """The ids of a text in mid-sentence and as it stands. Most tokenizers glue a space to the word
    after it, so those differ, and a reader means both."""
    text = tokenizer.clean(text)
    if not text.strip():
        raise UserError("There is nothing to look for. Give a word or a phrase.")
    bare, spaced = tokenizer.encode(text), tokenizer.encode(f" {text}")
    return [bare] if text[0].isspace() or spaced[-len(bare) :] == bare else [spaced, bare]


def _excerpt(index: PhraseIndex, position: int, length: int) -> tuple[str, str, str]:
    start = max(0, position - AROUND)
    ids = index.tokens()[start : position + length + AROUND]
    ends = np.flatnonzero(ids == index.tokenizer.eot)
    first = max(ends[ends < position - start], default=-1) + 1
    last = min(ends[ends > position - start], default=len(ids))
    pieces, at = index.tokenizer.spell(ids[first:last].tolist()), position - start - first
    before, match, after = map("".join, (pieces[:at], pieces[at:][:length], pieces[at + length :]))
    return before.lstrip("\ufffd"), match, after.rstrip("\ufffd")  # characters that were cut in two


def find(models: Models, phrase: str, limit: int) -> Answer:
    tokenizer = models.tokenizer
    index = PhraseIndex(models.corpus.index, tokenizer)
    forms, count, found = _forms(tokenizer, phrase), 0, []
    words = tokenizer.unknown_words(tokenizer.clean(phrase))
    if words and index.find(tokenizer.encode(words[0]), 1)[0]:
        raise UserError(
            f"{words[0]!r} is not in the vocabulary, and the index cannot tell rare words apart. "
            "Set vocab.min_count to 1 and run `dvc repro` to search for them."
        )
    for ids in forms:
        times, positions = index.find(ids, limit)
        count += times
        found += [(position, len(ids)) for position in positions]
    places, rows = [], []
    for position, length in sorted(found)[:limit]:
        parts = _excerpt(index, position, length)
        places.append({**index.place(position), "position": position, "text": "".join(parts)})
        before, match, after = (part.replace("\n", "↵") for part in parts)
        line = Text.assemble(plain(before), plain(match, "bold yellow"), plain(after))
        rows.append([place(places[-1]), line])
    headline = plain(f"{count:,} time{'s' * (count != 1)} in the training text")
    view = (headline, table(["place", "text"], rows)) if rows else (headline,)
    return Answer({"count": count, "ids": forms, "places": places}, view, models.corpus.name)


def trained_table(models: Models, name: str | None) -> tuple[Array, Array]:
    """A network's token vectors, and each token's count in train."""
    path = models.trained_embeddings(name)
    vectors = read_arrays(path, "embeddings", models.tokenizer.fingerprint)["token"]
    return vectors, read_counts(models.corpus.vocab, models.tokenizer)


def neighbors(models: Models, name: str | None, word: str, limit: int) -> Answer:
    tokenizer = models.tokenizer
    vectors, counts = trained_table(models, name)
    forms = _forms(tokenizer, word)
    learned = [
        ids[0] for ids in forms if len(ids) == 1 and ids[0] != tokenizer.unknown and counts[ids[0]]
    ]
    if not learned:
        pieces = chips(map(tokenizer.label, forms[0])).plain
        why = (
            f"is {len(forms[0])} tokens, {pieces}"
            if len(forms[0]) > 1
            else "is not in the training text"
        )
        raise UserError(
            f"{word!r} {why}, so it has no embedding of its own. Choose a token that "
            "`nextgram show vocab` lists."
        )
    token = max(learned, key=lambda each: counts[each])
    found: list[Json] = [
        {
            "token": tokenizer.label(near),
            "id": near,
            "similarity": cosine,
            "count": int(counts[near]),
        }
        for near, cosine in nearest(vectors, np.flatnonzero(counts), token, limit)
    ]
    rows = (
        [
            chips([each["token"]]),
            f"{each['similarity']:.2f}",
            bar(each["similarity"]),
            f"{each['count']:,}",
        ]
        for each in found
    )
    about = (
        f"{models.corpus.name}, {name or models.networks[0]}, nearest to {tokenizer.label(token)!r}"
    )
    return Answer(found, [table(["token", ">cosine", "", ">count"], rows)], about)
