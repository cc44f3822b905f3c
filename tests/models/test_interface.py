"""What a model does with the arguments that people really give it."""

import numpy as np
import pytest

from nextgram.runtime.errors import UserError
from tests.support import BOTH


@pytest.fixture(scope="module", params=["ngram", *BOTH, "mixture"])
def model(request, trained):
    return trained.load("model", request.param)


def test_a_list_scores_as_an_array_does(model):
    ids = model.tokenizer.context("the cat saw")
    assert np.array_equal(model.log_probs(ids.tolist()), model.log_probs(ids))


@pytest.mark.parametrize("wrong", ["text", ["text"], [1, 2], [[]], [[1.5]], [[-1]], [[10**6]], 5])
def test_next_token_says_what_it_takes(model, wrong):
    with pytest.raises(UserError, match=r"\[model\.tokenizer\.context\(text\)\]"):
        model.next_token(wrong)


@pytest.mark.parametrize("wrong", ["text", [], [[1, 2]], [[1], [1, 2]], [1, 10**6]])
def test_log_probs_says_what_it_takes(model, wrong):
    with pytest.raises(UserError, match="one sequence of ids"):
        model.log_probs(wrong)
