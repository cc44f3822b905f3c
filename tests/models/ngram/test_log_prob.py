"""`log_prob`, the compiled ways to the same numbers, and saved tries."""

import math
import pickle
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import nextgram
from nextgram import UserError, load
from nextgram.api import opening
from nextgram.models.ngram import shards, trie
from nextgram.tokens.words import WIDE_SPACE
from tests.models.ngram.plain import compiled, in_python
from tests.support import Project, story

LINES = story().splitlines()
LONG_WORDS = ["one-sided--view", "1234567", "a1234567", "b1234567", "ééééé"]
PIECES = [*"the cat a.'-É \t\n\r\0\x1c\xa0\u2003\ufeff\ud800", "the", "cat", "e\u0301", *LONG_WORDS]
texts = st.lists(st.lists(st.sampled_from(PIECES), max_size=9).map("".join), min_size=1, max_size=5)


@pytest.fixture(scope="module", params=["whitespace", "word", "byte", "bpe"])
def model(request):
    params = {"tokenize.prefix_space": True, "clean.lowercase": request.param == "word"}
    return nextgram.fit([*LINES, *LONG_WORDS], n=4, tokenizer=request.param, params=params)


@settings(max_examples=60, deadline=None)
@given(texts)
def test_every_way_gives_the_same_numbers(model, texts):
    with in_python():
        expected = model.score(texts)
    with compiled():
        assert model.score(texts).equals(expected)
        assert [model.log_prob(text) for text in texts] == pytest.approx(expected.log_prob, 1e-12)


def test_a_long_text_in_one_call(model):
    text = " ".join(LINES * 2)
    with compiled():
        found = [model.log_prob(each) for each in (text, text, "")]
    assert found == pytest.approx(model.score([text, text, ""]).log_prob)


def test_the_kernels_know_every_space():
    wide = [char for char in map(chr, range(128, 0x3100)) if char.isspace()]
    assert WIDE_SPACE.findall("".join(map(chr, range(0x3100)))) == wide


@pytest.mark.parametrize("way", [in_python, compiled])
@pytest.mark.parametrize(
    ("context", "text"),
    [("the cat", " saw a dog"), ("the cat.\n", "a dog"), ("a\nthe", " cat\na"), ("the cat", "")],
)
def test_the_chain_rule(model, way, context, text):
    with way():
        given = model.log_prob(context, eos=context.endswith("\n"))
        for eos in (True, False):
            whole = model.log_prob(context + text, eos=eos)
            assert given + model.log_prob(text, context, eos) == pytest.approx(whole)


def test_a_token_that_merges_competes_only_with_those_that_begin_alike():
    model = nextgram.fit(["a cat"] * 30 + ["a car"] * 10 + ["a dog"] * 60, tokenizer="bpe")
    assert math.exp(model.log_prob("t", "a ca", eos=False)) == pytest.approx(0.75, abs=0.02)
    assert math.exp(model.log_prob("cat", "a ")) == pytest.approx(0.3, abs=0.02)


def test_whole_words_never_merge():
    model = nextgram.fit(["a cat", "acat"], tokenizer="word")
    assert model.log_prob("cat", "a") == model.log_prob(" cat", "a") == model.log_prob("cat", "a ")


def test_a_network_has_it_too():
    model = nextgram.fit(LINES, "rnn", tokenizer="bpe", steps=2, params={"windows.length": 8})
    assert model.log_prob("the cat\nsaw") == pytest.approx(model.score("the cat\nsaw").log_prob[0])
    assert model.log_prob("the cat", eos=False) < model.log_prob("t", "the ca", eos=False) <= 0


def test_a_model_in_use_still_pickles_and_wrong_arguments_are_named(model):
    with compiled():
        expected = [model.log_prob("the cat") for _ in range(2)]
    assert pickle.loads(pickle.dumps(model)).log_prob("the cat") == expected[1]
    for arguments in ([None], ["a", None], [["a"]]):
        with pytest.raises(UserError):
            model.log_prob(*arguments)


@pytest.fixture
def saved(tmp_path, monkeypatch):
    monkeypatch.setattr(shards, "SHARD", 200)
    monkeypatch.setattr(opening, "LARGE", 0)
    model = nextgram.fit(LINES, tokenizer="word")
    model.save(tmp_path / "saved")
    return model, tmp_path / "saved"


@pytest.mark.parametrize("way", [in_python, compiled])
def test_a_saved_model_scores_from_its_trie_alone(saved, way):
    model, folder = saved
    opened = load.exported(folder)
    for part in folder.glob("ngrams/[23]/*"):
        part.write_bytes(b"")
    with way():
        assert opened.score(LINES).equals(model.score(LINES))


@pytest.mark.parametrize("way", [in_python, compiled])
@pytest.mark.parametrize("name", ["trie.safetensors", "3/part-00000.parquet"])
def test_damage_in_a_large_file_shows_before_it_is_used(saved, way, name):
    path = saved[1] / "ngrams" / name
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.write_bytes(content)
    opened = load.exported(saved[1])
    with way(), pytest.raises(UserError, match=name):
        [
            (opened.top(word), opened.log_prob(word))
            for word in ["", *opened.tokenizer.pieces(range(opened.tokenizer.eot))]
        ]
    with pytest.raises(UserError, match=name):
        opened.save(saved[1].with_name("again"))


@pytest.mark.parametrize(("array", "at"), [(0, 0), (1, (1, 2)), (1, (-1, 3))])
@pytest.mark.parametrize("value", [-5, 10**6])
def test_a_trie_that_points_outside_itself_never_reaches_compiled_code(saved, array, at, value):
    rows = trie.Rows(*map(np.copy, saved[0].inner.tries._all_rows()))
    assert trie.is_sound(rows)
    rows[array][at] = value
    assert not trie.is_sound(rows)


@pytest.mark.slow
def test_a_small_model_waits_for_no_heavy_import(tmp_path):
    program = (
        "import sys, nextgram; model = nextgram.fit(['a b c'], tokenizer='word');"
        "model.generate('a'); model.log_prob('a z');"
        "print({'numba', 'pandas', 'torch', 'dvc'} & set(sys.modules))"
    )
    assert Project(tmp_path).shell(sys.executable, "-c", program).stdout == "set()\n"
