"""Models, texts and windows as a Python program gets them."""

import contextlib
import math
import pickle

import numpy as np
import pandas as pd
import pytest

from nextgram import load
from nextgram.runtime.errors import UserError
from tests.support import NO_HELD_OUT, TO_INDEX, TO_TOKENS, story

MODELS = ["ngram", "rnn", "transformer", "mixture"]


@pytest.mark.parametrize("name", MODELS)
def test_generate_and_top_are_what_the_commands_say(trained, name):
    model = trained.load("model", name)
    said = trained.ask("generate", "a dog", "-m", name, "--seed", 7, "--top-k", 5, "-n", 2)
    texts = [each["text"] for each in said]
    assert model.generate("a dog", seed=np.int64(7), top_k=5) == texts[0]
    assert model.generate("a dog", seed=7, top_k=5, samples=2) == texts

    top = model.top("a dog", 4)
    assert top.to_dict("records") == trained.ask("next", "a dog", "-m", name, "-n", 4)
    chances = model.next_token([model.tokenizer.context("a dog")])[0]
    assert top.probability.tolist() == pytest.approx(np.sort(chances)[::-1][:4], rel=1e-4)


@pytest.mark.parametrize("name", MODELS)
def test_score_gives_each_texts_own_probability(trained, name):
    model, texts = trained.load("model", name), ["the cat saw a dog again.", "", "dog a saw"]
    found = model.score(pd.Series(texts, index=[7, 3, 5]))
    assert list(found) == ["tokens", "log_prob", "perplexity", "bpb", "unknown"]
    assert found.index.tolist() == [7, 3, 5]
    sequences = [np.append(model.tokenizer.context(text), model.tokenizer.eot) for text in texts]
    expected = [model.log_probs(ids).sum() for ids in sequences]
    assert found.log_prob.tolist() == pytest.approx(expected, rel=1e-5)
    assert model.score(texts[0]).to_dict("records") == found[:1].to_dict("records")
    other = trained.load("model", "rnn")
    difference = found.bpb.to_numpy() - other.score(texts).bpb.to_numpy()
    assert model.score(texts, against=other).difference.tolist() == pytest.approx(difference)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda model: model.generate(["a", "b"]), "is not a text"),
        (lambda model: model.generate("a", temprature=1), "Did you mean temperature"),
        (lambda model: model.generate("a", top_p=2), "top_p is 2"),
        (lambda model: model.top("a", 0), "k is 0"),
        (lambda model: model.score("a", against="c"), "is not a model"),
        (lambda model: model.top(None), "is not a text"),
    ],
)
def test_a_wrong_argument_is_named(trained, call, words):
    with pytest.raises(UserError, match=words):
        call(trained.load("model"))


def test_where_no_token_can_follow_top_is_empty(make):
    model = make(ngram={"smoothing": "mle"}).run(TO_INDEX).load("model")
    assert model.top("zzz").shape == (0, 6)
    assert model.generate("zzz") == "zzz"


def test_scoring_needs_no_index_and_goes_to_another_process(make):
    model = make().run([*TO_TOKENS, "ngrams"]).load("model")
    assert pickle.loads(pickle.dumps(model)).score("a").equals(model.score("a"))
    with pytest.raises(UserError, match="index is missing"):
        model.generate("a")


def test_order_and_smoothing(trained):
    words = trained.load("tokenizer")
    ids = np.array([words.eot, *trained.load("tokens"), words.eot])
    after = ids[1:][ids[:-1] == words.context("the cat")[-1]]
    best = trained.load("model", order=np.int64(2), smoothing="mle").top("the cat", 1).iloc[0]
    assert best.probability == pytest.approx(np.bincount(after).max() / len(after))


@pytest.mark.filterwarnings("error")  # such a model is meant to differ from params.yaml
@pytest.mark.parametrize(("order", "smoothing"), [(2, "mle"), (math.inf, None), (None, "mle")])
def test_settings_name_the_chosen_order_and_smoothing(trained, order, smoothing):
    assert trained.load("model", order=order, smoothing=smoothing).settings == {
        "ngram.n": order or 3,
        "ngram.smoothing": smoothing or "kneser_ney",
        "ngram.prune": [],
    }


@pytest.mark.slow
def test_a_past_runs_model_works_after_the_project_has_moved_on(make, tmp_path):
    project = make(with_git=True).run(TO_INDEX)
    expected = project.load("model").generate("the cat")
    project.shell("git", "add", "--force", "artifacts")
    project.commit()
    with contextlib.chdir(project.root):
        model = load.model(rev="HEAD")
    project.write("data/sources/c.txt", story(seed=1).upper())
    project.set(generate={"seed": 5}).run(TO_INDEX).commit()
    assert model.generate("the cat") == expected != project.load("model").generate("the cat")


@pytest.mark.parametrize(("document", "gap"), [("line", "\n"), ("paragraph", "\n\n")])
def test_text_and_tokens_give_a_split(make, document, gap):
    text = gap.join(story(lines=40).splitlines())
    project = make(text, document).run(TO_TOKENS)
    splits = ("train", "valid", "test")
    assert gap.join(project.load("text", split) for split in splits) == text
    for split in splits:
        marked = project.load("text", split, separator="<|endoftext|>")
        ids = project.load("tokens", split)
        assert ids.dtype == np.int64
        assert ids.tolist() == project.load("tokenizer").encode(marked, allow_marker=True)


def test_an_empty_split_and_windows_that_do_not_fit(make):
    project = make("abc", split=NO_HELD_OUT).run(TO_TOKENS)
    assert (project.load("text", "test"), len(project.load("tokens", "test"))) == ("", 0)
    with pytest.raises(UserError, match=r"fits is 2\. Give a smaller length"):
        project.load("dataloader", length=3)
    with pytest.raises(UserError, match="stride is 0"):
        project.load("windows", stride=0)


def test_raschkas_figures_need_no_windows_stage(make, mirror):
    text = (mirror / "the-verdict.txt").read_bytes()
    project = make(text, "file", split=NO_HELD_OUT, tokenize={"tokenizer": "gpt2"}).run(TO_TOKENS)
    ids = project.load("tokens")
    assert (len(project.load("text")), len(ids)) == (20479, 5145)
    assert ids[50:55].tolist() == [290, 4920, 2241, 287, 257]
    assert project.load("tokenizer", "word").size == 1132

    first = project.load("windows", length=4, stride=1)[0]
    assert [side.tolist() for side in first] == [[40, 367, 2885, 1464], [367, 2885, 1464, 1807]]
    assert len(project.load("windows", length=4, stride=4)) == 1286
    inputs, targets = next(iter(project.load("dataloader", length=4, stride=4, shuffle=False)))
    assert inputs[[1, 7]].tolist() == [[1807, 3619, 402, 271], [284, 3285, 326, 11]]
    assert targets[7].tolist() == [3285, 326, 11, 287]
