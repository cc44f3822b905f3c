"""The pipeline as DVC runs it."""

import json
import os
import re
import shutil
import sys

import pytest

from nextgram.project.layout import REPORT
from nextgram.runtime.errors import UserError
from nextgram.storage.settings import read_yaml
from nextgram.views.text import figure
from tests.books import REPO
from tests.pipeline.quick import committed
from tests.support import BOTH, Project, in_checkout, need, one_message

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("pipeline")]


def ran(output):
    """The stages that ran, less the check, which in a project from `init` always does."""
    return set(re.findall(r"Running stage '([^']+)'", output)) - {"check"}


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    project = Project.make(tmp_path_factory.mktemp("dvc") / "a", with_git=True, networks=BOTH)
    project.said = project.make_target("quickstart").stdout
    project.changed = project.shell("git", "status", "--porcelain", "--untracked-files").stdout
    project.commit()
    return project


@pytest.fixture
def project(built, tmp_path):
    return built.copy(tmp_path / "copy")


def test_a_second_repro_runs_nothing_and_git_stays_clean(built):
    assert ran(built.dvc("repro")) == set()
    assert built.shell("git", "status", "--porcelain").stdout == ""
    assert built.changed.splitlines() == ["?? artifacts/metrics.json", "?? dvc.lock"]


def test_quickstart_ends_with_samples_scores_and_paths(built):
    score = built.metrics["c"]["rnn"]["test_perplexity"]
    assert re.search(rf"rnn +{figure(score)} +[\d.]+ +the cat", built.said)
    assert "artifacts/report/index.html" in built.said
    assert built.said.rstrip().endswith("nextgram explore")


def test_the_committed_results_meet_their_targets():
    scores = in_checkout("show", "HEAD:artifacts/metrics.json")
    found = {
        name: each["test_perplexity"]
        for name, each in json.loads(scores)["frankenstein"].items()
        if name in ("ngram", *BOTH, "mixture")
    }
    for name, ratio in {"rnn": 0.70, "transformer": 0.70, "mixture": 0.58}.items():
        assert found[name] / found["ngram"] <= ratio
        assert f"{found[name]:.1f}" in (REPO / "docs/models.md").read_text("utf-8")


