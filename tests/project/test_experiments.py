"""Real DVC experiments, and the commands that read them."""

import json
import re

import pytest

from nextgram import load
from nextgram.runtime.errors import UserError
from tests.support import Project

pytestmark = pytest.mark.xdist_group("experiments")


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    project = Project.make(tmp_path_factory.mktemp("experiments") / "p", with_git=True)
    project.dvc("repro")
    project.commit()
    project.dvc("exp", "run", "--name", "order", "-S", "ngram.n=5", "-S", "rnn.hidden=4")
    project.shell("git", "checkout", ".")
    project.dvc("checkout")
    project.dvc("exp", "run", "--temp", "--name", "stride", "-S", "windows.stride=2")
    project.dvc("exp", "run", "--temp", "--name", "hot", "-S", "generate.temperature=3")
    project.dvc("exp", "run", "--temp", "--name", "partial", "-S", "ngram.n=1", "ngrams@c")
    project.dvc("exp", "run", "--queue", "--name", "broken", "-S", "ngram.n=0")
    project.dvc("exp", "run", "--run-all")
    return project


def test_each_param_moves_a_metric_in_exp_show(project):
    _, commit = json.loads(project.dvc("exp", "show", "--json", "--hide-failed"))
    runs = {each["name"]: each["revs"][0] for each in commit["experiments"]} | {"base": commit}
    found = {
        name: run["data"]["metrics"]["artifacts/metrics.json"]["data"]["c"]
        for name, run in runs.items()
    }
    assert found["order"]["ngram"]["test_bpb"] < found["base"]["ngram"]["test_bpb"]
    assert found["stride"]["windows"] > 1.9 * found["base"]["windows"]
    assert found["hot"]["ngram"]["distinct"] > found["base"]["ngram"]["distinct"]
    assert project.shell("git", "status", "--porcelain").stdout == ""


def test_compare_shows_what_differs_and_names_the_failure(project):
    runs = {run["name"]: run for run in project.ask("compare")}
    assert runs["order"]["params"] == {
        "ngram.n": 5,
        "windows.stride": 4,
        "rnn.hidden": 4,
        "generate.temperature": 0.8,
    }
    assert runs["hot"]["sample"].startswith("the cat")
    assert runs["hot"]["sample"] != runs["stride"]["sample"]
    assert (runs["broken"]["status"], runs["broken"]["scores"]) == ("failed", {})

    shown = project.say("compare", "--plot", "ngram.n", "--metric", "test_bpb", "--out", "n.svg")
    assert "broken failed" in shown
    assert re.search(r"\n +3 +[\d.]+ +█.*\n +5 +[\d.]+ +█", shown)  # one chart, despite rnn.hidden
    assert "partial has no scores" in shown
    assert (runs["partial"]["scores"], runs["partial"]["sample"]) == ({}, None)
    assert f"{runs['order']['scores']['ngram']['test_bpb']:.4f}" in shown
    assert "ngram test_bpb" in (project.root / "n.svg").read_text("utf-8")
    with pytest.raises(UserError, match="differs between the runs"):
        project.say("compare", "--plot", "embed.dim")


def test_dvcs_own_diffs_are_useful(project):
    assert "ngram.n" in project.dvc("params", "diff", "HEAD", "order")
    assert "c.ngram.test_bpb" in project.dvc("metrics", "diff", "HEAD", "order")


def test_a_past_run_is_read_without_a_checkout(project):
    before = project.digests()
    assert project.load("model", rev="order").n == 5
    assert project.load("model", rev="HEAD").n == 3
    assert len(project.load("windows", rev="stride")) > len(project.load("windows"))
    assert len(project.ask("show", "ngrams", "--rev", "order")[0]["ids"]) == 5
    assert project.ask("generate", "the cat", "--rev", "hot") == project.ask(
        "generate", "the cat", "--temperature", 3
    )
    assert project.digests() == before
    with pytest.raises(load.UserError, match="not one git revision or experiment"):
        project.load("vocab", rev="nope")
    with pytest.raises(UserError, match="not in DVC's cache"):
        project.load("vocab", rev="HEAD~1")


def test_make_sweep_reruns_only_what_each_setting_affects(project, tmp_path):
    copy = project.copy(tmp_path / "copy")
    with (copy.root / "stages/clean.py").open("a") as file:
        file.write("    open(__import__('os').environ['DVC_ROOT'] + '/cleaned', 'w').close()\n")
    copy.dvc("commit", "--force")
    copy.commit()
    for _ in range(2):  # the names are taken the second time
        said = copy.make_target("sweep", "SWEEP=ngram.n=2").stdout
        assert re.search(r"n-2 +ngram.n=2 +\d", said)
    assert not (copy.root / "cleaned").exists()
