"""Making a project: in a folder of its own, inside a repository, and after a failed attempt."""

import errno
import sys

import pytest

from nextgram.project.scaffold import init as module
from nextgram.project.scaffold.init import init
from nextgram.runtime.errors import UserError
from tests.pipeline.quick import committed
from tests.support import SMALL, Project, story

KILLED = """
import os, sys
from pathlib import Path
from nextgram.project.scaffold import init
setattr(init, sys.argv[1], lambda *_, **__: os._exit(9))
init.init(Path("p"), None, None, {})
"""


def status(project):
    return project.shell("git", "status", "--porcelain").stdout


@pytest.fixture
def outer(tmp_path):
    """A repository with work in progress, and ignore patterns that are common in such ones."""
    outer = Project(tmp_path / "outer")
    outer.write(".gitignore", "data/\nartifacts/\n*.txt\n/ignored/\n")
    outer.shell("git", "init")
    outer.shell("git", "add", ".gitignore")
    return outer


def test_init_overwrites_nothing_and_takes_back_a_failure(tmp_path):
    here = Project(tmp_path)
    here.write("params.yaml", "mine")
    with pytest.raises(UserError, match=r"already has params\.yaml"):
        init(tmp_path, None, None, {})
    (tmp_path / "params.yaml").rename(tmp_path / "notes.md")
    with pytest.raises(UserError, match="does not exist"):
        init(tmp_path, str(tmp_path / "absent.txt"), None, {})
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"notes.md": "mine"}
    init(tmp_path, None, None, {})
    assert status(here) == "?? notes.md\n"


@pytest.mark.parametrize("step", ["record_pristine", "commit_first"])
def test_init_runs_again_after_a_kill_and_keeps_what_was_left(tmp_path, step):
    assert Project(tmp_path).shell(sys.executable, "-c", KILLED, step, check=False).returncode == 9
    project = Project(tmp_path / "p")
    project.write("data/since.txt", "put here since")
    init(project.root, None, None, {})
    assert status(project) == ""
    assert [path.read_text() for path in project.root.rglob("since.txt")] == ["put here since"]
    with pytest.raises(UserError, match="already has"):
        init(project.root, None, None, {})


def test_init_runs_again_after_a_full_disk(outer, monkeypatch):
    def add_and_fail(root, paths):
        module.git(root, "add", "--", *paths)
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(module, "commit_first", add_and_fail)
        with pytest.raises(OSError, match="No space"):
            init(outer.root / "p", None, None, {})
    assert status(outer) == "A  .gitignore\n"
    init(outer.root / "p", None, None, {})
    assert status(outer) == "A  .gitignore\n"


def test_a_folder_that_the_repository_ignores_gets_its_own(outer):
    init(outer.root / "ignored/deep/p", None, None, {})
    assert (outer.root / "ignored/deep/p/.git").is_dir()
    assert status(outer) == "A  .gitignore\n"


def test_a_repository_that_dvc_cannot_open_is_refused_and_never_made(tmp_path, monkeypatch):
    monkeypatch.setenv("GIT_DEFAULT_HASH", "sha256")
    init(tmp_path / "own", None, None, {})
    assert len(module.git(tmp_path / "own", "rev-parse", "HEAD").strip()) == 40
    Project(tmp_path).shell("git", "init", "outer")
    with pytest.raises(UserError, match="SHA-256"):
        init(tmp_path / "outer/p", None, None, {})
    assert not (tmp_path / "outer/p").exists()


@pytest.mark.slow
def test_a_project_works_in_a_subfolder_of_a_repository(outer):
    source = outer.write("course/week 1/mine.md", f"my private diary entry\n{story()}")
    init(source.parent, str(source), None, {"document": "line"})
    project = committed(Project(source.parent).set(**SMALL))
    assert not (project.root / ".git").exists()
    project.dvc("exp", "run", "--temp", "--name", "five", "-S", "ngram.n=5", "ngrams")

    assert project.ask("show", "ngrams", "--rev", "five")[0]["count"] > 0
    assert project.load("model", rev="HEAD").settings["ngram.n"] == 3
    assert "artifacts/headline.json" in project.shell("git", "ls-files").stdout
    blobs = outer.shell("git", "cat-file", "--batch-all-objects", "--batch").stdout
    assert "my private diary entry" not in blobs
