import pytest

from nextgram.evaluation.ranking import rank
from nextgram.evaluation.scores import Scores, SplitScores


@pytest.mark.parametrize(
    ("interval", "headline"),
    [
        ((0.7, 0.9), "The RNN is best."),
        ((0.7, 1.05), "The RNN leads, but is too close to the n-gram model to call."),
    ],
)
def test_the_verdict_claims_no_more_than_the_interval_allows(interval, headline):
    models = {"ngram": Scores(perplexity=100), "rnn": Scores(perplexity=80)}
    ratios = {"rnn": {"ngram": interval}}
    ranking = rank(
        {"test": SplitScores(tokens=300, bytes=900, models=models, ratio_intervals=ratios)}
    )
    assert ranking.headline == headline
    assert "20% below" in ranking.detail
    assert list(ranking.rows) == ["rnn", "ngram"]
