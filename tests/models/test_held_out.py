"""Adding a model changes no other's score, and a comparison is on the very same text."""

import numpy as np
import pytest

from nextgram.models.neural import auto
from nextgram.models.neural.params import PretrainedParams
from nextgram.project.runs.experiments import read_experiment
from nextgram.tokens.stream import Stream
from tests.models.neural.tiny import save_tiny

pytestmark = pytest.mark.slow
AGAIN = ["evaluate", "generate", "report"]


def own(project, model):
    return {k: v for k, v in project.metrics["c"][model].items() if not k.startswith("shared_")}


def test_no_model_changes_the_metrics_of_another(make, monkeypatch):
    monkeypatch.setattr(auto, "MOST_SCORED", 200)
    monkeypatch.setattr(PretrainedParams, "most_scored", 40)
    project = make(
        networks=["rnn", "transformer", "mine"],
        train={"effort": 0.002},
        rnn={"steps": "auto"},
        mine={"kind": "pretrained", "model": "mine"},
        generate={"max_tokens": 3},
    )
    save_tiny(project.root / "mine", "gpt2")
    project.run()
    found, metrics = project.json("artifacts/results/c/evaluate.json"), project.metrics["c"]
    covered = {name: metrics[name].get("test_scored") for name in [*found["networks"], "ngram"]}
    assert covered == {"rnn": 200, "transformer": None, "mine": 40, "ngram": None}

    # The ranking is on the rnn's 200 bytes, and the reference is compared on its own 40 tokens.
    ngram, mine = project.load("model", "ngram"), project.load("model", "mine")
    ids = Stream(project.root / "data/tokens/c", "test", ngram.tokenizer).read()
    ranked, shared = found["splits"]["test"], found["shared"]["test"]
    assert (ranked["tokens"], "mine" in ranked["models"]) == (200, False)
    expected = np.exp(-ngram.log_probs(ids[:201]).mean())
    assert ranked["models"]["ngram"]["perplexity"] == pytest.approx(expected)
    size, lines = shared["bytes"], project.load("text", "test").splitlines()
    eot = mine.tokenizer.eot
    theirs = np.array([eot, *(i for line in lines for i in [*mine.tokenizer.encode(line), eot])])
    assert mine.tokenizer.scored_sizes(theirs[:41]).sum() == size < 200
    for name, model, sequence in [("ngram", ngram, ids[: size + 1]), ("mine", mine, theirs[:41])]:
        bpb = -model.log_probs(sequence).sum() / np.log(2) / size
        assert shared["models"][name]["bpb"] == pytest.approx(bpb, rel=1e-5)
        assert any(f"{name} {bpb:.3f}" in note for note in found["notes"])
        table = read_experiment(project.root, "workspace", None).metrics["c"].models
        assert table[name]["test_bpb"] == pytest.approx(bpb, abs=1e-4)

    before = {name: own(project, name) for name in ("ngram", "rnn", "transformer", "mixture")}
    for networks, kept in [
        (["rnn", "transformer"], list(before)),
        (["transformer"], ["ngram", "transformer"]),
        ([], ["ngram"]),
    ]:
        project.set(networks=networks).run(AGAIN)
        assert [own(project, name) for name in kept] == [before[name] for name in kept]
