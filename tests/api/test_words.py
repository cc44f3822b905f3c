"""Answers in whole words, whatever the tokens are: `surprisal` and `complete`."""

import math

import numpy as np
import pytest

import nextgram
from tests.support import story

TOKENIZERS = ["gpt2", "cl100k_base", "bpe", "byte", "word", "whitespace"]
AFTER_THE = {"cat": 8, "catalogue": 5, "cats": 3, "café": 2, "dog’s": 1, "किताबें": 1}
TEXTS = [f"see the {word} now" for word, count in AFTER_THE.items() for _ in range(count)]


@pytest.fixture(scope="module", params=TOKENIZERS)
def counted(request, mirror):
    """A model whose contexts are whole documents, so its probabilities are the text's shares."""
    params = {"tokenize.vocab_size": 275}
    return nextgram.fit(TEXTS, n=32, smoothing="mle", tokenizer=request.param, params=params)


@pytest.mark.parametrize("typed", ["", "c", "cat", "cata", "café", "dog’", "कि", "z"])
def test_completions_have_the_share_that_the_text_gives_them(counted, typed):
    counts = {word: count for word, count in AFTER_THE.items() if word.startswith(typed)}
    found = counted.complete(f"see the {typed}")
    assert found.word.tolist() == list(counts)
    shares = [count / sum(counts.values()) for count in counts.values()]
    assert found.probability.tolist() == pytest.approx(shares, rel=1e-4)


def test_the_first_and_the_last_word_and_no_special_token(counted):
    assert counted.complete("").values.tolist() == [["see", pytest.approx(1)]]
    assert counted.complete("see the cat n").values.tolist() == [["now", pytest.approx(1)]]
    assert counted.complete("see the cat now ").empty
    assert counted.complete("see the ", k=2).word.tolist() == ["cat", "catalogue"]


@pytest.mark.parametrize("word", AFTER_THE)
def test_with_word_ends_a_words_surprisal_is_that_of_its_share(counted, word):
    bits = counted.surprisal(f"see the {word} now", word_ends=True).bits
    assert bits.tolist() == pytest.approx([0, 0, -math.log2(AFTER_THE[word] / 20), 0], abs=1e-4)


@pytest.mark.parametrize("tokenizer", TOKENIZERS)
@pytest.mark.parametrize("style", [{}, {"clean.lowercase": True, "tokenize.prefix_space": True}])
def test_a_words_bits_are_the_sum_over_its_tokens(mirror, tokenizer, style):
    model = nextgram.fit(story().splitlines(), tokenizer=tokenizer, params=style)
    text = "The cafe\u0301 owner,  saw\u00a0a zebra’s 猫!"
    found = model.surprisal(text)
    assert (
        found.word.tolist()
        == text.split()
        == [text[a:b] for a, b in zip(found.start, found.end, strict=True)]
    )
    so_far = [model.log_probs(model.tokenizer.context(text[:end])).sum() for end in found.end]
    assert found.bits.cumsum().tolist() == pytest.approx(-np.array(so_far) / math.log(2), rel=1e-5)
    assert model.surprisal(f"\n{text}\r\n\n{text} ").bits.tolist() == pytest.approx(
        2 * found.bits.tolist()
    )
    assert model.surprisal(" ").shape == (0, 4)


@pytest.mark.parametrize("name", ["ngram", "rnn", "transformer", "mixture"])
def test_every_model_and_the_commands(trained, tmp_path, name):
    model = trained.load("model", name)
    found = model.complete("the cat s", 3)
    assert found.to_dict("records") == trained.ask(
        "next", "the cat s", "--words", "-n", 3, "-m", name
    )
    assert found.word.str.startswith("s").tolist() == [True] * 3
    assert 0 < found.probability.sum() < 1

    (tmp_path / "a.txt").write_text("the cat saw a dog")
    rows = trained.ask("score", tmp_path / "a.txt", "--per-word", "-m", name)["per_word"]
    expected = model.surprisal("the cat saw a dog").to_dict("records")
    assert rows == [{"document": 0, **row} for row in expected]
