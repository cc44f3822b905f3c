"""The recipes of docs/networks.md, line by line, on made-up texts and at a small effort."""

import random
import re
import shlex

import pytest
from ruamel.yaml import YAML

from tests.books import REPO
from tests.support import Project, story

pytestmark = pytest.mark.slow

PAGE = (REPO / "docs/networks.md").read_text("utf-8").partition("\n## Recipes\n")[2]
RECIPES = {
    section.partition("\n")[0]: "".join(re.findall(r"```sh\n(.*?)```", section, re.DOTALL))
    for section in PAGE.split("\n### ")[1:]
}
QUICKLY = {"networks": ["rnn"], "train": {"effort": 0.05, "threads": 1}, "rnn": {"validations": 2}}


def follow(folder, title, files):
    """DVC's part is tested elsewhere: here its stages run in this process, which is quicker."""
    here, said = Project(folder), ""
    for name, text in files.items():
        here.write(name, text)
    for line in RECIPES[title].splitlines():
        match shlex.split(line):
            case ["cd", name]:
                here = Project(here.root / name)
            case ["nextgram", *arguments]:
                said = here.say(*arguments)
            case ["dvc", "exp", "run", *options] if set(options[::2]) == {"-S"}:
                for section, key, value in (re.split("[.=]", s, maxsplit=2) for s in options[1::2]):
                    here.set(**{section: {key: YAML(typ="safe").load(value)}})
                here.set(**QUICKLY).run()
            case _:
                pytest.fail(f"This test cannot follow {line!r}.")
    (scores,) = here.metrics.values()
    return scores, said


def test_tiny_shakespeare(tmp_path):
    play = "".join(f"ROMEO:\n{line}\n\n" for line in story().splitlines())
    scores, said = follow(tmp_path, "Tiny Shakespeare", {"input.txt": play})
    assert scores["mixture"]["valid_perplexity"] < scores["rnn"]["valid_perplexity"] < 15
    assert "ROMEO:" in said


def test_penn_treebank(tmp_path):
    splits = {"train": story(0), "valid": story(1, 20), "test": story(2, 20)}
    files = {f"ptb/ptb.{split}.txt": text for split, text in splits.items()}
    scores, _ = follow(tmp_path, "Penn Treebank", files)
    assert scores["mixture"]["test_perplexity"] < 10
    assert scores["mixture"]["test_unknown_rate"] == 0


def test_a_list_of_names(tmp_path):
    pick = random.Random(0).choice
    names = {"".join(pick("bdlmnrz") + pick("aeio") for _ in range(3)) for _ in range(800)}
    scores, _ = follow(tmp_path, "A list of names", {"names.txt": "\n".join(sorted(names))})
    assert scores["mixture"]["test_perplexity"] < 8  # 4.2 at best


def test_a_gigabyte(tmp_path):
    scores, _ = follow(tmp_path, "A gigabyte", {"large.txt": story(lines=3000)})
    assert scores["windows"] > 500
    assert scores["mixture"]["test_perplexity"] < 10
