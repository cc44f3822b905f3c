"""Documents, cleaning and the split."""

import re
import unicodedata
from unittest import mock

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nextgram.corpus import decode, documents, gutenberg
from nextgram.corpus.params import CorpusParams
from nextgram.corpus.tally import Tally
from nextgram.runtime.errors import UserError
from tests.support import NO_HELD_OUT, story

TEXT = "\n  One line,\nwrapped.  \n \n\nTwo\n\n"


def cleaned(project):
    return pd.read_parquet(project.run(["fetch", "clean"]).root / "data/text/c")


@pytest.mark.parametrize(
    ("document", "expected", "lines"),
    [
        ("line", ["  One line,", "wrapped.", "Two"], [2, 3, 6]),
        ("paragraph", ["One line, wrapped.", "Two"], [2, 6]),
        ("file", ["  One line,\nwrapped.  \n \n\nTwo"], [2]),
    ],
)
def test_documents(make, document, expected, lines):
    table = cleaned(make(TEXT, document, split=NO_HELD_OUT))
    assert (table.text.tolist(), table.line.tolist()) == (expected, lines)


def test_wrapped_chinese_gains_no_spaces(make):
    assert cleaned(make("天地玄黄，\n宇宙洪荒\nabc", "paragraph")).text.tolist() == [
        "天地玄黄，宇宙洪荒 abc"
    ]


@settings(max_examples=300)
@given(
    st.lists(st.sampled_from(["a", "bc", " ", "\n", "\n\n", ".", "\t", "<e>"]), max_size=40).map(
        "".join
    ),
    st.sampled_from(["line", "paragraph", "file"]),
    st.booleans(),
    st.integers(1, 9),
)
def test_streaming_gives_the_documents_of_the_whole_text(text, document, join_lines, size):
    def cut(part):
        paragraphs = re.split(r"\n\s*\n", part)
        if document == "paragraph" and join_lines:
            return [re.sub(r"\s*\n\s*", " ", each.strip()) for each in paragraphs]
        paragraphs = [re.sub(r"[ \t]+\n", "\n", each) for each in paragraphs]
        found = {"line": part.split("\n"), "paragraph": paragraphs, "file": [part]}[document]
        return [re.sub(r"^\s*\n", "", each).rstrip() for each in found]

    expected = [each for part in re.split(r"<e>[ \t]*", text) for each in cut(part)]
    corpus = CorpusParams(source="x", document=document, join_lines=join_lines, separator="<e>")
    cutting = documents.Cutting.of(corpus)
    blocks = [text[start : start + size] for start in range(0, len(text), size)]
    found = []
    with mock.patch.object(documents, "ROW", 4), mock.patch.object(decode, "BLOCK", size):
        for row in documents.rows(documents.pieces(blocks, "x"), cutting, "x"):
            if row.first:
                found.append(row.text)
            else:
                assert documents.SAFE_CUT.match(found[-1] + row.text, len(found[-1]))
                found[-1] += row.text
    assert found == [each for each in expected if each]


def test_lower_case_and_composed_accents_apply_to_prompts_too(make):
    text = unicodedata.normalize("NFD", "CAFÉ")
    project = make(text, clean={"lowercase": True})
    assert cleaned(project).text.tolist() == ["café"]
    assert (
        bytes(project.run(["fetch_tokenizer", "tokenizer"]).ask("tokens", text)["ids"]).decode()
        == "café"
    )


@pytest.mark.parametrize("document", ["line", "file"])
def test_the_split_is_consecutive_by_size_and_loses_nothing(make, document):
    text = story(lines=500)
    with mock.patch.object(documents, "ROW", 700):
        table = cleaned(make(text, document, split={"valid": 0.1, "test": 0.2}))
    by_document = table.groupby("document").agg({"text": "".join, "split": "first"})
    assert "\n".join(by_document.text) + "\n" == text
    assert table.split.drop_duplicates().tolist() == ["train", "valid", "test"]
    assert table.groupby("document").split.nunique().max() == 1
    shares = table.text.str.len().groupby(table.split).sum() / table.text.str.len().sum()
    assert shares.to_dict() == pytest.approx({"train": 0.7, "valid": 0.1, "test": 0.2}, abs=0.005)


def test_one_huge_line_is_cut_at_spaces(make):
    table = cleaned(make("word " * 100_000))
    assert table.groupby("split").text.agg("".join).str.count("word").to_dict() == pytest.approx(
        {"train": 90_000, "valid": 5000, "test": 5000}, abs=3
    )


@pytest.mark.parametrize("run", ["天地玄黄", "กิน"], ids=["chinese", "thai"])
def test_a_text_with_no_gap_at_all_is_cut_between_letters(files, run):
    table = files.clean({"a.txt": run * 20_001}, 0.05, 0.05)
    assert "".join(table.text) == run * 20_001
    shares = table.text.str.len() / table.text.str.len().sum()
    assert shares.tolist() == pytest.approx([0.9, 0.05, 0.05], abs=0.001)
    assert all(unicodedata.category(text[0]) == "Lo" for text in table.text)


