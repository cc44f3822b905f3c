"""tokens, find and neighbors: the commands that look a text up."""

from rich.columns import Columns
from rich.console import RenderableType
from rich.text import Text

from nextgram.cli.output import Answer, bar, chips, place, plain, table
from nextgram.cli.subject import Subject
from nextgram.generation.prompts import note_unknown_words
from nextgram.phrases.index import PhraseIndex
from nextgram.views.embeddings import trained_space
from nextgram.views.phrase import occurrences
from nextgram.views.tokens import token_list


def tokens(subject: Subject, text: str) -> Answer:
    """A text's tokens above their ids."""
    tokenizer = subject.models.tokenizer
    note_unknown_words(tokenizer, text)
    found = token_list(tokenizer, tokenizer.context(text)[1:].tolist())
    cells = [
        Text.assemble(chips([label], shade), "\n", (str(token), "dim"))
        for shade, (label, token) in enumerate(zip(found.tokens, found.ids, strict=True))
    ]
    return subject.answer(found, [Columns(cells)], f"{len(found.ids):,} of them")


def find(subject: Subject, phrase: str, limit: int) -> Answer:
    """A phrase's count in train, and its first places."""
    models = subject.models
    found = occurrences(PhraseIndex(models.corpus.index, models.tokenizer), phrase, limit)
    rows = []
    for each in found.places:
        text, (start, stop) = each.text.replace("\n", "↵"), each.match
        match = plain(text[start:stop], "bold yellow")
        rows.append([place(each), Text.assemble(plain(text[:start]), match, plain(text[stop:]))])
    times = "1 time" if found.count == 1 else f"{found.count:,} times"
    view: list[RenderableType] = [plain(f"{times} in the training text")]
    if rows:
        view.append(table(["place", "text"], rows))
    if found.spelling:
        view.append(plain(f"It does occur with this spelling: {found.spelling}"))
    return subject.answer(found, view, "train split")


def neighbors(subject: Subject, name: str | None, word: str, limit: int) -> Answer:
    """The tokens whose trained vectors are nearest to a word's."""
    models = subject.models
    name = models.network_name(name)
    space = trained_space(models, name)
    found = space.nearest(space.token_of(word), limit)
    rows = (
        [chips([each.token]), f"{each.similarity:.2f}", bar(each.similarity), f"{each.count:,}"]
        for each in found.neighbors
    )
    view = [table(["token", ">cosine", "", ">count"], rows)]
    about = f"{name}, nearest to {found.token!r}"
    return subject.answer(found.neighbors, view, about, models.config(name).settings(name))
