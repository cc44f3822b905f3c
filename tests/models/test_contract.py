"""The contract that every model keeps."""

import numpy as np
import pytest

from nextgram.generation.params import Sampling
from nextgram.generation.sampler import sample
from nextgram.models.mixture import fit_weights, recent_counts
from nextgram.tokens.stream import Stream
from tests.support import BOTH, STAGES, Project, story

MODELS = ["ngram", *BOTH, "mixture"]
VARIANTS = {
    "elman": ("rnn", {"rnn": {"cell": "elman", "tie": False}}),
    "gru": (
        "rnn",
        {
            "rnn": {"cell": "gru", "layers": 2},
            "tokenize": {"tokenizer": "word"},
            "vocab": {"min_count": 40},
        },
    ),
    "odd window": ("transformer", {"windows": {"length": 5}, "transformer": {"recency": False}}),
    "window of 1": ("transformer", {"windows": {"length": 1}}),
    "mle mixture": ("mixture", {"ngram": {"smoothing": "mle"}, "mixture": {"cache": 0}}),
    "gaps": ("mixture", {"tokenize": {"tokenizer": "cl100k_base"}}),
}


@pytest.fixture(scope="module", params=[*MODELS, *VARIANTS])
def case(request, tmp_path_factory):
    """A model, and held-out text that is longer than its window and has unseen tokens."""
    if request.param in MODELS:
        name, project = request.param, request.getfixturevalue("trained")
    else:
        name, changes = VARIANTS[request.param]
        if request.param == "gaps":
            request.getfixturevalue("mirror")
        networks = BOTH if name == "mixture" else [name]
        project = Project.make(tmp_path_factory.mktemp("variant"), networks=networks, **changes)
        project.run(STAGES[: STAGES.index("evaluate") + 1])
    model = project.load("model", name)
    held_out = Stream(project.root / "data/tokens/c", "test", model.tokenizer).read(40)
    return model, np.append(held_out, model.tokenizer.encode(" Ω zebra the cat"))


def test_distributions_sum_to_1_over_the_tokenizers_ids_alone(case):
    model, sequence = case
    chances = model.next_token([sequence[:end] for end in range(1, len(sequence), 3)])
    assert chances.sum(1) == pytest.approx(1, abs=1e-5)
    assert ((chances > 0) == model.tokenizer.exists).all()


def test_scoring_and_next_token_agree(case):
    model, sequence = case
    chances = model.next_token([sequence[:end] for end in range(1, len(sequence))])
    expected = np.log(chances[np.arange(len(chances)), sequence[1:]])
    assert model.log_probs(sequence) == pytest.approx(expected, abs=1e-4)


def test_no_future_token_has_any_effect(case):
    model, sequence = case
    scores = model.log_probs(sequence)
    for cut in (1, 2, 7, 8, 9, 21):
        changed = np.append(sequence[:cut], sequence[cut:][::-1])
        assert model.log_probs(changed)[: cut - 1] == pytest.approx(scores[: cut - 1], abs=1e-5)
        assert model.log_probs(sequence[:cut]) == pytest.approx(scores[: cut - 1], abs=1e-5)


def test_cached_and_uncached_prediction_agree(case):
    model, sequence = case
    batch, state = np.stack([sequence[:25], np.append(sequence[0], sequence[-24:])]), None
    for end in range(3, 25):
        cached, state = model.predict(batch[:, :end], state)
        np.testing.assert_allclose(np.exp(cached), model.next_token(batch[:, :end]), atol=1e-6)


def test_samples_are_real_ids_with_the_probabilities_that_scoring_gives(case):
    model, sequence = case
    for each in sample(
        model, sequence[:3], Sampling(temperature=50, unseen=True, max_tokens=20, samples=3)
    ):
        assert model.tokenizer.exists[each.ids].all()
        scores = model.log_probs(np.append(sequence[:3], each.ids))[2:]
        assert each.log_probs == pytest.approx(scores, abs=1e-4)


@pytest.mark.parametrize("name", MODELS)
def test_a_loaded_model_has_the_published_score(trained, name):
    model, published = trained.load("model", name), trained.metrics["c"][name]
    scores = model.log_probs(Stream(trained.root / "data/tokens/c", "test", model.tokenizer).read())
    assert np.exp(-scores.mean()) == pytest.approx(published["test_perplexity"], rel=1e-4)
    assert (
        published["test_perplexity_low"]
        < published["test_perplexity"]
        < published["test_perplexity_high"]
    )
    assert published["test_bpb_low"] < published["test_bpb"] < published["test_bpb_high"]


def test_the_cache_counts_recent_tokens():
    assert recent_counts(np.array([7, 7, 1, 7, 7, 2, 2, 1]), 3).tolist() == [0, 0, 1, 2, 0, 1, 0]


def test_fitting_finds_the_true_mixture():
    sources = np.array([[0.8, 0.1, 0.1], [0.1, 0.1, 0.8]])
    tokens = np.random.default_rng(0).choice(3, 20_000, p=[0.3, 0.7] @ sources)
    assert fit_weights(sources[:, tokens]) == pytest.approx([0.3, 0.7], abs=0.02)


def test_the_mixture_is_fitted_on_valid_alone(trained, tmp_path):
    project = trained.copy(tmp_path / "copy")
    lines = story().splitlines(keepends=True)
    project.write(
        "data/sources/c.txt", "".join(lines[:-3]) + "".join(lines[-3:]).upper().replace("É", "é")
    )
    path = "artifacts/c/mixture.json"
    assert project.run().json(path)["weights"] == trained.json(path)["weights"]
    assert project.metrics["c"]["mixture"]["test_bpb"] > trained.metrics["c"]["mixture"]["test_bpb"]
