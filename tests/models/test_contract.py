"""The contract that every model keeps."""

import numpy as np
import pytest

from nextgram.generation.healing import Start
from nextgram.generation.params import Sampling
from nextgram.generation.sampler import sample
from nextgram.tokens.stream import Stream
from tests.support import BOTH, STAGES, Project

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
    "odd window": ("transformer", {"windows": {"length": 5}, "transformer": {"tie": False}}),
    "window of 1": ("transformer", {"windows": {"length": 1}}),
    "mle mixture": ("mixture", {"ngram": {"smoothing": "mle"}, "mixture": {"cache": 0}}),
    "neural cache": ("mixture", {"mixture": {"cache": "neural"}}),
    "GPT-2's layout": (
        "transformer",
        {"transformer": {"kind": "transformer", "token_shift": True}},
    ),
    "the textbook's": (
        "transformer",
        {"transformer": {"kind": "transformer", "recency": False, "token_shift": False}},
    ),
    "gaps": ("mixture", {"tokenize": {"tokenizer": "cl100k_base"}}),
}


@pytest.fixture(
    scope="module",
    params=[*MODELS, *(pytest.param(name, marks=pytest.mark.slow) for name in VARIANTS)],
)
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
    model = project.load("model", name).inner
    held_out = Stream(project.root / "data/tokens/c", "test", model.tokenizer).read(40)
    return model, np.append(held_out, model.tokenizer.encode(" Ω zebra the cat"))


def test_distributions_sum_to_1_over_the_tokenizers_ids_alone(case):
    model, sequence = case
    probabilities = model.next_token([sequence[:end] for end in range(1, len(sequence), 3)])
    assert probabilities.sum(1) == pytest.approx(1, abs=1e-5)
    assert ((probabilities > 0) == model.tokenizer.exists).all()


def test_scoring_and_next_token_agree(case):
    model, sequence = case
    probabilities = model.next_token([sequence[:end] for end in range(1, len(sequence))])
    expected = np.log(probabilities[np.arange(len(probabilities)), sequence[1:]])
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
        model, Start(sequence[:3]), Sampling(temperature=50, unseen=True, max_tokens=20, samples=3)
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
