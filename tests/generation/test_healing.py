"""Prompts that end inside a word or are spelt otherwise than train, and samples as a stream."""

import pytest

import nextgram
from nextgram.generation.prompts import usual_spelling
from tests.generation.test_restriction import SCRIPTS
from tests.support import story

TEXT = [
    "I had always loved my father’s wretchedness.",
    "I had a cat, and Frankenstein had cats.",
] * 5


@pytest.fixture(scope="module", params=["gpt2", "cl100k_base", "bpe", "word", "whitespace", "byte"])
def model(request, mirror):
    return nextgram.fit(TEXT, n=5, tokenizer=request.param)


@pytest.mark.parametrize("temperature", [0, 0.8])
@pytest.mark.parametrize(
    ("prompt", "whole"),
    [
        ("I had alw", "I had always "),
        ("I had a cat, and Frankenst", "I had a cat, and Frankenstein "),
        (
            "I had always loved my father’s wretchedn",
            "I had always loved my father’s wretchedness.",
        ),
        ("I had always ", "I had always loved "),
    ],
)
def test_a_half_typed_word_is_completed(model, prompt, whole, temperature):
    assert model.generate(prompt, temperature=temperature, top_p=0.3).startswith(whole)
    assert model.trace(prompt, temperature=temperature, top_p=0.3).sample.text.startswith(whole)


def test_a_whole_word_of_train_is_left_as_it_is(model):
    for prompt in ("I had a", "I had a cat,", "Frankenstein"):
        (sample,) = model.sample(prompt)
        assert sample.prompt_tokens == model.tokenizer.encode(prompt)


def test_a_spelling_that_train_lacks_is_named(model):
    assert usual_spelling(model.inner, "I loved my father's") == "I loved my father’s"
    assert usual_spelling(model.inner, "I loved my father’s") is None


@pytest.mark.parametrize("options", [{}, {"unseen": True, "temperature": 3}, {"min_tokens": 30}])
@pytest.mark.parametrize("tokenizer", ["byte", "bpe", "word"])
@pytest.mark.parametrize("prefix_space", [False, True])
def test_the_stream_joins_to_the_text_of_generate(tokenizer, prefix_space, options):
    params = {"tokenize.vocab_size": 290, "tokenize.prefix_space": prefix_space}
    model = nextgram.fit(
        (SCRIPTS + story(lines=20)).splitlines(), tokenizer=tokenizer, params=params
    )
    for seed in range(6):
        for prompt in ("", "猫は", "the ca", "the cat "):
            pieces = list(model.stream(prompt, seed=seed, max_tokens=7, **options))
            assert prompt + "".join(pieces) == model.generate(
                prompt, seed=seed, max_tokens=7, **options
            )
            assert "unseen" in options or "\ufffd" not in "".join(pieces)


def test_the_stream_draws_no_more_than_is_asked_for(trained, monkeypatch):
    model, calls = trained.load("model", "rnn"), []
    predict = model.inner.predict
    monkeypatch.setattr(model.inner, "predict", lambda *given: calls.append(1) or predict(*given))
    next(model.stream("the cat saw", min_tokens=100))
    assert 1 <= len(calls) <= 3


@pytest.mark.parametrize(("texts", "gap"), [(["a b"], "\n"), (["a\nb"], "\n\n")])
def test_min_tokens_goes_on_with_further_documents(texts, gap):
    model = nextgram.fit(texts, smoothing="mle", tokenizer="whitespace")
    assert model.generate() == "a b"
    assert model.generate(min_tokens=4) == f"a b{gap}a b"
    assert len(model.sample(min_tokens=100)[0].tokens) == 100
