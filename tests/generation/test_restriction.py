"""Samples hold only the tokens of train, in whole characters."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nextgram.generation.healing import Start
from nextgram.generation.params import Sampling
from nextgram.generation.restriction import unfinished_character
from nextgram.generation.sampler import sample
from tests.support import BOTH, TO_INDEX, Project

MODELS = ["ngram", *BOTH, "mixture"]
WORDS = (["私は", "猫は", "Ωμέγα ", "🐈 "], ["港で", "山で", "ที่นี่ "], ["本を読んだ。", "é!", "👩‍👧"])
SCRIPTS = "".join(f"{''.join(parts)}\n" for parts in itertools.product(*WORDS)) * 2


@pytest.fixture(scope="module", params=["byte", "bpe"])
def scripts(request, tmp_path_factory):
    root = tmp_path_factory.mktemp("scripts")
    changes = {"tokenize": {"tokenizer": request.param, "vocab_size": 275}, "ngram": {"n": 2}}
    return Project.make(root, SCRIPTS, networks=BOTH, generate={"prompts": None}, **changes).run()


def drawn(model, **settings):
    params = Sampling(**{"temperature": 3, "samples": 16, "max_tokens": 13, **settings})
    return [each.ids for each in sample(model, Start(model.tokenizer.context("")), params)]


@pytest.mark.parametrize("name", MODELS)
def test_even_hot_samples_hold_only_tokens_of_train_and_whole_characters(scripts, name):
    model, vocab = scripts.load("model", name).inner, scripts.load("vocab")
    samples = drawn(model)
    assert sum(map(len, samples)) > 100
    for ids in samples:
        assert set(ids) <= set(vocab.query("count > 0").id)
        assert "\ufffd" not in b"".join(map(model.tokenizer.bytes_of, ids)).decode(errors="replace")


@pytest.mark.parametrize("name", MODELS)
def test_unseen_brings_back_the_whole_distribution(scripts, name):
    model = scripts.load("model", name).inner
    assert not model.seen[np.concatenate(drawn(model, unseen=True))].all()


def test_the_pipelines_samples_and_its_report_hold_no_broken_character(scripts):
    pages = [*scripts.root.glob("artifacts/c/samples/*.md"), *scripts.root.glob("*/report/*.html")]
    assert len(pages) == 5
    for page in pages:
        assert "\ufffd" not in page.read_text("utf-8")


def test_the_restriction_keeps_the_odds_among_the_tokens_of_train(make):
    model = make("aab\n" * 3, ngram={"n": 1}).run(TO_INDEX).load("model").inner
    first = [ids[0] for ids in drawn(model, temperature=1, samples=1000, max_tokens=1)]
    chances = model.next_token([[model.tokenizer.eot]])[0] * model.seen
    assert np.bincount(first, minlength=257) / 1000 == pytest.approx(
        chances / chances.sum(), abs=0.04
    )


def test_next_says_how_much_lies_on_unseen_tokens(make):
    project = make("a b\n" * 4, ngram={"n": 2}).run(TO_INDEX)
    model = project.load("model").inner
    unseen = model.next_token([model.tokenizer.context("a")])[0][~model.seen].sum()
    assert f"{unseen:.1%} of the probability lies on unseen" in project.remarks("next", "a")
    listed = project.ask("next", "a", "--limit", 300)
    assert sum(each["probability"] for each in listed if not each["seen"]) == pytest.approx(unseen)


@given(st.text(), st.integers(0, 40))
def test_what_a_cut_leaves_unfinished(text, cut):
    start = text.encode(errors="ignore")[:cut]
    whole = start.decode(errors="ignore").encode()
    assert unfinished_character(start) == start[len(whole) :]
    assert unfinished_character(whole + b"\x80") is None
