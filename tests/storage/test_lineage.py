"""Artifacts of different texts, splits or tokenizers are never used together."""

import shutil

import pytest

from nextgram.runtime.errors import UserError
from tests.support import STAGES, TO_TOKENS, story

CHANGES = {
    "text": lambda project: project.write("data/sources/c.txt", story(seed=1)),
    "split": lambda project: project.set(split={"test": 0.3}),
    "tokenizer": lambda project: project.set(tokenize={"tokenizer": "byte"}),
}
# What reads an artifact that a run up to the n-grams leaves behind.
COMMANDS = [
    ["find", "cat"],
    ["generate", "the"],
    ["neighbors", "cat"],
    ["score", "data/sources/c.txt", "--model", "mixture"],
    ["next", "the", "--model", "rnn"],
    ["export", "embeddings", "out"],
    *(["show", what] for what in ("vocab", "windows", "embeddings", "samples")),
]
LOADS = [
    ["vocab"],
    ["windows"],
    ["dataloader"],
    ["embeddings"],
    ["embeddings", "rnn"],
    ["model", "mixture"],
]


@pytest.fixture(scope="module", params=CHANGES)
def partial(request, trained, tmp_path_factory):
    project = trained.copy(tmp_path_factory.mktemp("partial") / "copy")
    CHANGES[request.param](project)
    return request.param, project.run([*TO_TOKENS, "ngrams"])


@pytest.mark.parametrize("command", COMMANDS, ids=" ".join)
def test_a_command_refuses_what_a_partial_run_left_behind(partial, command):
    part, project = partial
    with pytest.raises(UserError, match=f"artifacts/c/.* was made with another {part}") as caught:
        project.say(*command)
    assert "`dvc repro`" in caught.value.remedy


@pytest.mark.parametrize("what", LOADS, ids=" ".join)
def test_load_refuses_it(partial, what):
    part, project = partial
    with pytest.raises(UserError, match=f"another {part}"):
        project.load(*what)


@pytest.mark.parametrize(
    "stage", ["train", "score", "evaluate", "generate", "statistics", "report"]
)
def test_a_stage_refuses_it(partial, tmp_path, stage):
    part, project = partial
    with pytest.raises(UserError, match=f"another {part}"):
        project.copy(tmp_path / "copy").run([stage])


@pytest.mark.slow
def test_what_the_partial_run_built_answers_and_a_whole_run_mends_the_rest(partial, tmp_path):
    _, project = partial
    assert project.ask("next", "the")
    assert project.copy(tmp_path / "copy").run(STAGES).ask("find", "cat")["ids"]


def test_a_tokenizer_is_not_used_on_another_text(trained, tmp_path):
    project = trained.copy(tmp_path / "copy")
    CHANGES["text"](project)
    with pytest.raises(UserError, match="another text"):
        project.run(["clean", "tokenize"])


def test_a_mixture_is_not_used_with_a_model_that_it_was_not_fitted_for(trained, tmp_path):
    project = trained.copy(tmp_path / "copy").set(ngram={"n": 2})
    shutil.rmtree(project.root / "artifacts/c/ngrams")
    with pytest.raises(UserError, match=r"fitted for a model with ngram\.n=3.*`dvc repro`"):
        project.run(["ngrams"]).load("model", "mixture")


@pytest.mark.parametrize(("table", "stage"), [("text", "tokenize"), ("tokens", "evaluate")])
def test_a_missing_last_part_is_named(trained, tmp_path, table, stage):
    project = trained.copy(tmp_path / "copy")
    last = max(project.root.glob(f"data/{table}/c/part-*"))
    last.unlink()
    with pytest.raises(UserError, match=f"{last.name} is missing"):
        project.run([stage])
