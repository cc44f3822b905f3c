"""Long samples stay out of loops."""

import pytest

import nextgram
from tests.support import story

ROUND = "round and round the little garden goes the bear and "


def longest_repeat(text):
    """In words."""
    words = text.split()
    runs = lambda n: [tuple(words[i : i + n]) for i in range(len(words) - n + 1)]  # noqa: E731
    return next(n for n in range(1, len(words)) if len(set(runs(n))) == len(runs(n))) - 1


@pytest.mark.parametrize(("tokenizer", "n"), [("whitespace", 3), ("bpe", 3), ("byte", 8)])
def test_a_model_that_loves_a_loop_is_led_out_of_it(tokenizer, n):
    model = nextgram.fit([ROUND * 100, *story().splitlines()], n=n, tokenizer=tokenizer)
    options = {"min_tokens": 500, "temperature": 0.6}
    assert longest_repeat(model.generate("round and", block_repeats=False, **options)) > 20
    assert longest_repeat(model.generate("round and", **options)) < 12


def test_the_trace_says_why_and_the_only_way_on_stays_open():
    smoothed = nextgram.fit(ROUND * 100, tokenizer="whitespace")
    steps = smoothed.trace("round and", temperature=0.3, max_tokens=30).steps
    assert "repeat" in {each.cut for step in steps for each in step.candidates}
    unsmoothed = nextgram.fit(ROUND * 2, n=32, smoothing="mle", tokenizer="whitespace")
    assert unsmoothed.generate() == (ROUND * 2).strip()
