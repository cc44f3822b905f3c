"""Each recipe in docs/scoring.md runs as it is written."""

import json
import random
import re

import pytest

from tests.books import REPO
from tests.corpus.forms import jsonl
from tests.support import STAGES, story

pytestmark = pytest.mark.slow

PAGE = (REPO / "docs/scoring.md").read_text("utf-8")
FILTER, SELECT = re.findall(r"```sh\n(.*?)```", PAGE, re.DOTALL)


def rows(seed, stories, others):
    """Lines of the story, and lines of its words in any order, shuffled together."""
    rng, words = random.Random(seed), story().split()
    found = [{"kind": "story", "text": line} for line in story(seed, stories).splitlines()]
    found += [{"kind": "other", "text": " ".join(rng.sample(words, 8))} for _ in range(others)]
    rng.shuffle(found)
    return jsonl([*found, {"kind": "empty", "text": ""}, {"kind": "malformed"}])


def kinds(path):
    return [json.loads(line)["kind"] for line in path.read_text("utf-8").splitlines()]


@pytest.mark.parametrize("tokenizer", ["bpe", "word"])
def test_the_filter_keeps_what_is_like_the_corpus(make, tokenizer):
    rare = "".join(f"x{n} y{n}\n" for n in range(300))  # which make the unknown word a common one
    project = make(story() + rare, tokenize={"tokenizer": tokenizer}, vocab={"min_count": 2})
    project.run(STAGES[: STAGES.index("ngrams") + 1])
    gibberish = jsonl(20 * [{"kind": "gibberish", "text": "qzxj vkwq"}])
    project.write("rows.jsonl", rows(1, 20, 20) + gibberish)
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
