"""Each recipe in docs/scoring.md runs as it is written."""

import json
import random
import re

import pytest

from tests.books import REPO
from tests.corpus.forms import jsonl
from tests.support import story

pytestmark = pytest.mark.slow

PAGE = (REPO / "docs/scoring.md").read_text("utf-8")
FILTER, SELECT = re.findall(r"```sh\n(.*?)```", PAGE, re.DOTALL)


def rows(seed, stories, others):
    """Lines of the story, and lines of its words in any order, shuffled together."""
    chance, words = random.Random(seed), story().split()
    found = [{"kind": "story", "text": line} for line in story(seed, stories).splitlines()]
    found += [{"kind": "other", "text": " ".join(chance.sample(words, 8))} for _ in range(others)]
    chance.shuffle(found)
    return jsonl([*found, {"kind": "empty", "text": ""}, {"kind": "odd"}])


def kinds(path):
    return [json.loads(line)["kind"] for line in path.read_text("utf-8").splitlines()]


def test_filter_by_perplexity(trained, tmp_path):
    project = trained.copy(tmp_path / "copy")
    project.write("rows.jsonl", rows(1, 20, 40))
    project.shell("bash", "-euc", FILTER)
    assert kinds(project.root / "kept.jsonl") == 20 * ["story"]


def test_select_in_domain_text(make):
    project = make(with_git=True, tokenize={"tokenizer": "word"})
    project.write("domain.txt", story(2))
    project.write("sample-of-pool.jsonl", rows(3, 20, 180))
    own = '{"id": 1234567890123456789, "weight": 0.12345678901234567, "day": "2020-01-02", '
    pool = [own + line[1:] for line in rows(4, 10, 90).splitlines()]
    project.write("pool.jsonl", "\n".join([*pool, '{"id": null, "text": ""}']))
    project.shell("bash", "-euc", SELECT)
    assert kinds(project.root / "selected.jsonl") == 10 * ["story"]
    selected = (project.root / "selected.jsonl").read_text("utf-8").splitlines()
    unscored = [line.partition(', "tokens": ')[0] + "}" for line in selected]
    assert unscored == [line for line in pool if '"story"' in line]
