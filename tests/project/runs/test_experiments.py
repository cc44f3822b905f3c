"""Real DVC experiments, and the commands that read them."""

import json
import re
import shutil

import pytest

from nextgram import load
from nextgram.runtime.errors import UserError
from tests.pipeline.quick import committed
from tests.support import TO_TOKENS, Project, one_message

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("experiments")]

# So long that DVC folds it in dvc.lock, where a space then goes missing.
SPACED = "the cat" + "  saw" * 30


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    project = committed(Project.make(tmp_path_factory.mktemp("experiments") / "p", with_git=True))
    project.dvc("exp", "run", "--name", "order", "-S", "ngram.n=5", "-S", "rnn.hidden=4")
    project.shell("git", "checkout", ".")
    project.dvc("checkout")
    project.dvc("exp", "run", "--temp", "--name", "stride", "-S", "windows.stride=2")
    hot = ["-S", "generate.temperature=3", "-S", f'generate.prompts=["{SPACED}"]']
    project.dvc("exp", "run", "--temp", "--name", "hot", *hot)
    project.dvc("exp", "run", "--temp", "--name", "partial", "-S", "ngram.n=1", "ngrams@c")
    project.dvc("exp", "run", "--queue", "--name", "broken", "-S", "ngram.n=0")
    project.dvc("exp", "run", "--run-all")
    return project


@pytest.fixture(scope="module")
def shown(project):
    """What `dvc exp show` says of each run."""
    _, commit = json.loads(project.dvc("exp", "show", "--json"))
    return {each["name"]: each["revs"][0] for each in commit["experiments"]} | {"base": commit}


def test_each_param_moves_a_metric_in_exp_show(project, shown):
    found = {
        name: run["data"]["metrics"]["artifacts/headline.json"]["data"]["c"]
        for name, run in shown.items()
    }
    assert found["order"]["ngram"]["valid_bpb"] < found["base"]["ngram"]["valid_bpb"]
    assert found["stride"]["windows"] > 1.9 * found["base"]["windows"]
    assert found["hot"]["ngram"]["distinct"] > found["base"]["ngram"]["distinct"]
    assert project.shell("git", "status", "--porcelain").stdout == ""


def test_compare_lists_the_runs_that_dvc_does(project, shown):
    listed = {run["name"]: run["rev"] for run in shown.values()}
    assert {run["name"]: run["rev"] for run in project.ask("compare")} == listed


def test_compare_shows_what_differs_and_names_the_failure(project):
    runs = {run["name"]: run for run in project.ask("compare")}
    assert runs["order"]["params"] == {
        "ngram.n": 5,
        "windows.stride": 4,
        "rnn.hidden": 4,
        "generate.prompts": ["the cat", ""],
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
    assert "c.ngram.valid_bpb" in project.dvc("metrics", "diff", "HEAD", "order")


def test_a_past_run_is_read_without_a_checkout(project):
    before = project.digests()
    assert project.load("model", rev="order").settings["ngram.n"] == 5
    assert project.load("model", rev="HEAD").settings["ngram.n"] == 3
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


def test_a_past_run_scores_rows_exports_and_learns_another_tokenizer(project, tmp_path):
    texts = ["the cat saw a dog.", "", "a zebra"]
    (tmp_path / "rows.txt").write_text("\n".join(texts))
    said = project.say("score", tmp_path / "rows.txt", "--per-document", "--rev", "order")
    project.say("export", "model", tmp_path / "model", "--rev", "order")
    expected = project.load("model", order=5).score(texts)
    assert not expected.equals(project.load("model").score(texts))
    assert [json.loads(row)["log_prob"] for row in said.splitlines()] == list(expected.log_prob)
    assert load.exported(tmp_path / "model").score(texts).equals(expected)

    asked = ("tokens", "the cat", "--tokenizer", "word")
    words = project.ask(*asked)
    changed = project.copy(tmp_path / "changed")
    changed.write("data/sources/c.txt", "zebra\n" * 99)
    assert changed.run(TO_TOKENS).ask(*asked, "--rev", "order") == words != changed.ask(*asked)


def test_a_prompt_with_two_spaces_has_scores(project):
    (hot,) = (run for run in project.ask("compare") if run["name"] == "hot")
    assert hot["params"]["generate.prompts"][0].startswith("the cat  saw  saw")
    assert hot["scores"]["ngram"]["valid_bpb"] > 0


def test_runs_are_told_apart_without_their_files_too(project, tmp_path):
    """That is how those of release 0.1.0, which record no params, are judged."""
    copy = project.copy(tmp_path / "copy")
    for folder in (".dvc/cache", ".dvc/tmp/nextgram"):
        shutil.rmtree(copy.root / folder, ignore_errors=True)
    runs = {run["name"]: run for run in copy.ask("compare")}
    assert runs["partial"]["status"] == "unfinished"
    assert {runs[name]["status"] for name in ("order", "stride", "hot")} == {"success"}
    assert runs["order"]["sample"] is None
    assert runs["order"]["vocabulary"] == runs["hot"]["vocabulary"] is not None
    assert runs["order"]["held_out"] == runs["hot"]["held_out"] is not None


def test_the_remedy_for_an_empty_cache_works(project, tmp_path):
    project.shell("git", "clone", ".", tmp_path / "clone")
    clone = Project(tmp_path / "clone")
    clone.shell("git", "fetch", "origin", "refs/exps/*/order:refs/exps/*/order")
    done = clone.shell("nextgram", "next", "the", "--rev", "HEAD", check=False)
    one_message(done, "not in DVC's cache", "dvc repro")
    with pytest.raises(UserError, match="not in DVC's cache") as refusal:
        clone.say("next", "the", "--rev", "order")
    clone.shell("bash", "-c", re.search("`(dvc exp run .*?)`", refusal.value.remedy)[1])
    asked = ("next", "the", "--rev", "order")
    assert clone.ask(*asked) == project.ask(*asked)
