import numpy as np
import pytest
from scipy.stats import t

from nextgram.evaluation.intervals import student_t
from nextgram.evaluation.scores import compare
from nextgram.tokens.learn import byte_tokenizer
from nextgram.tokens.tokenizer import Style

BYTES, SEQUENCE = byte_tokenizer(Style()), np.full(901, 97)


def test_intervals_hold_the_truth_about_95_times_in_100():
    generator = np.random.default_rng(0)
    found = [
        compare({"m": -generator.exponential(3, 900)}, SEQUENCE, 900, BYTES).models["m"]
        for _ in range(400)
    ]
    held = [low < np.exp(3) < high for low, high in (each.perplexity_interval for each in found)]
    assert 0.92 <= np.mean(held) <= 0.98


def test_a_ratio_is_surer_than_either_score():
    log_probs = -np.random.default_rng(0).exponential(3, 900)
    found = compare({"a": log_probs, "b": log_probs - 0.01}, SEQUENCE, 900, BYTES)
    assert found.ratio_intervals["a"]["b"] == pytest.approx([np.exp(-0.01)] * 2)


@pytest.mark.parametrize("freedom", [4, 5, 9, 30, 1000])
def test_students_t(freedom):
    assert student_t(freedom) == pytest.approx(t.ppf(0.975, freedom), abs=0.01)
