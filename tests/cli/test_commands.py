import json
import re

import numpy as np
import pandas as pd
import pytest

from nextgram.runtime.errors import UserError
from tests.support import NO_HELD_OUT, TO_INDEX, TO_TOKENS, one_message, story

COMMANDS = [
    ["generate", "the cat"],
    ["next", "the cat"],
    ["next", "the", "--model", "mixture"],
    ["score", "data/sources/c.txt", "--per-token"],
    ["tokens", "the cat"],
    ["neighbors", "cat"],
    ["find", "the cat"],
    ["find", "no such words"],
    ["show", "embeddings", "--model", "rnn"],
    *(["show", what] for what in ("corpus", "vocab", "ngrams", "windows", "embeddings", "samples")),
]


@pytest.mark.parametrize("command", COMMANDS, ids=" ".join)
def test_each_command_answers_people_and_programs(trained, command):
    said = trained.say(*command)
    assert said.strip()
    assert "\x1b" not in said
    assert trained.ask(*command)


def test_next_explains_an_ngram_probability(make):
    project = make("a b c\na b c\nx b d\n", split=NO_HELD_OUT, tokenize={"tokenizer": "word"}).run(
        TO_INDEX
    )
    found = {each["token"]: (each["order"], each["count"]) for each in project.ask("next", "a b")}
    assert (found["c"], found["d"], found["a"], found["<|unk|>"]) == (
        (3, 2),
        (2, 1),
        (1, 2),
        (1, 0),
    )


@pytest.mark.parametrize("model", ["ngram", "transformer"])
def test_score_reads_a_file_as_the_corpus_was_read(trained, tmp_path, model):
    lines = pd.read_parquet(trained.root / "data/text/c").query("split == 'test'").text
    (tmp_path / "new.txt").write_bytes("\r\n".join(lines).encode("utf-16"))
    found = trained.ask("score", tmp_path / "new.txt", "--model", model, "--per-token")
    expected = trained.metrics["c"][model]
    assert found["perplexity"] == pytest.approx(expected["test_perplexity"], rel=1e-4)
    assert found["bpb"] == pytest.approx(expected["test_bpb"], abs=1e-4)
    assert 2 ** np.mean([each["bits"] for each in found["per_token"]]) == pytest.approx(
        found["perplexity"], rel=1e-4
    )


def test_generate_gives_the_pipelines_first_sample(trained):
    (made,) = trained.ask("generate", "the cat", "--model", "rnn")
    assert made["text"] == trained.ask("show", "samples", "--model", "rnn")[0]["text"]


def test_find_and_show_agree_with_the_text(trained):
    train = "\n".join(pd.read_parquet(trained.root / "data/text/c").query("split == 'train'").text)
    assert trained.ask("find", "the old sailor")["count"] == train.count("the old sailor")
    table, top = (
        trained.load("ngrams", 2),
        trained.ask("show", "ngrams", "--order", 2, "--limit", 5),
    )
    assert [each["count"] for each in top] == table["count"].nlargest(5).tolist()
    assert table.set_index("text")["count"]["".join(top[0]["tokens"])] == top[0]["count"]


def test_neighbors_and_the_projector_files_hold_the_trained_vectors(trained, tmp_path):
    trained.say("export", "embeddings", tmp_path, "--model", "rnn")
    vectors = np.loadtxt(tmp_path / "vectors.tsv", delimiter="\t")
    labels = pd.read_csv(tmp_path / "metadata.tsv", sep="\t")
    table = trained.load("embeddings", "rnn").token.weight.detach().numpy()
    assert vectors == pytest.approx(table[labels.id], abs=1e-7)

    vectors -= vectors.mean(0)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    order = np.argsort(-vectors @ vectors[labels.token == "␣cat"][0])
    assert [each["id"] for each in trained.ask("neighbors", "cat", "-n", 3)] == labels.id[
        order[1:4]
    ].tolist()
    with pytest.raises(UserError, match="already exists"):
        trained.say("export", "embeddings", tmp_path)


@pytest.mark.slow
def test_a_users_text_stays_text_in_a_terminal_a_page_and_a_spreadsheet(make):
    nasty = "[bold]x[/bold] \x1b[31m \x9b :smile: =SUM(A1) <img> `y` $(touch hacked)"
    project = make(
        f"{nasty}\n" * 30,
        networks=["rnn"],
        tokenize={"tokenizer": "whitespace"},
        generate={"prompts": [nasty]},
    ).run()
    for command in (
        ["generate", nasty],
        ["tokens", nasty],
        ["find", nasty],
        ["show", "corpus"],
        ["show", "vocab"],
        ["show", "samples"],
    ):
        said = project.say(*command)
        assert "[bold]x[/bold]" in said
        assert ":smile:" in said
        assert not re.search("[\x1b\x9b]", said)
    page = (project.root / "artifacts/c/samples/ngram.md").read_text("utf-8")
    assert not re.search(r"(?<!\\)[<`\[]|\x1b", page)
    project.say("export", "embeddings", "tsv")
    assert "'=SUM(A1)\t" in (project.root / "tsv/metadata.tsv").read_text("utf-8")


def test_commands_work_from_any_folder_and_ngram_work_loads_nothing_heavy(trained):
    def loaded(*arguments):
        done = trained.shell("nextgram", *arguments, cwd="data/text", PYTHONPROFILEIMPORTTIME="1")
        return done.stdout, set(re.findall(r"(?m)\| +(\w+)$", done.stderr))

    assert not loaded("--help")[1] & {"numpy", "pyarrow", "pydantic", "torch", "dvc"}
    said, modules = loaded("generate", "the cat", "--json")
    assert json.loads(said)[0]["text"].startswith("the cat")
    assert "numpy" in modules
    assert not modules & {"torch", "pandas", "dvc", "matplotlib"}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("command", "words"),
    [
        (["next", "a"], ["ngrams is missing", "`dvc repro`"]),
        (["next", "a", "--corpus", "d"], ["'d' is not a corpus", "Allowed: c"]),
        (["next", "a", "--model", "rnn"], ["`networks` in params.yaml"]),
        (["neighbors", "a"], ["Only networks learn embeddings"]),
        (["generate", "a", "--temperature", "-1"], ["temperature is -1"]),
    ],
    ids=lambda value: " ".join(value),
)
def test_a_mistake_gets_one_message(make, command, words):
    project = make(story(lines=5)).run(TO_TOKENS)
    done = project.shell("nextgram", *command, check=False)
    one_message(done, *words)
    assert (done.returncode, done.stdout) == (1, "")


def test_outside_a_project(make):
    one_message(make().shell("nextgram", "tokens", "a", cwd="..", check=False), "nextgram init")
