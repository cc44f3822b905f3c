"""GPT-2's weights in our transformer, against the `transformers` library."""

import importlib.util
import shutil

import numpy as np
import pytest
import torch
from safetensors.numpy import load_file

from nextgram.evaluation.held_out import Evaluation
from nextgram.evaluation.ranking import rank
from nextgram.models.neural.params import PretrainedParams
from nextgram.models.neural.pretrained import LINE_END, Pretrained, pin
from nextgram.runtime.errors import UserError
from nextgram.tokens.stream import Stream
from tests.models.neural.test_train import interrupt
from tests.support import TINY_NETWORK, Project, need

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("pretrained")]


@pytest.fixture(scope="module")
def transformers():
    need(importlib.util.find_spec("transformers"), "needs transformers")
    return importlib.import_module("transformers")


@pytest.fixture(scope="module")
def tiny(transformers, tmp_path_factory):
    """A folder with a GPT-2 of random weights, and that model."""
    torch.manual_seed(0)
    config = transformers.GPT2Config(n_layer=2, n_head=2, n_embd=8, n_positions=32)
    model = transformers.GPT2LMHeadModel(config).eval()
    for weight in model.parameters():
        torch.nn.init.normal_(weight, std=0.4)
    model.save_pretrained(folder := tmp_path_factory.mktemp("tiny-gpt2"))
    return folder, model


@pytest.fixture(scope="module")
def project(tiny, mirror, tmp_path_factory):
    section = {"kind": "pretrained", "model": str(tiny[0])}
    return Project.make(
        tmp_path_factory.mktemp("pretrained"),
        tokenize={"tokenizer": "gpt2"},
        networks=["rnn", "gpt2", "tuned"],
        rnn=TINY_NETWORK,
        gpt2=section,
        tuned={**section, "steps": 10, "learning_rate": 0.03, "batch_size": 2},
        generate={"prompts": ["the"], "max_tokens": 4, "samples": 1},
    ).run()


@torch.no_grad()
def test_the_published_distilgpt2_gives_the_logits_that_transformers_gives(transformers):
    try:
        params = pin(PretrainedParams(kind="pretrained", model="distilbert/distilgpt2"))
    except UserError as error:
        need(False, f"needs the Hugging Face hub: {error.cause}")
    ours = Pretrained(50257, 64, 128, params).eval()
    theirs = transformers.GPT2LMHeadModel.from_pretrained(params.model, revision=params.revision)
    ids = torch.tensor([[40, 367, 2885, 1464, 1807, 3619, 402, 271]])
    torch.testing.assert_close(ours.logits(ours(ids)[0]), theirs(ids).logits, atol=1e-3, rtol=0)


@torch.no_grad()
def test_between_lines_it_reads_and_predicts_a_line_end(project, tiny):
    model = project.load("model", "gpt2")
    sequence = Stream(project.root / "data/tokens/c", "test", model.tokenizer).read(30)
    assert (sequence == model.tokenizer.eot).sum() > 1
    ids = torch.tensor(np.where(sequence == model.tokenizer.eot, LINE_END, sequence).astype(int))
    expected = tiny[1](ids[None]).logits[0].log_softmax(-1)[range(29), ids[1:]]
    assert model.log_probs(sequence) == pytest.approx(expected.numpy(), abs=1e-4)
    chances = model.next_token([sequence[:end] for end in range(1, 30)])
    assert np.log(chances[range(29), sequence[1:]]) == pytest.approx(expected.numpy(), abs=1e-4)


@pytest.mark.filterwarnings("error::nextgram.load.StaleWarning")
def test_it_stands_outside_the_ranking_and_the_mixture(project):
    assert project.load("model", "mixture").inner.config.models == ["ngram", "rnn"]
    found = project.json("artifacts/results/c/evaluate.json")
    found["splits"]["test"]["models"]["gpt2"]["perplexity"] = 1.01
    ranking = rank(Evaluation.model_validate(found).splits)
    assert list(ranking.rows)[-2:] == ["gpt2", "tuned"]
    assert "gpt2" not in ranking.headline + ranking.detail
    assert "gpt2 is a reference" in (project.root / "artifacts/report/index.html").read_text(
        "utf-8"
    )


def test_a_project_stores_no_published_weight_and_still_shows_the_vectors(project, tiny):
    stored = project.root / "artifacts/c/models/gpt2"
    assert (stored / "embeddings.safetensors").stat().st_size < 1000
    assert set(load_file(stored / "weights.safetensors")) == {"seen"}
    vectors = project.load("embeddings", "gpt2").token.weight
    torch.testing.assert_close(vectors[262], tiny[1].transformer.wte.weight[262])
    assert len(project.ask("neighbors", "cat", "-m", "gpt2", "-n", "3")) == 3


def test_fine_tuning_lowers_the_perplexity(project):
    scores = project.metrics["c"]
    assert scores["tuned"]["test_perplexity"] < 0.9 * scores["gpt2"]["test_perplexity"]


def test_fine_tuning_resumes_to_the_same_weights(project, tmp_path, capsys):
    interrupt(again := project.copy(tmp_path / "again").set(networks=["tuned"]), validations=1)
    weights = "artifacts/c/models/tuned/weights.safetensors"
    assert again.run(["train"]).digests()[weights] == project.digests()[weights]
    assert "Resuming the tuned from step 5" in capsys.readouterr().err


def test_alone_it_makes_no_mixture(project, tmp_path):
    alone = project.copy(tmp_path / "alone").set(networks=["gpt2"])
    alone.run(["evaluate", "generate", "report"])
    assert set(alone.metrics["c"]) == {"ngram", "gpt2", "held_out", "windows"}


@pytest.mark.parametrize(
    ("damaged", "pinned", "message"),
    [
        ("model.safetensors", {"sha256": "0" * 64}, "not the expected 0000"),
        ("model.safetensors", {}, "does not hold a model with GPT-2's layers"),
        ("config.json", {}, "does not hold a model with GPT-2's layers"),
    ],
)
def test_other_files_are_refused(tiny, tmp_path, damaged, pinned, message):
    folder = shutil.copytree(tiny[0], tmp_path / "model")
    (folder / damaged).write_bytes(b"{}")
    with pytest.raises(UserError, match=message):
        Pretrained(
            50257, 8, 8, pin(PretrainedParams(kind="pretrained", model=str(folder), **pinned))
        )


def test_another_tokenizer_is_refused(make):
    with pytest.raises(UserError, match=r"tokenize\.tokenizer is byte\. Set it to gpt2"):
        make(networks=["distilgpt2"]).run(["fetch"])
