"""A text as the survey leaves it: its files, how to read them, and what to tell the user."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from nextgram.corpus import documents
from nextgram.corpus.file import File
from nextgram.corpus.params import CleanParams, CorpusParams
from nextgram.corpus.shape import Hint
from nextgram.corpus.tally import Tally
from nextgram.runtime.errors import Setting, UserError
from nextgram.runtime.progress import progress
from nextgram.storage.settings import Settings
from nextgram.storage.splits import SPLITS

SHOWN_DOCUMENTS = 3


@dataclass
class Source:
    """The files of a text, and how to read them."""

    shown: str  # what messages call it
    settings: Settings  # those that were given or chosen
    files: list[File] = field(default_factory=list)
    tally: Tally = field(default_factory=Tally)
    title: str | None = None  # what it was taken for, if the settings were chosen
    removed: str | None = None  # an example of what `strip` takes out
    hints: list[Hint] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)

    @property
    def corpus(self) -> CorpusParams:
        """The settings so far, checked."""
        return CorpusParams.of_options(self.shown, self.settings)

    @property
    def own_split(self) -> bool:
        """Whether the names of its files, or a field, say which split a document is for."""
        return bool(self.corpus.split_field) or any(file.split for file in self.files)

    def documents(self, clean: CleanParams, tally: Tally) -> Iterator[tuple[str, str]]:
        """Each whole document with its split, which is train if the text has none of its own."""
        parts: list[str] = []
        split = "train"
        for _, row_split, row in documents.read_all(self.files, self.corpus, clean, tally):
            if row.first and parts:
                yield split, "".join(parts)
                parts = []
            split = row_split
            parts.append(row.text)
        if parts:
            yield split, "".join(parts)

    def check(self, clean: CleanParams) -> tuple[dict[str, int], list[str]]:
        """Read it all, so that an error shows now. Gives the documents' counts, and the first."""
        counts = dict.fromkeys(SPLITS, 0)
        openings: list[str] = []
        rows = documents.read_all(self.files, self.corpus, clean, self.tally)
        try:
            for _, split, row in progress(rows, "Reading", unit=" rows", leave=False):
                counts[split] += row.first
                if row.first and len(openings) < SHOWN_DOCUMENTS:
                    openings.append(row.text)
        except UserError as error:
            if len(self.files) < 2:
                raise
            leave_out = (" To read only some of the files, use ", Setting("include"), ".")
            raise UserError(error.cause, *error.remedy_parts, *leave_out) from None
        if not counts["train"]:
            raise self.tally.no_text(self.shown)
        if (separator := self.corpus.separator) and sum(counts.values()) <= len(self.files):
            self.doubts.append(f"The separator {separator!r} stands between no documents.")
        return counts, openings
