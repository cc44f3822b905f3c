"""The lowest versions that pyproject.toml allows. `.ci/lowest` installs them and runs these tests.

`python -m tests.lowest` prints them as pins.
"""

import json
import pkgutil
import sys
import tomllib
from importlib import import_module
from importlib.metadata import version

import pytest
from packaging.requirements import Requirement
from packaging.version import Version

from tests.books import REPO
from tests.support import BOTH, TO_TOKENS, Project, story


def lower_bounds():
    project = tomllib.loads((REPO / "pyproject.toml").read_text("utf-8"))["project"]
    bounds = {}
    for requirement in map(Requirement, project["dependencies"]):
        lowest = [each.version for each in requirement.specifier if each.operator == ">="]
        assert lowest, f"pyproject.toml gives {requirement.name} no lower bound"
        bounds[requirement.name] = lowest[0]
    return bounds


@pytest.mark.parametrize(("name", "bound"), lower_bounds().items())
def test_the_lower_bound_is_what_runs(name, bound):
    assert Version(Version(version(name)).public) == Version(bound)


def test_every_module_imports():
    modules = pkgutil.walk_packages([str(REPO / "nextgram")], "nextgram.")
    names = [module.name for module in modules if module.name != "nextgram.__main__"]
    assert len([import_module(name) for name in names]) > 50


def test_a_nul_is_one_byte(make):
    tokenizer = make(tokenize={"tokenizer": "bpe"}).run(TO_TOKENS).load("tokenizer")
    assert list(tokenizer.encode("\0")) == [0]


def test_a_short_run(make, tmp_path):
    """The networks train in this process, and DVC runs the n-gram stages as an experiment."""
    project = make(with_git=True, networks=BOTH, tokenize={"tokenizer": "bpe"}).run()
    assert set(project.metrics["c"]) > {"ngram", *BOTH, "mixture"}
    assert "the cat" in project.say("generate", "the cat", "--model", "mixture")
    assert "--temperature" in project.say("generate", "--help")

    texts = {
        "a.json": json.dumps([{"text": line} for line in story(1).splitlines()]),
        "b.html": "<html><body><p>a page</p></body></html>",
        "c.rtf": r"{\rtf1 a letter}",
        "d.srt": "1\n00:00:01,000 --> 00:00:02,000\na subtitle\n",
    }
    for name, content in texts.items():
        Project(tmp_path).write(f"texts/{name}", content)
    project.say("add", "mine", tmp_path / "texts")
    project.set(networks=[]).commit()
    project.shell(sys.executable, "-m", "dvc", "exp", "run", "--name", "low", "-S", "~corpora.c")
    assert project.ask("compare")[-1]["scores"]["ngram"]["valid_bpb"] > 0
    documents = project.ask("show", "corpus", "--split", "test", "-n", 99, "--rev", "low")
    last = [document["text"] for document in documents["documents"][-3:]]
    assert last == ["a page", "a letter", "a subtitle"]


if __name__ == "__main__":
    for name, bound in lower_bounds().items():
        print(f"{name}=={bound}")
