"""Looking at a text once, to choose how to read it. What the user has set is never changed."""

from dataclasses import dataclass, field
from pathlib import Path

from nextgram.corpus import decode, documents, gutenberg
from nextgram.corpus.cells import Cells
from nextgram.corpus.file import File
from nextgram.corpus.formats import BY_ENDING, FORMATS, ending, format_of, is_table
from nextgram.corpus.listing import list_files
from nextgram.corpus.own_split import holds_out, named_splits
from nextgram.corpus.params import CleanParams, CorpusParams
from nextgram.corpus.shape import BY_LINE, Hint, Shape, needs_shuffling, shape_of
from nextgram.corpus.tally import Tally
from nextgram.runtime.errors import Setting, UserError
from nextgram.runtime.progress import progress
from nextgram.storage.layout import SPLITS
from nextgram.storage.settings import Settings

SAMPLE_FILES = 40
SAMPLE = 2_000_000  # characters, of all those files together
SAMPLE_DOCUMENTS = 50_000
OPENING = 8000  # characters that tell a file's format
CODE = ".py .c .h .cc .cpp .hpp .cs .java .kt .js .ts .tsx .go .rs .rb .php .swift .jl .r .sh .sql"
WEB_PARTS = (".css", ".js", ".mjs", ".map", ".xml", ".json", ".webmanifest")


@dataclass
class Survey:
    """The settings for a text, and what reading it with them gives."""

    settings: Settings
    title: str | None = None  # what it was taken for, if the settings were chosen
    hints: list[Hint] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)
    tally: Tally = field(default_factory=Tally)
    documents: dict[str, int] = field(
        default_factory=dict
    )  # by split; "train" has all if it has none
    openings: list[str] = field(default_factory=list)  # of the first documents
    own_split: bool = False

    @property
    def corpus(self) -> CorpusParams:
        """The settings so far, checked."""
        return CorpusParams.parse({"source": "text", **self.settings}, "the corpus")


