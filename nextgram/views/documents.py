"""A corpus's size, and its first documents."""

from nextgram.corpus.text import SCHEMA, CleanText
from nextgram.phrases.index import Location
from nextgram.storage.stamps import Record


class Document(Location):
    """The start of a document, and where it comes from."""

    split: str
    text: str


class Size(Record):
    """How much text a split has."""

    documents: int
    bytes: int


class CorpusView(Record):
    """What the clean stage made of a source."""

    splits: dict[str, Size]
    dropped: dict[str, int]
    documents: list[Document]


def corpus_view(text: CleanText, split: str, limit: int) -> CorpusView:
    """The sizes of all splits, and the first documents of one."""
    documents: list[Document] = []
    for part in text.read_split(split, SCHEMA.names):
        firsts = part.filter(part["first"]).slice(0, limit - len(documents))
        documents += map(Document.model_validate, firsts.to_pylist())
        if len(documents) == limit:
            break
    splits = {
        name: Size(documents=size.documents, bytes=size.bytes)
        for name, size in text.summary.splits.items()
    }
    return CorpusView(splits=splits, dropped=text.summary.dropped, documents=documents)
