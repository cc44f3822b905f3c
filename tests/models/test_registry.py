"""Networks by name and by kind."""

import pytest
from torch import nn

from nextgram.models.neural.network import Network
from nextgram.models.registry import KINDS, Kind
from tests.support import TINY_NETWORK


class Bigram(Network):
    """A whole kind of network: each token alone predicts the next."""

    def __init__(self, classes, length, dim, params):
        super().__init__(classes, length, dim, params)
        self.layers = nn.Sequential(
            nn.Linear(dim, params.hidden), nn.Tanh(), nn.Linear(params.hidden, dim)
        )

    def forward(self, classes, state=None):
        return self.layers(self.embed(classes)), None

    def read(self, sequence):
        yield self(sequence)[0]

    def advance(self, contexts, state):
        return self(contexts[:, -1])


@pytest.fixture
def _bigram(monkeypatch):
    monkeypatch.setitem(KINDS, "bigram", Kind("neural bigram", f"{__name__}:Bigram"))


@pytest.mark.slow
@pytest.mark.usefixtures("_bigram")
def test_a_new_kind_is_one_class_and_one_line(make):
    project = make(networks=["bigram"], bigram=TINY_NETWORK).run()
    assert project.metrics["c"]["bigram"]["test_perplexity"] < 25
    assert "neural bigram" in (project.root / "artifacts/report/index.html").read_text("utf-8")


@pytest.mark.slow
def test_two_networks_of_one_kind_stand_side_by_side(make):
    deep = {**TINY_NETWORK, "kind": "transformer", "layers": 4}
    project = make(networks=["transformer", "deep"], transformer={"layers": 1}, deep=deep).run()
    blocks = [
        len(project.load("model", name).inner.network.blocks) for name in ("transformer", "deep")
    ]
    assert blocks == [1, 4]
    assert project.json("artifacts/c/mixture.json")["models"] == ["ngram", "transformer", "deep"]


def test_a_bug_in_a_network_keeps_its_traceback(trained, monkeypatch):
    monkeypatch.setattr("nextgram.models.neural.rnn.CELLS", {})
    with pytest.raises(KeyError, match="lstm"):
        trained.load("model", "rnn")