def test_line_breaks_that_are_kept_reach_the_prompts(make):
    project = make("ANNA:\nThe tide is out.\n\nBORIS:\nThen we walk.\n")
    entry = {"source": "data/sources/c.txt", "join_lines": False}
    project.set(corpora={"c": entry}).run(["fetch_tokenizer", "fetch", "clean", "tokenizer"])
    assert bytes(project.ask("tokens", "ANNA:\n")["ids"]) == b"ANNA:\n"


@pytest.mark.parametrize(
    "text", [story(), "天地玄黄，宇宙洪荒。\n" * 2000], ids=["english", "chinese"]
)
def test_lines_read_as_one_paragraph_still_get_their_splits(make, capsys, text):
    table = cleaned(make(text * 2, "paragraph"))
    shares = table.text.str.len() / table.text.str.len().sum()
    assert dict(zip(table.split, shares, strict=True)) == pytest.approx(
        {"train": 0.9, "valid": 0.05, "test": 0.05}, abs=0.002
    )
    assert "`document` to line" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("text", "splits"),
    [
        ("a", ["train"]),
        ("a\nb", ["train", "test"]),
        ("a\nb\nc\nd", ["train", "train", "valid", "test"]),
    ],
)
def test_a_tiny_corpus_fills_the_splits_that_it_can(make, capsys, text, splits):
    assert cleaned(make(text)).split.tolist() == splits
    assert ("too short for a valid split" in capsys.readouterr().err) == ("valid" not in splits)


def test_duplicates_go_before_the_split_and_are_reported(make, capsys):
    long = "same start " * 30
    text = f"a\nb\na\n{long}x\n{long}y\n{long}x\n"
    with mock.patch.object(documents, "ROW", 50):
        table = cleaned(make(text, split=NO_HELD_OUT, clean={"dedupe": True}))
    assert table.groupby("document").text.agg("".join).tolist() == [
        "a",
        "b",
        f"{long}x",
        f"{long}y",
    ]
    assert "Dropped duplicate documents: 2" in capsys.readouterr().err


START = "*** START OF THE PROJECT GUTENBERG EBOOK A TALE ***\n"
END = "*** END OF THE PROJECT GUTENBERG EBOOK A TALE ***\nThe licence.\n"
HEAD = "A note.\n\nTitle: A Tale\nAuthor: Unknown\n\nCredits: Volunteers,\n    and more.\n\n"
OLD_HEAD = "The Project Gutenberg Etext of A Tale\n\nNotices.\n\n"
SMALL_PRINT = (
    "***START**THE SMALL PRINT!**FOR PUBLIC DOMAIN ETEXTS**START***\nTerms.\n\n"
    "*END*THE SMALL PRINT! FOR PUBLIC DOMAIN ETEXTS*Ver.04.29.93*END*\n\n"
)
OLD_END = "End of Project Gutenberg Etext of A Tale\n"
TALE = "Once upon a time.\n\nThe end.\n"


@pytest.mark.parametrize(
    ("text", "books"),
    [
        (HEAD + START + TALE + END, 1),
        (HEAD + START + TALE, 1),
        (HEAD + TALE + END, 1),
        (TALE + END, 1),
        (HEAD + "***START OF THIS PROJECT GUTENBERG EBOOK A\nTALE***\n" + TALE + END, 1),
        (START + TALE + "End of the Project Gutenberg EBook of A Tale\n\n" + END, 1),
        ((HEAD + START + TALE + END) * 2, 2),
        (START + TALE + "End of Project Gutenberg’s A Tale, by Unknown\n\n" + END, 1),
        (OLD_HEAD + SMALL_PRINT + TALE + OLD_END, 1),
        (OLD_HEAD + SMALL_PRINT.replace("*END*THE", "*END THE") + TALE, 1),
        ((OLD_HEAD + SMALL_PRINT + TALE + OLD_END) * 2, 2),
        (HEAD + TALE + "*End of The Project Gutenberg Etext of A Tale\n" + SMALL_PRINT, 1),
    ],
)
def test_gutenberg_header_and_licence_are_dropped(make, capsys, text, books):
    table = cleaned(make(text.replace("\n", "\r\n"), "paragraph", split=NO_HELD_OUT))
    assert table.text.tolist() == ["Once upon a time.", "The end."] * books
    assert text.split("\n")[table.line[0] - 1] == "Once upon a time."
    assert "Project Gutenberg's header and licence" in capsys.readouterr().err


@pytest.mark.parametrize(
    "layout", ["{long}{start}{tale}", "{tale}{end}{long}", "{long}{end}{long}{end}"]
)
def test_a_books_worth_of_text_is_never_dropped_as_a_licence(make, layout):
    project = make(
        layout.format(long=TALE * 2000, start=START, tale=TALE, end=END), split=NO_HELD_OUT
    )
    with pytest.raises(UserError, match=r"c\.txt has more text outside.*clean\.gutenberg"):
        cleaned(project)
    assert len(cleaned(project.set(clean={"gutenberg": False}))) > 4000


def test_a_title_line_alone_is_no_gutenberg_header():
    text = HEAD + "I found it at Project Gutenberg.\n"
    assert list(gutenberg.strip([text], "x", Tally())) == [text]


def test_text_with_nowhere_to_cut_is_refused(make):
    with (
        mock.patch.object(decode, "LONGEST_RUN", 1000),
        pytest.raises(UserError, match="no space or line end"),
    ):
        cleaned(make("漢" * 1001))
