import random

import pytest

from nextgram.corpus.text import CleanText
from nextgram.evaluation import readability
from nextgram.evaluation.readability import measure
from nextgram.generation.generated_text import Sample
from nextgram.tokens.letters import WORD

EOT = 99


def written(prompt, pieces, ended, copied=0):
    tokens = [sum(piece.encode()) for piece in pieces]
    return Sample(
        prompt=prompt,
        sample=0,
        text=prompt + "".join(pieces),
        prompt_tokens=[],
        tokens=[*tokens, EOT] if ended else tokens,
        log_probs=[],
        pieces=pieces,
        copied=[place < copied for place in range(len(pieces))],
        spans=[],
    )


@pytest.fixture
def text(make):
    files = {"train.txt": "the cat's dog—sat, twice", "test.txt": "zebra"}
    return CleanText(make(files).run(["fetch", "clean"]).root / "data/text/c")


@pytest.mark.parametrize(
    ("sample", "share"),
    [
        (written("", ["the", " dog", " sat", " cat's"], True), 0),
        (written("", ["the", " zeb", "ra", " sat", " cat"], True), 2 / 4),
        (written("zebra", [" the", " dog"], True), 0),
        (written("the", ["m", " dog"], True), 1 / 2),
        (written("", ["the", " tw"], False), 0),
        (written("", ["<|unk|>", " dog"], True), 0),
        (written("", [], False), 0),
    ],
    ids=["known", "held-out", "prompt", "glued", "cut short", "unknown", "empty"],
)
def test_the_share_of_words_that_train_lacks(text, sample, share):
    assert measure({"m": [sample]}, text)["m"].unseen_words == share


@pytest.mark.parametrize("longest_search", [0, readability.LONGEST_SEARCH])
def test_the_quick_search_misses_no_word(make, monkeypatch, longest_search):
    monkeypatch.setattr(readability, "LONGEST_SEARCH", longest_search)
    draw = random.Random(0)
    lines = ["".join(draw.choices("aBé猫\u093f'’_1-  ", k=12)) for _ in range(200)]
    files = {"train.txt": "\n".join(lines[:100]), "test.txt": "zebra"}
    text = CleanText(make(files).run(["fetch", "clean"]).root / "data/text/c")
    known = set(WORD.findall(files["train.txt"]))
    for line in lines:
        words = WORD.findall(line)
        share = sum(word not in known for word in words) / max(1, len(words))
        assert measure({"m": [written("", [line], True)]}, text)["m"].unseen_words == share


def test_distinct_and_copied(text):
    found = measure({"m": [written("", list("ababa"), False, copied=2)]}, text)["m"]
    assert (found.distinct, found.copied) == (2 / 4, 2 / 5)


@pytest.mark.parametrize(
    "text", ["किताबें मेज़ पर हैं", "আমি বাংলায় গান গাই", "می\u200cخواهم بروم", "cafe\u0301 don’t"]
)
def test_a_word_keeps_its_vowel_signs_and_joiners(text):
    assert WORD.findall(f"{text}, 12_") == text.split()
