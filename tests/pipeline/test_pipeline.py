"""The pipeline as DVC runs it."""

import ast
import json
import re

import pytest

from nextgram.storage.settings import read_yaml
from tests.books import REPO
from tests.support import BOTH, PIPELINE, Project, in_checkout, story

pytestmark = pytest.mark.xdist_group("pipeline")


def imports(path):
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (node.module, *(f"{node.module}.{alias.name}" for alias in node.names))


def code_of(path, found):
    found.add(path)
    for module in imports(path):
        file = REPO / f"{module.replace('.', '/')}.py"
        # The check of all params can stop a stage, and can never change what it writes.
        if file.is_file() and file not in found and module != "nextgram.params":
            code_of(file, found)
    return found


@pytest.mark.parametrize("name", PIPELINE)
def test_a_stage_depends_on_the_code_that_it_imports(name):
    stage = PIPELINE[name].get("do", PIPELINE[name])
    assert re.fullmatch(
        rf"python -m stages\.{name}( \$\{{(key|item\.corpus|item\.model)\}})*", stage["cmd"]
    )
    paths = [REPO / dep for dep in stage["deps"] if dep.startswith(("nextgram", "stages"))]
    listed = {
        file for path in paths for file in (path.glob("[!_]*.py") if path.is_dir() else [path])
    }
    imported = code_of(REPO / f"stages/{name}.py", set())
    assert imported - listed == set()
    whole = {"base", "tokens"}
    if name in ("mixture", "evaluate", "generate", "probe", "describe"):
        whole |= {"ngram", "networks", "tensors", "phrases"}
    assert {file.parent.name for file in listed - imported} <= whole


def test_every_stage_file_is_a_stage_and_packages_import_nothing():
    assert {path.stem for path in (REPO / "stages").glob("[!_]*.py")} == set(PIPELINE)
    packages = [*(REPO / "nextgram").rglob("__init__.py"), REPO / "stages/__init__.py"]
    assert [module for path in packages for module in imports(path)] == []


def ran(output):
    return set(re.findall(r"Running stage '([^']+)'", output))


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
    assert re.search(rf"rnn +{score:.1f} +[\d.]+ +the cat", built.said)
    assert "artifacts/report/index.html" in built.said


def test_the_committed_results_meet_their_targets():
    scores = in_checkout("show", "HEAD:artifacts/metrics.json")
    found = {
        name: each["test_perplexity"]
        for name, each in json.loads(scores)["frankenstein"].items()
        if name in ("ngram", *BOTH, "mixture")
    }
    for name, ratio in {"rnn": 0.80, "transformer": 0.90, "mixture": 0.66}.items():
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


READERS = {"mixture@c", "evaluate@c", "generate@c", "probe@c", "report"}


@pytest.mark.parametrize(
    ("change", "stages"),
    [
        ({"generate": {"temperature": 1.5}}, {"generate@c", "report"}),
        ({"ngram": {"n": 4}}, {"ngrams@c", "describe@c", *READERS}),
        ({"windows": {"stride": 3}}, {"windows@c", "train@c-rnn", "train@c-transformer", *READERS}),
        ({"rnn": {"hidden": 8}}, {"train@c-rnn", *READERS}),
    ],
    ids=["temperature", "n", "stride", "rnn"],
)
def test_a_change_reruns_only_what_it_affects(project, change, stages):
    assert ran(project.set(**change).dvc("repro")) == stages


def test_editing_the_sampler_retrains_nothing(project):
    with (project.root / "nextgram/sampler.py").open("a") as file:
        file.write("# edited\n")
    assert ran(project.dvc("repro")) == {"generate@c"}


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


def test_a_failed_stage_leaves_earlier_results_recoverable(project, built):
    project.write("data/sources/c.txt", story().encode("cp1252"))
    done = project.shell("dvc", "repro", check=False)
    assert done.returncode
    assert "c.txt, line 2" in done.stderr
    assert "Traceback" not in done.stderr
    project.dvc("checkout")
    assert project.digests() == built.digests()
