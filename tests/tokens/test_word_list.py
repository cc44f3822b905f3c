"""`vocab.words`: a file that fixes the vocabulary."""

import pytest

import nextgram
from nextgram import UserError


def fitted(tmp_path, content, tokenizer="whitespace", **params):
    (tmp_path / "words.txt").write_bytes(content)
    params = {"vocab.words": tmp_path / "words.txt", **params}
    return nextgram.fit(["the cat sat", "the dog"], tokenizer=tokenizer, params=params)


@pytest.mark.parametrize(
    "content",
    [
        b"the\ncat\nzebra",
        "\ufeffzebra \r\n\n<s>\n</s>\n<unk>\r\nTHE\r\nthe\r\ncat".encode(),
    ],
)
def test_the_list_is_the_vocabulary(tmp_path, content):
    model = fitted(tmp_path, content, **{"clean.lowercase": True})
    assert model.tokenizer.words == [b"cat", b"the", b"zebra"]
    assert model.score(["the zebra", "the dog sat"]).unknown.tolist() == [0, 2]
    counts = model.top("the", k=9).set_index("token")["count"]
    assert (counts["<|unk|>"], counts["zebra"]) == (1, 0)


@pytest.mark.parametrize(
    ("content", "changes"),
    [
        (b"", {}),
        (b"cat K AE T\n", {}),
        ("cat\n".encode("utf-16"), {}),
        (b"don't\n", {"tokenizer": "word"}),
        (b"cat\n", {"tokenizer": "byte"}),
        (b"cat\n", {"vocab.min_count": 2}),
        (b"cat\n", {"vocab.words": "missing.txt"}),
    ],
)
def test_a_list_that_cannot_be_used(tmp_path, content, changes):
    with pytest.raises(UserError):
        fitted(tmp_path, content, **changes)


@pytest.mark.slow
def test_dvc_sees_an_edit_also_in_a_temporary_experiment(make):
    changes = {"tokenize": {"tokenizer": "word"}, "vocab": {"words": "words.txt"}}
    project = make(with_git=True, **changes)
    for words in (["cat"], ["cat", "dog"]):
        project.write("words.txt", "\n".join(words))
        project.dvc("repro", "tokenizer")
        assert project.load("tokenizer").words == [word.encode() for word in words]
    assert project.load("tokenizer", "byte").size == 257

    project.write("words.txt", "zebra")  # which git ignores
    with pytest.warns(nextgram.load.StaleWarning):
        project.load("tokenizer")
    project.dvc("exp", "run", "--temp", "--name", "other", "tokenizer")
    assert project.load("tokenizer", rev="other").words == [b"zebra"]
    assert "words.link" not in project.shell("git", "log", "--all", "--name-only").stdout
    assert (project.root / "words.txt").read_text() == "zebra"
