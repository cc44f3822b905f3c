"""Our threads take turns at Python's parser, which can fail when two are in it at once."""

import ast
import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import nextgram
from nextgram.models.ngram import shards
from nextgram.phrases import build
from nextgram.project.pipeline.code_hash import code_hashes
from tests.support import NO_HELD_OUT, TO_INDEX, Project

LINES = ["".join(random.Random(seed).choices("abcdefgh", k=40)) for seed in range(10)]


@pytest.fixture
def crowds(monkeypatch):
    """How many threads were in a slowed parser, each time that one of a pool's entered it."""
    inside, seen, parse = set(), [], ast.parse

    def slowly(*arguments, **options):
        if threading.current_thread() is not threading.main_thread():
            inside.add(threading.get_ident())
            seen.append(len(inside))
            time.sleep(0.005)
            inside.remove(threading.get_ident())
        return parse(*arguments, **options)

    monkeypatch.setattr(ast, "parse", slowly)
    monkeypatch.setenv("NEXTGRAM_WORKERS", "2")
    return seen


def test_estimating_in_shards(crowds, monkeypatch):
    monkeypatch.setattr(shards, "SHARD", 100)
    nextgram.fit(LINES, tokenizer="byte", n=2)
    assert max(crowds) == 1


def test_building_the_phrase_index(crowds, monkeypatch, tmp_path):
    monkeypatch.setattr(build, "CHUNK", 23)
    Project.make(tmp_path, "\n".join(LINES), split=NO_HELD_OUT).run(TO_INDEX)
    assert max(crowds) == 1


def test_hashing_code_for_two_requests(crowds, tmp_path):
    (tmp_path / "stages").mkdir()
    stages = [f"stage_{number}" for number in range(8)]
    for stage in stages:
        (tmp_path / f"stages/{stage}.py").write_text("print(1)")
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda stage: code_hashes([stage], tmp_path), stages))
    assert max(crowds) == 1
