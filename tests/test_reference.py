"""Figures from outside the project, which it must reproduce."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

from nextgram.generation.params import Sampling
from nextgram.generation.sampler import distribution
from nextgram.runtime.errors import UserError
from nextgram.tensors.embeddings import Embeddings
from nextgram.tensors.params import EmbedParams
from nextgram.tokens.stream import Stream
from tests.support import NO_HELD_OUT, TO_INDEX, TO_TOKENS, Project


def numbers(text):
    return [int(word) for word in text.split()]


def stream(project, split="train"):
    return Stream(project.root / "data/tokens/c", split, project.load("tokenizer"))


# Sebastian Raschka, Build a Large Language Model (From Scratch), chapter 2.


@pytest.fixture
def verdict(make, mirror):
    def with_tokenizer(name, **changes):
        text = (mirror / "the-verdict.txt").read_bytes()
        project = make(text, "file", split=NO_HELD_OUT, tokenize={"tokenizer": name}, **changes)
        return project.run(TO_TOKENS)

    return with_tokenizer


def test_the_verdict_in_words(verdict):
    project = verdict("word")
    assert len("".join(pd.read_parquet(project.root / "data/text/c").text)) == 20479
    ids, words = stream(project).read()[1:-1], project.load("tokenizer")
    assert (len(ids), len(set(ids))) == (4690, 1130)
    labels = [words.label(i) for i in (0, 50, 1129, 1130, 1131)]
    assert labels == ["!", "Hermia", "yourself", "<|endoftext|>", "<|unk|>"]
    sentence = '"It\'s the last he painted, you know," Mrs. Gisburn said with pardonable pride.'
    assert words.encode(sentence) == numbers(
        "1 56 2 850 988 602 533 746 5 1126 596 5 1 67 7 38 851 1108 754 793 7"
    )
    text = "Hello, do you like tea? <|endoftext|> In the sunlit terraces of the palace."
    ids = words.encode(text, allow_marker=True)
    assert ids == numbers("1131 5 355 1126 628 975 10 1130 55 988 956 984 722 988 1131 7")
    assert words.decode(ids) == text.replace("Hello", "<|unk|>").replace("palace", "<|unk|>")
    with pytest.raises(UserError, match="'Hello'"):
        words.encode(text, allow_marker=True, strict=True)


def test_the_verdict_in_gpt2_tokens_and_windows(verdict):
    project = verdict("gpt2", windows={"length": 4, "stride": 1}, embed={"dim": 256})
    text = "Hello, do you like tea? <|endoftext|> In the sunlit terracesof someunknownPlace."
    assert project.load("tokenizer").encode(text, allow_marker=True) == numbers(
        "15496 11 466 345 588 8887 30 220 50256 554 262 4252 18250 8812 2114 1659 617 34680 "
        "27271 13"
    )
    ids = stream(project).read()[1:-1].tolist()
    assert (len(ids), ids[50:55]) == (5145, [290, 4920, 2241, 287, 257])

    first = project.run(["windows"]).load("windows")[0]
    assert [side.tolist() for side in first] == [[40, 367, 2885, 1464], [367, 2885, 1464, 1807]]

    windows = project.set(windows={"stride": 4}).run(["vocab", "windows", "embed"]).load("windows")
    assert (len(windows), windows[1][0].tolist()) == (1286, [1807, 3619, 402, 271])
    assert [side.tolist() for side in windows[7]] == [[284, 3285, 326, 11], [3285, 326, 11, 287]]
    embeddings = project.load("embeddings")
    assert embeddings.token.weight.shape == (50257, 256)
    assert embeddings.position.weight.shape == (4, 256)
    inputs, _ = next(iter(project.load("dataloader", batch_size=8)))
    assert embeddings(inputs).shape == (8, 4, 256)

    project.set(windows={"length": 256, "stride": 1}).run(["windows"])
    path = project.root / "artifacts/c/windows/train.pt"
    assert torch.load(path)["targets"].shape == (4889, 256)
    assert path.stat().st_size < 23_000


def test_the_seeded_embedding():
    row = Embeddings.draw(6, 4, EmbedParams(dim=3, seed=123)).token.weight[3]
    assert row.tolist() == pytest.approx([-0.4015, 0.9666, -1.1481], abs=5e-5)


# Gavin Morrice, Learning language models with Ruby.


@pytest.fixture
def cat(make):
    def with_order(n):
        return make(
            "the cat sat on the mat",
            split=NO_HELD_OUT,
            tokenize={"tokenizer": "whitespace"},
            ngram={"n": n, "smoothing": "mle"},
        ).run(TO_INDEX)

    return with_order


def greedy(project, prompt, tokens):
    return project.ask("generate", prompt, "--temperature", 0, "--max-tokens", tokens)[0]["text"]


def chances(project, prompt):
    return {each["token"]: each["probability"] for each in project.ask("next", prompt)}


def test_the_unigram_cat(cat):
    project = cat(1)
    found = chances(project, "")
    words = 1 - found.pop("<|endoftext|>")
    expected = {"the": 1 / 3, **dict.fromkeys(["cat", "sat", "on", "mat"], 1 / 6)}
    assert {word: chance / words for word, chance in found.items()} == pytest.approx(expected)
    assert greedy(project, "", 3) == "the the the"


def test_the_bigram_cat(cat):
    project = cat(2)
    assert chances(project, "the") == pytest.approx({"cat": 0.5, "mat": 0.5})
    assert greedy(project, "the", 7) == "the cat sat on the cat sat on"


def test_the_trigram_cat(cat):
    project = cat(3)
    assert greedy(project, "the cat", 20) == "the cat sat on the mat"
    assert greedy(project, "sat on", 20) == "sat on the mat"
    assert greedy(project, "i want to", 20) == "i want to"


@pytest.mark.slow
def test_the_frankenstein_trigram(make, mirror):
    project = make(
        (mirror / "frankenstein_text.txt").read_bytes(),
        split=NO_HELD_OUT,
        clean={"lowercase": True},
        tokenize={"tokenizer": "cl100k_base", "prefix_space": True},
        ngram={"smoothing": "mle"},
    ).run(TO_INDEX)
    assert project.ask("tokens", "the cat sat on the mat")["ids"] == numbers(
        "279 8415 7731 389 279 5634"
    )
    assert project.load("tokenizer").encode("polymorphic") == [10097, 1631, 41969]
    assert greedy(project, "in my pain, I felt", 3) == "in my pain, i felt the greatest attention"


@pytest.mark.parametrize(("temperature", "expected"), [(0.5, 0.1), (1, 0.25), (2, 0.366)])
def test_temperature(temperature, expected):
    found = distribution(np.log([0.25, 0.75]), Sampling(temperature=temperature))
    assert found == pytest.approx([expected, 1 - expected], abs=5e-5)


# KenLM. data/README.md says how its scores were made.


@pytest.fixture(scope="module")
def frankenstein(tmp_path_factory, mirror):
    lines = (mirror / "frankenstein_text.txt").read_bytes().splitlines(keepends=True)
    files = {"train.txt": b"".join(lines[:3040]), "test.txt": b"".join(lines[-169:])}
    project = Project.make(tmp_path_factory.mktemp("kenlm"), files, tokenize={"tokenizer": "gpt2"})
    return project.run(TO_TOKENS)


@pytest.mark.parametrize(
    ("n", "prune", "perplexity"),
    [
        (2, [], 199.537),
        (3, [], 190.441),
        (4, [], 189.846),
        (5, [], 189.823),
        (3, [0, 0, 1], None),
        (5, [0, 1, 1, 2], None),
    ],
)
def test_every_token_scores_as_in_kenlm(frankenstein, n, prune, perplexity):
    frankenstein.set(ngram={"n": n, "prune": prune}).run(["ngrams", "evaluate"])
    scores = pd.read_parquet(Path(__file__).parent / "data/kenlm-log10.parquet")
    expected = scores[" ".join(map(str, [n, *prune]))]
    ours = frankenstein.load("model").log_probs(stream(frankenstein, "test").read())
    assert np.abs(ours / np.log(10) - expected).max() < 1e-4

    result = frankenstein.json("artifacts/results/c/evaluate.json")["splits"]["test"]
    assert (result["tokens"], result["bytes"]) == (3788, 16111)
    found = result["models"]["ngram"]
    assert found["perplexity"] == pytest.approx(perplexity or 10 ** -expected.mean(), abs=1e-3)
    assert found["bpb"] == pytest.approx(-expected.sum() * np.log2(10) / 16111, abs=1e-5)


def test_the_discounts_are_kenlms(frankenstein):
    frankenstein.set(ngram={"n": 5, "prune": []}).run(["ngrams"])
    orders = frankenstein.json("artifacts/c/models/ngram/config.json")["orders"]
    assert orders[0]["discounts"] == pytest.approx([0.555779, 1.06966, 1.64093], abs=1e-5)
    assert orders[4]["discounts"] == pytest.approx([0.982711, 1.51012, 1.61889], abs=1e-5)
