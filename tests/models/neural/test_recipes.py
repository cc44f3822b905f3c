"""The recipes of docs/networks.md run as written, on made-up texts and at a small effort."""

import random
import re

import pytest

from tests.books import REPO
from tests.support import Project, story

pytestmark = pytest.mark.slow

PAGE = (REPO / "docs/networks.md").read_text("utf-8").partition("\n## Recipes\n")[2]
RECIPES = {
    section.partition("\n")[0]: "".join(re.findall(r"```sh\n(.*?)```", section, re.DOTALL))
    for section in PAGE.split("\n### ")[1:]
}
QUICKLY = """dvc() {
  command dvc "$@" -S 'networks=[rnn]' -S train.effort=0.05 -S train.threads=1 -S rnn.validations=2
}
"""


def follow(folder, title, files, made):
    here = Project(folder)
    for name, text in files.items():
        here.write(name, text)
    said = here.shell("bash", "-euc", QUICKLY + RECIPES[title]).stdout
    (scores,) = Project(folder / made).metrics.values()
    return scores, said


def test_tiny_shakespeare(tmp_path):
    play = "".join(f"ROMEO:\n{line}\n\n" for line in story().splitlines())
    scores, said = follow(tmp_path, "Tiny Shakespeare", {"input.txt": play}, "shakespeare")
    assert scores["mixture"]["valid_perplexity"] < scores["rnn"]["valid_perplexity"] < 15
    assert "ROMEO:" in said


def test_penn_treebank(tmp_path):
    splits = {"train": story(0), "valid": story(1, 20), "test": story(2, 20)}
    files = {f"ptb/ptb.{split}.txt": text for split, text in splits.items()}
    scores, _ = follow(tmp_path, "Penn Treebank", files, "treebank")
    assert scores["mixture"]["test_perplexity"] < 10
    assert scores["mixture"]["test_unknown_rate"] == 0


def test_a_list_of_names(tmp_path):
    pick = random.Random(0).choice
    names = {"".join(pick("bdlmnrz") + pick("aeio") for _ in range(3)) for _ in range(800)}
    scores, _ = follow(
        tmp_path, "A list of names", {"names.txt": "\n".join(sorted(names))}, "names"
    )
    assert scores["mixture"]["test_perplexity"] < 8  # 4.2 at best
