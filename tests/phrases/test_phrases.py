"""The phrase index and the measures of copying, against plain searches."""

import random
import re
from unittest import mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nextgram.phrases import build, copying
from nextgram.phrases.index import PhraseIndex
from nextgram.runtime.errors import UserError
from tests.support import NO_HELD_OUT, TO_INDEX, Project

LINES = ["".join(random.Random(seed).choices("abc", k=40)) for seed in range(30)]
SHORT = ["a", "cc", "abc", "bbb", "abca", "ba", "aab", "c"]
TEXT = "\n".join(LINES)
excerpts = st.builds(
    lambda start, length: TEXT[start : start + length],
    st.integers(0, len(TEXT) - 1),
    st.integers(1, 45),
)
texts = st.lists(excerpts | st.text("abcd", min_size=1, max_size=6), min_size=1, max_size=4).map(
    "".join
)


@pytest.fixture(scope="module")
def index(tmp_path_factory):
    with mock.patch.object(build, "CHUNK", 23):
        project = Project.make(tmp_path_factory.mktemp("index"), TEXT, split=NO_HELD_OUT).run(
            TO_INDEX
        )
    return PhraseIndex(project.root / "artifacts/c/index", project.load("tokenizer"))


@pytest.fixture(scope="module")
def short_index(tmp_path_factory):
    root = tmp_path_factory.mktemp("short")
    project = Project.make(root, "\n".join(SHORT), split=NO_HELD_OUT).run(TO_INDEX)
    return PhraseIndex(project.root / "artifacts/c/index", project.load("tokenizer"))


def ids(text):
    return [256 if char == "\n" else ord(char) for char in text]


def covered(text, span=8):
    starts = range(len(text) - span + 1)
    runs = (s for s in starts if any(text[s : s + span] in line for line in LINES))
    return {each for start in runs for each in range(start, start + span)}


@given(excerpts | texts)
def test_find_agrees_with_a_plain_search(index, phrase):
    whole = f"\n{TEXT}\n"
    expected = [start for start in range(len(whole)) if whole.startswith(phrase, start)]
    assert index.find(ids(phrase), 5) == (len(expected), expected[:5])


@pytest.mark.slow
@given(texts.map(lambda text: text.replace("\n", "")))
def test_spans_cover_the_copied_runs_and_name_their_lines(index, text):
    _, spans = copying.copied_spans(index, [ids(LINES[0][:5]), ids(text)], 0, 8)
    assert {each for span in spans for each in range(span.start, span.stop)} == covered(text)
    for span in spans:
        assert text[span.start : span.stop] in LINES[span.location.line - 1]


def test_a_span_is_the_longest_match_and_may_begin_in_the_prompt(index):
    (spans,) = copying.copied_spans(index, [ids(f"dd{LINES[7]}d")], 10, 8)
    assert [(span.start, span.stop, span.location.line) for span in spans] == [(3, 42, 8)]


@given(texts, st.integers(2, 33))
def test_the_held_out_share(index, text, span):
    with mock.patch.object(copying, "BLOCK", 50):
        (share,) = copying.copied_shares(index, [np.array(ids(f"\n{text}\n"))], span)
    assert share == pytest.approx(len(covered(text, span)) / max(1, len(text.replace("\n", ""))))


def test_a_leak_shows_in_the_metrics(make):
    files = {"train.txt": TEXT, "valid.txt": "nothing like the training text", "test.txt": LINES[3]}
    assert make(files).run().metrics["c"]["held_out"] == {"valid_copied": 0, "test_copied": 1}


@pytest.mark.parametrize("document", ["line", "file"])
@pytest.mark.parametrize("tokenizer", ["bpe", "word"])
def test_find_counts_a_phrase_at_the_start_of_a_line_and_inside_one(make, document, tokenizer):
    text = "old sailor waved\nno\n\nthe old sailor slept\n" * 30
    project = make(text, document, split=NO_HELD_OUT, tokenize={"tokenizer": tokenizer}).run(
        TO_INDEX
    )
    found = project.ask("find", "old sailor", "--limit", 3)
    assert found["count"] == 60
    assert [(each["file"], each["line"]) for each in found["places"]] == [
        ("c.txt", n) for n in (1, 4, 5)
    ]


def test_a_line_in_a_table_is_its_row(make):
    files = {"a.jsonl": '{"text": "one"}\n{"text": "two\\nlines"}'}
    project = make(files, "file", split=NO_HELD_OUT).run(TO_INDEX)
    assert project.ask("find", "lines")["places"][0]["line"] == 2


@pytest.mark.parametrize("vocab", [{"min_count": 2}, {"max_size": 1}])
def test_find_does_not_deny_a_word_that_became_unknown(make, vocab):
    project = make("a a rare", tokenize={"tokenizer": "word"}, vocab=vocab).run(TO_INDEX)
    with pytest.raises(UserError, match=r"'rare'.*vocab\.min_count"):
        project.ask("find", "a rare")
    project.set(vocab={"min_count": 1, "max_size": None})
    assert project.run(TO_INDEX).ask("find", "absent")["count"] == 0


def test_find_all_gives_every_position_of_every_phrase(index):
    whole = f"\n{TEXT}\n"
    windows = [whole[start : start + 5] for start in range(len(whole) - 4)]
    phrases = sorted({*windows, "ddddd"})
    rows, positions = index.find_all(np.array([ids(phrase) for phrase in phrases]))
    assert sorted(positions) == list(range(len(windows)))
    assert [phrases[row] for row in rows] == [windows[position] for position in positions]


@pytest.mark.parametrize("tokenizer", ["byte", "bpe", "word"])
def test_a_span_that_opens_with_the_end_of_a_line_names_the_line_of_its_words(make, tokenizer):
    text = 'He left.\n\n"Oh, by Jove," she said.\nGo on.'
    project = make(text, "file", split=NO_HELD_OUT, tokenize={"tokenizer": tokenizer})
    words = project.run(TO_INDEX).load("tokenizer")
    index = PhraseIndex(project.root / "artifacts/c/index", words)
    train = index.tokens()[1:-1].tolist()
    for start in range(len(train) - 3):
        ((span,),) = copying.copied_spans(index, [train[start:]], 0, 3)
        before = len(re.findall(r"\w", words.decode(train[:start])))
        first_letter = list(re.finditer(r"\w", text))[before].start()
        assert span.location.line == 1 + text.count("\n", 0, first_letter)


@given(st.lists(st.text("abc", min_size=1, max_size=4) | st.sampled_from(LINES), min_size=1))
def test_short_documents_that_repeat(short_index, documents):
    sequence = np.array(ids("\n" + "\n".join(documents) + "\n"))
    with mock.patch.object(copying, "BLOCK", 7):
        (share,) = copying.repeated_shares(short_index, [sequence], 4)
    repeated = sum(len(each) for each in documents if each in SHORT and len(each) < 4)
    assert share == pytest.approx(repeated / sum(map(len, documents)))
