"""Default prompts are openings of the held-out text."""

import pandas as pd
import pytest

from nextgram.corpus.text import CleanText
from nextgram.generation.prompts import Prompt, held_out_prompts
from tests.support import NO_HELD_OUT, TO_TOKENS, story

TRAIN = "Nothing here is held out.\n"


def prompts_of(make, held_out, document="line", **changes):
    project = make({"train.txt": TRAIN, "valid.txt": held_out}, document, **changes).run(TO_TOKENS)
    return held_out_prompts(CleanText(project.root / "data/text/c"), project.load("tokenizer"))


def test_the_samples_stand_beside_the_authors_own_words(make):
    project = make(generate={"prompts": None}).run()
    valid = set(pd.read_parquet(project.root / "data/text/c").query("split == 'valid'").text)
    samples = pd.read_parquet(project.root / "artifacts/c/samples/ngram.parquet")
    assert samples.prompt.nunique() == 3
    assert set(samples.prompt + samples.author) <= valid
    for page in ("artifacts/c/samples/ngram.md", "artifacts/report/index.html"):
        assert samples.author[0] in (project.root / page).read_text("utf-8")
    assert samples.author[0] in project.say("show", "samples")


@pytest.mark.parametrize(
    ("held_out", "document", "expected"),
    [
        ("one two three four five six seven eight nine", "line", ["one two three four"]),
        ("alberta\nbernard\ncecilia", "line", ["al", "be", "ce"]),
        (
            "吾輩は猫である。名前はまだ無い。どこで生れたか。",
            "line",
            ["吾輩は猫であ", "名前はまだ"],
        ),
        ("ANNA:\nThe tide is out, and the gulls are loud.\n\n" * 3, "file", ["ANNA:\nThe tide is"]),
    ],
    ids=["prose", "names", "japanese", "play"],
)
def test_an_opening_suits_its_text(make, held_out, document, expected):
    found = prompts_of(make, held_out, document)
    assert [prompt.text for prompt in found] == expected
    assert all(prompt.author and prompt.text + prompt.author in held_out for prompt in found)


def test_a_word_model_gets_no_half_word(make):
    assert prompts_of(make, "alberta", tokenize={"tokenizer": "word"}) == [Prompt("", "alberta")]


def test_one_long_document_gives_the_openings_of_its_paragraphs(make):
    paragraphs = story(lines=30).splitlines()
    found = prompts_of(make, "\n\n".join(paragraphs), "file")
    assert len(found) == 3
    assert all(any(each.startswith(prompt.text) for each in paragraphs) for prompt in found)


def test_without_held_out_text_a_sample_starts_from_nothing(make):
    project = make(split=NO_HELD_OUT, generate={"prompts": None}).run()
    assert {(s["prompt"], s["author"]) for s in project.ask("show", "samples")} == {("", None)}
