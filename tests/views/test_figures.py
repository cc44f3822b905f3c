"""Figures mean what they seem to."""

import pytest

from nextgram.phrases.copying import shortest_span
from nextgram.phrases.index import PhraseIndex
from nextgram.views.text import figure
from tests.support import NO_HELD_OUT, TO_INDEX


@pytest.mark.parametrize(
    ("value", "decimals", "shown"),
    [
        (6.7612, 1, "6.76"),
        (6.7612, 0, "6.76"),
        (208.26, 1, "208.3"),
        (1184.8, 0, "1,185"),
        (0, 1, "0.0"),
    ],
)
def test_three_significant_digits_at_least(value, decimals, shown):
    assert figure(value, decimals) == shown


@pytest.mark.parametrize("tokenizer", ["byte", "bpe", "whitespace"])
def test_a_copied_span_has_about_the_same_length_of_text_under_every_tokenizer(make, tokenizer):
    project = make(split=NO_HELD_OUT, tokenize={"tokenizer": tokenizer}).run(TO_INDEX)
    words = project.load("tokenizer")
    span = shortest_span(PhraseIndex(project.root / "artifacts/c/index", words))
    text = (project.root / "data/sources/c.txt").read_text("utf-8").replace("\n", " ")
    ids = words.encode(text)
    assert 29 <= span * len(text.encode()) / len(ids) <= 37


def test_a_few_shared_letters_are_no_leak(make):
    files = {"train.txt": "the old sailor slept\n" * 9, "test.txt": "a bold sailor slept in"}
    assert make(files).run().metrics["c"]["held_out"] == {"test_copied": 0}


def test_the_plain_share_stands_beside_the_smoothed_one(make):
    text = "san francisco\n" * 4 + "a of\nb of\nsan of\n"
    project = make(text, split=NO_HELD_OUT, tokenize={"tokenizer": "word"}).run(TO_INDEX)
    unigrams = {each["text"]: each for each in project.ask("show", "ngrams", "--order", 1)}
    assert (unigrams["francisco"]["share"], unigrams["of"]["share"]) == (4 / 21, 3 / 21)
    assert unigrams["francisco"]["probability"] < unigrams["of"]["probability"]
    bigrams = {each["text"]: each["share"] for each in project.ask("show", "ngrams", "--order", 2)}
    assert bigrams["san francisco"] == 4 / 5
    assert "80.00%" in project.say("show", "ngrams", "--order", 2)


@pytest.mark.parametrize("tokenizer", ["byte", "whitespace"])
@pytest.mark.parametrize(
    ("typed", "printed"),
    [
        ("my father's", "my father’s"),
        ('"come in"', "“come in”"),
        ("well--no", "well—no"),
        ("geneva", "Geneva"),
        ("my uncle's", None),
    ],
)
def test_find_hints_at_the_spelling_that_occurs(make, tokenizer, typed, printed):
    text = "at my father’s in Geneva\nhe said “come in” and well—no\n"
    project = make(text, split=NO_HELD_OUT, tokenize={"tokenizer": tokenizer}).run(TO_INDEX)
    found = project.ask("find", typed)
    assert (found["count"], found["spelling"]) == (0, printed)
    assert ("spelling" in project.say("find", typed)) == (printed is not None)