def _spread(files: list[File]) -> list[File]:
    return files[:: len(files) // SAMPLE_FILES + 1]


def _site_pages(files: list[File]) -> list[str] | None:
    """The patterns for a web site's pages, if the files are those of a site."""
    endings = {ending(file.name) for file in files}
    pages = {each for each in endings if BY_ENDING.get(each) == "html"}
    others = endings - pages - {*WEB_PARTS, ".txt", ".md", ""}
    if pages and endings.intersection(WEB_PARTS) and not others:
        return sorted(f"*{each}" for each in pages)
    return None


def apparent_format(file: File, encoding: str) -> str:
    """The format that a file's content shows, or else the one that its ending says."""
    by_ending = format_of(file.name)
    if by_ending in ("csv", "parquet", "email"):
        return by_ending
    try:
        head = decode.head(file, encoding, OPENING)
    except UserError:  # which reading it will raise again
        return by_ending
    shown = [name for name, each in FORMATS.items() if each.opens(head)]
    if by_ending in shown or (by_ending == "json" and "jsonl" in shown):
        return by_ending
    if by_ending == "jsonl" and head.lstrip().startswith('{"'):  # even if its first row is odd
        return by_ending
    if ending(file.name) == ".jl" and not head.lstrip().startswith("{"):  # a Julia program
        return "text"
    return shown[0] if shown else by_ending


def _choose_format(survey: Survey, files: list[File]) -> None:
    """An ending may mislead: a server may send a page for book.txt."""
    apparent = {file: apparent_format(file, survey.corpus.encoding) for file in _spread(files)}
    misleading = [file for file, kind in apparent.items() if kind != format_of(file.name)]
    if misleading and len(set(apparent.values())) == 1:
        survey.settings["format"] = apparent[misleading[0]]
        return
    if all(format_of(file.name) == format_of(file.name, "auto") for file in files):
        del survey.settings["format"]  # the default reads them the same
    if misleading:
        file, kind = misleading[0], apparent[misleading[0]]
        survey.doubts.append(
            f"{file.name} looks like {kind}, but is read as {format_of(file.name)}, by its ending. "
            "If that is wrong, rename it."
        )


def _sample(file: File, corpus: CorpusParams, size: int) -> str:
    """The start of a file's text, without a Project Gutenberg header."""
    if format_of(file.name, corpus.format) == "text":
        text = decode.head(file, corpus.encoding, size)
    else:
        text = "".join(text for _, text in Cells(corpus, Tally()).texts(file))[:size]
    try:
        return "".join(gutenberg.strip([text], file.shown, Tally()))
    except UserError:  # which reading it will raise again, unless the cleaning is turned off
        return text


def _shape(survey: Survey, files: list[File]) -> Shape:
    corpus = survey.corpus
    prose = [file for file in files if not is_table(file.name, corpus.format)]
    if not prose:
        row = FORMATS[format_of(files[0].name, corpus.format)].row
        title = f"a document for each {'row' if row == 'line' else row}"
        return Shape(
            f"{format_of(files[0].name, corpus.format)}, {title}", {"document": "file"}, []
        )
    code = [file for file in prose if ending(file.name) in CODE.split()]
    if 2 * len(code) > len(prose):
        return Shape("source code, a document for each file", {"document": "file"}, [BY_LINE])
    chosen = _spread(prose)
    size = max(SAMPLE // len(chosen), gutenberg.LONGEST_DROP)
    texts = [_sample(file, corpus, size) for file in chosen]
    shape = shape_of(texts)
    if {format_of(file.name, corpus.format) for file in prose} <= {"html", "rtf"}:
        # These formats do not wrap their text, so every line break in it is meant.
        if shape.settings.get("join_lines"):
            settings = shape.settings | {"join_lines": False}
            shape = Shape("a document for each paragraph", settings, [BY_LINE])
        return shape._replace(title=f"the visible text, {shape.title}")
    return shape


def _choose_documents(survey: Survey, files: list[File]) -> None:
    given = survey.settings
    if given.get("separator"):
        survey.settings = {"document": survey.corpus.document} | given
        return
    shape = _shape(survey, files)
    chosen = dict(shape.settings)
    if "document" in given or "join_lines" in given:
        # A marker is no text however the rest is cut. The user's words rule all else.
        chosen = {"document": "paragraph"} | {k: v for k, v in chosen.items() if k != "document"}
        if given.get("document", "paragraph") != "paragraph":
            chosen.pop("join_lines", None)
    else:
        survey.title, survey.hints = shape.title, list(shape.hints)
        if shape.in_doubt:
            survey.doubts.append("This text could be read in more than one way, so check that.")
    survey.settings = chosen | given


def _read(survey: Survey, files: list[File], clean: CleanParams) -> None:
    """Read all of it, so that a fault shows now, and count the documents."""
    counts = dict.fromkeys(SPLITS, 0)
    rows = documents.read_all(files, survey.corpus, clean, survey.tally)
    for number, row in progress(rows, "Reading", unit=" rows", leave=False):
        if row.first:
            counts[files[number].split or "train"] += 1
            if len(survey.openings) < SAMPLE_DOCUMENTS:
                survey.openings.append(row.text[:300])
    survey.documents = counts


def _choose_shuffle(survey: Survey, files: list[File]) -> None:
    corpus = survey.corpus
    tables = all(is_table(file.name, corpus.format) for file in files)
    if corpus.document != "line" and not tables and not corpus.separator:
        return
    speech = format_of(files[0].name, corpus.format) == "subtitles"
    most_words = 6 if corpus.document == "line" else 2
    if not speech and needs_shuffling(survey.openings, most_words):
        survey.settings["shuffle"] = True
        survey.hints.append(Hint([Setting("shuffle", False)], "holds out its end instead"))
    elif sum(survey.documents.values()) > 1:
        effect = "holds out random documents, and not its end, as a sorted list needs"
        survey.hints.append(Hint([Setting("shuffle", True)], effect))


def _note_doubts(survey: Survey, files: list[File]) -> None:
    corpus = survey.corpus
    if survey.own_split:
        survey.hints.append(Hint([Setting("own_split", False)], "reads the files as one text"))
    elif corpus.own_split and holds_out(named_splits(files)):
        survey.doubts.append(
            "A few files have train or test in their names. They are read with the others, as one "
            "text. If they are a split, add their folder alone."
        )
    has_csv = any(format_of(file.name, corpus.format) == "csv" for file in files)
    if has_csv and corpus.header and str(corpus.field).isdecimal():
        survey.doubts.append("The first row is taken for a header, and left out.")
        survey.hints.append(Hint([Setting("header", False)], "reads the first row too"))
    if corpus.separator and sum(survey.documents.values()) <= len(files):
        survey.doubts.append(
            f"The separator {corpus.separator!r} does not stand between any documents."
        )
    if "format" in survey.settings and corpus.format != "text":
        survey.hints.append(Hint([Setting("format", "text")], "reads it as it stands"))


def survey(
    source: Path, shown: str, given: Settings, clean: CleanParams, scratch: Path, choose: bool
) -> Survey:
    """Read a source with the `given` settings, and with `choose`, find the others first.

    Messages call the source `shown`. Archives are unpacked into the folder `scratch`.
    """
    found = Survey(dict(given))
    if choose:
        found.settings.setdefault("format", "by_ending")
    files = list_files(source, found.corpus, scratch, found.tally, shown)
    if choose and files:
        if "include" not in given and (pages := _site_pages(files)):
            found.settings["include"], found.tally = pages, Tally()
            files = list_files(source, found.corpus, scratch, found.tally, shown)
        if "format" not in given:
            _choose_format(found, files)
        _choose_documents(found, files)
    found.own_split = any(file.split for file in files)
    try:
        _read(found, files, clean)
    except UserError as error:
        if len(files) < 2:
            raise
        leave_out = (" To read only some of the files, use ", Setting("include"), ".")
        raise UserError(error.cause, *error.remedy_parts, *leave_out) from None
    if not found.documents["train"]:
        raise UserError(
            " ".join([f"{shown} has no text to train on.", *found.tally.sentences()]),
            "Add some, or choose another source.",
        )
    if choose and "shuffle" not in given and not found.own_split:
        _choose_shuffle(found, files)
    _note_doubts(found, files)
    return found