def test_another_clone_gives_the_same_bytes_whatever_the_machine_settings(built, tmp_path):
    built.shell("git", "clone", ".", clone := tmp_path / "another folder")
    other = Project(clone)
    plain_locale = {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"}
    other.shell("git", "mv", "dvc.lock", "old.lock")
    other.dvc(
        "repro", NEXTGRAM_MEMORY="1KB", NEXTGRAM_WORKERS="1", OMP_NUM_THREADS="1", **plain_locale
    )
    assert other.digests() == built.digests()
    assert read_yaml(clone / "dvc.lock") == read_yaml(clone / "old.lock")
    for command in ("generate", "next", "tokens", "find"):
        other.shell("nextgram", command, "“é”", **plain_locale)
    ids = json.loads(other.shell("nextgram", "tokens", "“é”", "--json", **plain_locale).stdout)[
        "ids"
    ]
    assert bytes(ids).decode() == "“é”"


READERS = {"evaluate@c", "generate@c", "report"}
RNN, TRANSFORMER = ({f"train@c-{name}", f"score@c-{name}"} for name in BOTH)


@pytest.mark.parametrize(
    ("change", "stages"),
    [
        ({"generate": {"temperature": 1.5}}, {"generate@c", "report"}),
        ({"ngram": {"n": 4}}, {"ngrams@c", *READERS}),
        ({"windows": {"stride": 3}}, {"windows@c", *RNN, *TRANSFORMER, *READERS}),
        ({"rnn": {"hidden": 8}}, {*RNN, *READERS}),
    ],
    ids=["temperature", "n", "stride", "rnn"],
)
def test_a_change_reruns_only_what_it_affects(project, change, stages):
    assert ran(project.set(**change).dvc("repro")) == stages


def append(path, text):
    with path.open("a", encoding="utf-8") as file:
        file.write(text)


def test_a_change_to_the_installed_library_reruns_what_it_shapes(project, tmp_path):
    shutil.copytree(REPO / "nextgram", library := tmp_path / "installed/nextgram")
    append(library / "tokens/tokenizer.py", "# A remark.\n")
    assert ran(project.dvc("repro", PYTHONPATH=str(library.parent))) == set()
    append(library / "generation/sampler.py", "BLOCK = 2\n")
    assert ran(project.dvc("repro", PYTHONPATH=str(library.parent))) == {"generate@c", "report"}


def test_in_a_checkout_an_experiment_runs_and_records_the_code_that_it_was_given(project):
    shutil.copytree(REPO / "nextgram", project.root / "nextgram")
    shutil.copy(REPO / "dvc.yaml", project.root)
    project.commit()
    sampler = project.root / "nextgram/generation/sampler.py"
    append(sampler, "def draw(weights, generator):\n    return int(weights.argmax())\n")
    project.dvc("exp", "run", "--queue", "--name", "queued")
    said = project.shell("dvc", "exp", "run", "--temp", "--name", "temporary")
    project.shell("git", "checkout", sampler)
    project.dvc("exp", "run", "--run-all")

    assert ran(said.stdout) == {"generate@c", "report"}
    assert "`nextgram report --rev temporary`" in said.stderr
    page = project.ask("report", "--rev", "temporary", "--no-browser")["file"]
    assert project.root.joinpath(page).read_bytes() != project.root.joinpath(REPORT).read_bytes()
    (greedy,) = project.ask("generate", "the cat", "--temperature", 0)
    assert project.ask("show", "samples")[0]["text"] != greedy["text"]
    for name in ("queued", "temporary"):
        assert project.ask("show", "samples", "--rev", name)[0]["text"] == greedy["text"]


def test_a_bad_param_fails_before_any_output_is_removed(project, built):
    done = project.set(generate={"temperature": "0,5"}).shell(
        "dvc", "repro", "generate@c", check=False
    )
    assert "generate.temperature is '0,5'" in done.stderr
    assert project.digests() == built.digests()


def test_an_experiment_that_stopped_early_is_refused_with_the_command_that_mends_it(make):
    project = committed(make(with_git=True))
    project.dvc("exp", "run", "--temp", "--name", "part", "-S", "split.test=0.5", "ngrams@c")
    project.dvc("exp", "run", "--temp", "--name", "none", "-S", "clean.lowercase=true", "fetch@c")
    with pytest.raises(UserError, match=r"In none: .*left over.*clean\.lowercase was false"):
        project.say("tokens", "Hello", "--rev", "none")
    with pytest.raises(UserError, match=r"In part: .*index.* another split") as caught:
        project.say("find", "cat", "--rev", "part")
    (command,) = re.findall("`(.+?)`", caught.value.remedy)
    project.shell("bash", "-c", command)
    assert (
        0
        < project.ask("find", "cat", "--rev", "part")["count"]
        < project.ask("find", "cat")["count"]
    )


def test_push_and_pull_restore_everything(project, tmp_path):
    project.dvc("remote", "add", "--default", "folder", tmp_path / "remote")
    project.commit()
    project.dvc("push")
    project.shell("git", "clone", ".", tmp_path / "clone")
    (clone := Project(tmp_path / "clone")).dvc("pull")
    assert clone.digests() == project.digests()
    assert ran(clone.dvc("repro")) == set()


def test_the_loss_curves_are_dvc_plots(built):
    shown = json.loads(built.dvc("plots", "diff", "HEAD", "--json"))
    assert set(shown["data"]) == {f"artifacts/c/models/{name}/loss.csv" for name in BOTH}
    assert not shown.get("errors")


def test_after_a_full_disk_the_advised_checkout_restores_the_earlier_results(
    project, built, tmp_path
):
    need(sys.platform == "linux", "needs ulimit")
    small_disk = '[ "$2" = stages.ngrams ] && ulimit -f 8'
    (tmp_path / "python").write_text(f'#!/bin/bash\n{small_disk}\nexec {sys.executable} "$@"\n')
    (tmp_path / "python").chmod(0o755)
    tools = {"PATH": f"{tmp_path}:{os.environ['PATH']}", "SHELL": "/bin/sh"}
    done = project.set(ngram={"n": 4}).shell("dvc", "repro", check=False, **tools)
    one_message(done, "The disk is full", "`dvc checkout`")
    project.dvc("checkout")
    assert project.digests() == built.digests()
