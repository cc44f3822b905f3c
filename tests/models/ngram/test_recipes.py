"""The recipes of docs/kenlm.md, on a general model of plays and a novel as the domain."""

import contextlib
import shlex

import pytest

import nextgram
from nextgram import load
from tests.api.test_examples import blocks
from tests.support import Project


@pytest.mark.slow
def test_the_recipes_adapt_a_model_and_pick_the_right_hypothesis(tmp_path, mirror):
    here, names = Project(tmp_path), {}
    plays = (mirror / "tinyshakespeare.txt").read_text("utf-8").lower().splitlines()[:6000]
    novel = (mirror / "frankenstein_text.txt").read_text("utf-8").lower().splitlines()
    nextgram.fit(plays, tokenizer="whitespace").save(tmp_path / "general.arpa")
    here.write("domain.txt", "\n".join(novel[:600]))
    here.write("domain-valid.txt", "\n".join(novel[600:700]))
    with contextlib.chdir(tmp_path):
        for program in blocks("kenlm.md", "python"):
            exec(program, names)
    for command in blocks("kenlm.md", "sh")[0].splitlines():
        here.say(*shlex.split(command)[1:])

    test = " ".join(novel[700:750])
    bpb = {key: names[key].score(test).bpb[0] for key in ("general", "domain", "adapted")}
    assert bpb["adapted"] < bpb["domain"] < bpb["general"]
    assert names["best"].text.tolist() == ["i could not sleep"]
    assert names["words"].word.tolist() == ["i", "could", "not", "sleep"]
    by_commands, by_python = (load.arpa(tmp_path / f"{name}.arpa") for name in ("small", "adapted"))
    assert by_commands.log_prob(test) == pytest.approx(by_python.log_prob(test), rel=0.01)
